"""Data, and what the core must know of kernels, as LLVM IR."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ....contract import (
    IMPORTS,
    PADDING,
    ModuleData,
    ObjectCode,
    ObjectImport,
    ObjectKernel,
    ObjectVariable,
    Place,
)
from ....modules.builds import Build
from ...base import Job
from ..sizes import BlockShapes, is_placed
from ..writer import constant_of, declared_parameters
from .merge import START_SECTION

if TYPE_CHECKING:
    from ..lowering import Lowered

# Definitions by their names.
Globals = dict[str, str]
_POINTER_SIZE, _DATA_ALIGNMENT = 8, 512
_ESCAPES = [chr(c) if chr(c).isalnum() and c < 128 else f"\\{c:02X}" for c in range(256)]


def _quoted(data: bytes) -> str:
    return '"' + "".join(map(_ESCAPES.__getitem__, data)) + '"'


def global_name(kind: str, module: int, name: str = "") -> str:
    return "@" + _quoted(f"{kind}.{module}.{name}".replace("\0", " ").encode())


def place(module: int, it: Place) -> str:
    return f"getelementptr (i8, ptr {global_name('data', module, it[0])}, i64 {it[1]})"


def _constant(known: Globals, name: str, *records: tuple[Any, ...]) -> str:
    known[name] = f"{name} = private constant {constant_of(*records)}, align 8"
    return name


def _pointers(known: Globals, name: str, pointers: list[str]) -> str:
    items = ", ".join(f"ptr {each}" for each in pointers)
    known[name] = f"{name} = private constant [{len(pointers)} x ptr] [{items}], align 8"
    return name


def _text(known: Globals, text: str) -> str:
    name, data = global_name("text", 0, text), text.encode() + b"\0"
    known[name] = f"{name} = private constant [{len(data)} x i8] c{_quoted(data)}"
    return name


def add_data(known: Globals, module: int, data: ModuleData) -> None:
    sections, pointers, imports = data
    words = {at: f"ptr {place(module, target)}" for at, target in pointers}
    words |= {at: f"i64 {address}" for at, address in imports}
    for section, size, content in sections:
        offsets = sorted(at for name, at in words if name == section)
        content = content[:size].ljust(offsets[-1] + _POINTER_SIZE if offsets else 0, b"\0")
        fields, start = list[tuple[str, str]](), 0
        for offset in [*offsets, None]:
            fields.append(
                (f"[{len(content[start:offset])} x i8]", f"c{_quoted(content[start:offset])}")
            )
            if offset is not None:
                kind, _, value = words[Place(section, offset)].partition(" ")
                fields.append((kind, value))
                start = offset + _POINTER_SIZE
        fields.append((f"[{size + PADDING - len(content)} x i8]", "zeroinitializer"))
        kinds, values = ", ".join(t for t, _ in fields), ", ".join(map(" ".join, fields))
        name = global_name("data", module, section)
        known[name] = (
            f"{name} = internal global <{{ {kinds} }}> <{{ {values} }}>, align {_DATA_ALIGNMENT}"
        )


def add_variables(known: Globals, module: int, main: Build) -> None:
    rows = [
        ObjectVariable(_text(known, name), place(module, each.place), each.size)
        for name, each in main.variables.items()
    ]
    _constant(known, global_name("variables", module), *rows, ObjectVariable("null", "null", 0))


def code(
    known: Globals, job: Job, it: BlockShapes, lowered: "Lowered", entry: str, places: list[str]
) -> ObjectCode:
    known[entry] = f"declare signext i32 {entry}(ptr, ptr, ptr, ptr, ptr, ptr)"
    name = global_name("symbols", job.module, f"{job.info.name}.{it.name}")
    symbols = _pointers(known, name, places)
    return ObjectCode(
        entry, symbols, it.size, it.block, lowered.mode, lowered.width, lowered.frame_size
    )


def kernel(known: Globals, job: Job, code: Sequence[ObjectCode]) -> str:
    info, program = job.info, job.program

    def table(kind: str, *rows: tuple[Any, ...]) -> str:
        return _constant(known, global_name(kind, job.module, info.name), *rows)

    description = ObjectKernel(
        name=_text(known, info.name),
        variables=global_name("variables", job.module),
        code=table("code", *code),
        code_count=len(code),
        parameters=table("parameters", *info.parameters),
        parameter_count=len(info.parameters),
        parameter_size=info.parameter_size,
        shared_size=info.shared_size,
        local_size=program.local_size,
        max_threads=info.max_threads,
        cluster=info.required_cluster,
        recursive=program.recursive,
        placed=is_placed(program),
        from_ptx=job.build.source == "ptx",
    )
    return table("description", description)


def imports_of(text: str) -> list[str]:
    return re.findall(r'^declare \w+ @"ck\.([\w.]+)"', text, re.MULTILINE)


def _thunk(name: str) -> str:
    """The core has its functions in a table by name, and fills a slot for each."""
    result, params = IMPORTS[name.partition(".")[0]]
    kinds = declared_parameters(params)
    listed = ", ".join(f"{kind} %{number}" for number, kind in enumerate(kinds))
    call = f"tail call {result} %function({listed})"
    end = f"{call}\n  ret void" if result == "void" else f"%result = {call}\n  ret {result} %result"
    return (
        f'@"slot.{name}" = internal global ptr null\n'
        f'define {result} @"ck.{name}"({listed}) nounwind {{\n'
        f'entry:\n  %function = load ptr, ptr @"slot.{name}"\n  {end}\n}}'
    )


def catalogue(known: Globals, kernels: list[str], imports: list[str], register: str) -> str:
    """It tells the core of itself before `main`."""
    slots = [ObjectImport(_text(known, f"ck.{name}"), f'@"slot.{name}"') for name in imports]
    lists = (
        _pointers(known, "@kernels", [*kernels, "null"]),
        _constant(known, "@imports", *slots, ObjectImport("null", "null")),
    )
    return "\n".join([
        *known.values(), *map(_thunk, imports), f"declare void @{register}(ptr, ptr)",
        "define internal void @announce() nounwind {",
        f"  call void @{register}(ptr {lists[0]}, ptr {lists[1]})", "  ret void", "}",
        f'@start = internal global ptr @announce, section "{START_SECTION}", align 8', "",
    ])  # fmt: skip
