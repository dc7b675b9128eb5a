"""LLVM IR as text, which is some twenty times faster to make than with `llvmlite.ir`."""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ....ir import F16, F32, F64, I1, Type
from ....ir.floats import to_float
from ...contract import IMPORTS, Spot, field_types

_FLOAT_NAMES = {F16: "half", F32: "float", F64: "double"}
_SIZES = {_FLOAT_NAMES.get(type, type.text): type.size for type in Type} | {"ptr": 8}
_MASKED_READS = ("masked.load", "masked.gather")
# On x86, the core's functions with these names change no register.
_KEEP_REGISTERS = re.compile(r"(gather|scatter|read_pattern|write_pattern)\.[1248]")
RARELY, USUALLY = ", !prof !0", ", !prof !1"
# To learn a value's bits, LLVM visits every branch on it. The conditions of later ones are hidden.
_MOST_RARE_BRANCHES = 200
# A comment that gives the SASS address of the instructions after it.
ADDRESS_NOTE = "; at "
_METADATA = [
    '!0 = !{!"branch_weights", i32 1, i32 999}',
    '!1 = !{!"branch_weights", i32 999, i32 1}',
]


def scalar_type(type: Type) -> str:
    return _FLOAT_NAMES.get(type, type.text)


def literal(type: Type, bits: int) -> str:
    if type is I1:
        return "true" if bits & 1 else "false"
    if not type.is_float:
        return str(type.signed(bits))
    if type is F16:
        return f"0xH{bits:04X}"
    if type is F32:
        # LLVM writes a float as the double of equal value; a NaN's payload moves up unchanged.
        if bits >> 23 & 0xFF == 0xFF:
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            (bits,) = struct.unpack("<Q", struct.pack("<d", to_float(F32, bits)))
    return f"0x{bits:016X}"


def vector_literal(type: Type, values: Iterable[int]) -> str:
    name, items = scalar_type(type), [literal(type, bits) for bits in values]
    if len(set(items)) == 1:
        return f"splat ({name} {items[0]})"
    return "<" + ", ".join(f"{name} {item}" for item in items) + ">"


def _structure(record: tuple[Any, ...]) -> tuple[list[str], list[str]]:
    """The types and the values of the fields of one of the contract's structures."""
    types, values = list[str](), list[str]()
    for (type, size, length), value in zip(
        field_types(record.__class__).values(), record, strict=True
    ):
        scalar = "ptr" if type.endswith("*") else f"i{8 * size}"
        types.append(f"[{length} x {scalar}]" if length else scalar)
        if length:
            items = (*value, *[0] * length)[:length]
            values.append(f"[{', '.join(f'{scalar} {item}' for item in items)}]")
        else:
            values.append(value if scalar == "ptr" else str(int(value)))
    return types, values


def constant_of(*records: tuple[Any, ...]) -> str:
    """The type and the value of structures that lie one after another."""
    fields = [pair for each in records for pair in zip(*_structure(each), strict=True)]
    types, values = ", ".join(t for t, _ in fields), ", ".join(map(" ".join, fields))
    return f"{{ {types} }} {{ {values} }}"


def declared_parameters(types: str) -> list[str]:
    """On RISC-V, C code expects even an unsigned word to be sign-extended."""
    return [f"{each} signext" if each == "i32" else each for each in types.split(", ") if each]


class Traits(NamedTuple):
    """How a CPU differs, where that changes what is written."""

    # It must be told the order of accesses, and that their elements are aligned.
    strict: bool = False
    divides_vectors: bool = False
    # Whether vectors of floats may be converted by an instruction that rounds toward zero.
    truncates: bool = True


class LlvmModule:
    """With `direct_calls` it is for x86, and no thunk comes between it and the core."""

    def __init__(self, traits: Traits, has_masks: bool, direct_calls: bool) -> None:
        self.traits, self.has_masks, self.direct_calls = traits, has_masks, direct_calls
        self.functions: list[str] = []
        self.declarations: dict[str, None] = {}
        self.symbols: dict[str, int] = {}
        self.spots: list[Spot] | None = None  # a list if the code is tracked
        self._tables: dict[str, str] = {}
        self._callees: dict[str, str] = {}

    def callee(self, name: str) -> str:
        return self._callees.setdefault(name, f"@callee{len(self._callees)}")

    def symbol(self, name: str) -> int:
        """The place of a module's section in the table of addresses that a launch is given."""
        return self.symbols.setdefault(name, len(self.symbols))

    def table(self, definition: str) -> str:
        """A constant, given as its type and value."""
        return self._tables.setdefault(definition, f"@table{len(self._tables)}")

    def text(self) -> str:
        tables = [
            f"{name} = private constant {data}, align 8" for data, name in self._tables.items()
        ]
        return "\n".join([*tables, *self.declarations, *self.functions, *_METADATA]) + "\n"


class Writer:
    """The body of one function."""

    def __init__(self, module: LlvmModule) -> None:
        self.module = module
        self.prologue: list[str] = []
        self.lines: list[str] = []
        self.current = ""
        self._count = self._rare_branches = 0

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def __call__(self, text: str) -> str:
        """Add an instruction and return the name of its result."""
        self._count += 1
        self.lines.append(f"  %v{self._count} = {text}")
        return f"%v{self._count}"

    def note_address(self, address: int) -> None:
        self.lines.append(f"{ADDRESS_NOTE}{address}")

    def label(self, name: str) -> None:
        self.current = name
        self.lines.append(f"{name}:")

    def go(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: str, if_true: str, if_false: str, hint: str = "") -> None:
        self.do(f"br i1 {condition}, label %{if_true}, label %{if_false}{hint}")

    @contextmanager
    def only_if(self, condition: str, hint: str = "") -> Iterator[None]:
        body, after = self.fresh("then"), self.fresh("after")
        self._rare_branches += hint == RARELY
        if hint == RARELY and self._rare_branches > _MOST_RARE_BRANCHES:
            nothing = ("ptr", "null"), ("ptr", "null"), ("i32", "0")
            condition = self.intrinsic("annotation", "i1", ("i1", condition), *nothing)
        self.branch(condition, body, after, hint)
        self.label(body)
        yield
        self.go(after)
        self.label(after)

    @contextmanager
    def counting(self, end: int, step: int) -> Iterator[str]:
        """A loop, and its i64 counter."""
        before, head, tail, after = self.current, *map(self.fresh, ("loop", "turn", "after"))
        following = self.fresh("%next")
        self.go(head)
        self.label(head)
        yield (counter := self(f"phi i64 [0, %{before}], [{following}, %{tail}]"))
        self.go(tail)
        self.label(tail)
        self.do(f"{following} = add nuw nsw i64 {counter}, {step}")
        self.branch(self(f"icmp ult i64 {following}, {end}"), head, after)
        self.label(after)

    @contextmanager
    def each_bit(self, mask: str) -> Iterator[str]:
        """A loop over the bits that are set in a word, and the i64 number of each."""
        with self.only_if(self(f"icmp ne i32 {mask}, 0")):
            before, head, tail, after = self.current, *map(self.fresh, ("loop", "turn", "after"))
            rest = self.fresh("%rest")
            self.go(head)
            self.label(head)
            bits = self(f"phi i32 [{mask}, %{before}], [{rest}, %{tail}]")
            yield self(
                f"zext i32 {self.intrinsic('cttz', 'i32', ('i32', bits), ('i1', 'true'))} to i64"
            )
            self.go(tail)
            self.label(tail)
            self.do(f"{rest} = and i32 {bits}, {self(f'sub i32 {bits}, 1')}")
            self.branch(self(f"icmp ne i32 {rest}, 0"), head, after)
            self.label(after)

    def variable(self, type: str, alignment: int | None = None) -> str:
        name = self.fresh("%slot")
        self.prologue.append(
            f"  {name} = alloca {type}" + (f", align {alignment}" if alignment else "")
        )
        return name

    def offset(self, pointer: str, distance: int | str) -> str:
        return self(f"getelementptr i8, ptr {pointer}, i64 {distance}") if distance else pointer

    def _alignment(self, type: str, least: int) -> int:
        element = type.rstrip(">").rpartition(" ")[2]
        return max(least, _SIZES.get(element, 1)) if self.module.traits.strict else least

    def load(self, type: str, pointer: str, alignment: int = 4, volatile: bool = False) -> str:
        alignment = self._alignment(type, alignment)
        return self(f"load {'volatile ' * volatile}{type}, ptr {pointer}, align {alignment}")

    def store(
        self, type: str, value: str, pointer: str, alignment: int = 4, volatile: bool = False
    ) -> None:
        alignment = self._alignment(type, alignment)
        self.do(f"store {'volatile ' * volatile}{type} {value}, ptr {pointer}, align {alignment}")

    def shuffle(self, type: str, first: str, second: str, picks: Iterable[int]) -> str:
        items = [f"i32 {pick}" for pick in picks]
        order = f"<{len(items)} x i32> <{', '.join(items)}>"
        return self(f"shufflevector {type} {first}, {type} {second}, {order}")

    def intrinsic(self, name: str, result: str, *args: tuple[str, str]) -> str:
        """Call an intrinsic. LLVM's parser declares it and completes its name."""
        value = self._call(result, f"@llvm.{name}({', '.join(f'{t} {v}' for t, v in args)})")
        # LLVM 22 moves a masked load down to a `select` on its mask, even past a store.
        return self(f"freeze {result} {value}") if name in _MASKED_READS else value

    def _call(self, result: str, callee: str) -> str:
        if result != "void":
            return self(f"call {result} {callee}")
        self.do(f"call void {callee}")
        return ""

    def runtime(self, name: str, *args: str | int) -> str:
        """Call a function of the native core."""
        result, params = IMPORTS[name.partition(".")[0]]
        declared = ", ".join(declared_parameters(params))
        keeps = self.module.direct_calls and _KEEP_REGISTERS.fullmatch(name)
        attributes = 'nounwind "no_caller_saved_registers"' if keeps else "nounwind"
        self.module.declarations[f'declare {result} @"ck.{name}"({declared}) {attributes}'] = None
        listed = ", ".join(f"{t} {v}" for t, v in zip(params.split(", "), args, strict=False))
        return self._call(result, f'@"ck.{name}"({listed})')

    def finish(self, header: str) -> None:
        body = [f"define {header} {{", "entry:", *self.prologue, *self.lines, "}"]
        self.module.functions.append("\n".join(body))
