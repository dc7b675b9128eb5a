"""Data, and what the core must know of kernels, as LLVM IR. `standalone/object.h` is its twin."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .....ir.idioms.places import import_address
from ....modules.builds import Build, Place
from ...base import Job
from ..contract import IMPORTS, PADDING
from ..sizes import Variant
from ..writer import declared_parameters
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


def _struct(fields: Iterable[int | str]) -> tuple[str, str]:
    """Its type and its value. Each field is a number or a pointer."""
    typed = [("ptr", each) if isinstance(each, str) else ("i64", int(each)) for each in fields]
    kinds, values = ", ".join(t for t, _ in typed), ", ".join(f"{t} {v}" for t, v in typed)
    return f"{{ {kinds} }}", f"{{ {values} }}"


def _constant(known: Globals, name: str, fields: Iterable[int | str]) -> str:
    known[name] = f"{name} = private constant {' '.join(_struct(fields))}, align 8"
    return name


def _text(known: Globals, text: str) -> str:
    name, data = global_name("text", 0, text), text.encode() + b"\0"
    known[name] = f"{name} = private constant [{len(data)} x i8] c{_quoted(data)}"
    return name


def add_data(known: Globals, module: int, data: Any) -> None:
    """`data` is what `Binding.data` gives."""
    sections, pointers, imports = data
    words = {at: f"ptr {place(module, (into, offset))}" for at, into, offset in pointers}
    words |= {at: f"i64 {import_address(name)}" for at, name in imports}
    for section, size, content in sections:
        offsets = sorted(at for name, at in words if name == section)
        content = content[:size].ljust(offsets[-1] + _POINTER_SIZE if offsets else 0, b"\0")
        fields, start = list[tuple[str, str]](), 0
        for offset in [*offsets, None]:
            fields.append(
                (f"[{len(content[start:offset])} x i8]", f"c{_quoted(content[start:offset])}")
            )
            if offset is not None:
                kind, _, value = words[section, offset].partition(" ")
                fields.append((kind, value))
                start = offset + _POINTER_SIZE
        fields.append((f"[{size + PADDING - len(content)} x i8]", "zeroinitializer"))
        kinds, values = ", ".join(t for t, _ in fields), ", ".join(map(" ".join, fields))
        name = global_name("data", module, section)
        known[name] = (
            f"{name} = internal global <{{ {kinds} }}> <{{ {values} }}>, align {_DATA_ALIGNMENT}"
        )


def add_variables(known: Globals, module: int, main: Build) -> None:
    rows = [(_text(known, n), place(module, it.place), it.size) for n, it in main.variables.items()]
    _constant(known, global_name("variables", module), [*(f for row in rows for f in row), "null"])


def variant(
    known: Globals, job: Job, it: Variant, lowered: "Lowered", entry: str, places: list[str]
) -> list[int | str]:
    known[entry] = f"declare signext i32 {entry}(ptr, ptr, ptr, ptr, ptr, ptr)"
    symbols = _constant(
        known, global_name("symbols", job.module, f"{job.launch.name}.{it.name}"), places
    )
    return [entry, symbols, it.size, *it.block, lowered.mode, lowered.width, lowered.frame_size]


def kernel(known: Globals, job: Job, variants: Sequence[list[int | str]]) -> str:
    launch, program = job.launch, job.program

    def table(kind: str, rows: Sequence[Sequence[int | str]]) -> tuple[str, int]:
        name = global_name(kind, job.module, launch.name)
        return _constant(known, name, (field for row in rows for field in row)), len(rows)

    placed = any(op.name in ("multiprocessor", "first_warp_slot") for op in program.ops())
    fields = (
        _text(known, launch.name), global_name("variables", job.module),
        *table("variants", variants), *table("parameters", launch.parameters),
        launch.parameter_size, launch.shared_size, program.local_size, launch.max_threads,
        *launch.required_cluster, program.recursive, placed, job.build.source == "ptx",
    )  # fmt: skip
    return _constant(known, global_name("description", job.module, launch.name), fields)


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
    slots = [field for name in imports for field in (_text(known, f"ck.{name}"), f'@"slot.{name}"')]
    lists = (
        _constant(known, "@kernels", [*kernels, "null"]),
        _constant(known, "@imports", [*slots, "null"]),
    )
    return "\n".join([
        *known.values(), *map(_thunk, imports), f"declare void @{register}(ptr, ptr)",
        "define internal void @announce() nounwind {",
        f"  call void @{register}(ptr {lists[0]}, ptr {lists[1]})", "  ret void", "}",
        f'@start = internal global ptr @announce, section "{START_SECTION}", align 8', "",
    ])  # fmt: skip
