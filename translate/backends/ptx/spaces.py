"""Rebuilding the address spaces: parameters, constant banks, shared memory and the stack.

Afterwards a `symbol` is the address of a PTX variable in its own space, or `generic(name)`.
"""

from collections.abc import Callable, Sequence

from ....ir import I8, I32, I64, TRUE, Builder, Const, Op, Program, Type, Unsupported, Value
from ....ir.idioms.places import SHARED_UNIT
from ....ir.ops import MEMORY_ACCESSES, RANK_SHIFT
from ....ir.peephole import with_constant
from ...contract import KernelInfo, Place
from ...passes.simplify import rewrite, simplify
from .data import Data, Part, is_compilers

SHARED, DYNAMIC, STACK = "$shared", "$dynamic_shared", "$stack"
# Code tells the spaces apart by the high word of a generic address, which no GPU promises. So
# these stand for the windows, and each generic access exchanges them for the real ones.
_WINDOWS = {"shared": 0xFFFF0000, "local": 0xFFFE0000}
_RECURSION_STACK = 1024  # the driver's default limit
_FIRST_WITH_CLUSTERS = 90


def stack_size(program: Program) -> int:
    return -(-program.local_size // 16) * 16 + _RECURSION_STACK * program.recursive


def parameters_of(info: KernelInfo) -> list[Part]:
    return [Part(f"$parameter_{n}", *each) for n, each in enumerate(info.parameters)]


def _symbol(b: Builder, name: str, type: Type = I64) -> Value:
    return b.make("symbol", type, name=name)


def _assembled(
    b: Builder, offset: int, type: Type, read: Callable[[int, Type], Value | None]
) -> Value:
    """Bytes that may belong to several variables, or to none."""
    if value := read(offset, type):
        return value
    if type is I8:
        return Const(I8, 0)
    half = Type(f"i{type.bits // 2}")
    low, high = (_assembled(b, offset + at, half, read) for at in (0, half.size))
    return b("or", b.resize(low, type), b("shl", b.resize(high, type), half.bits))


def _read(
    b: Builder, space: str, parts: Sequence[Part], name: Callable[[Part], str],
    offset: Value, type: Type, guard: Value = TRUE,
) -> Value:  # fmt: skip
    """From a block of memory whose parts may now lie anywhere."""

    def fixed(offset: int, type: Type) -> Value | None:
        part = next((each for each in parts if each.holds(offset, type.size)), None)
        address = part and b("add", _symbol(b, name(part)), offset - part.start)
        return address and b.load(space, address, [type])[0]

    if isinstance(offset, Const) or not parts:
        return _assembled(b, getattr(offset, "bits", 0), type, fixed)
    base = None
    for part in [each for each in parts if each.size >= type.size] or parts:
        own = b("sub", _symbol(b, name(part)), part.start)
        base = b.select(b.compare("uge", offset, part.start), own, base) if base else own
    assert base
    return b.load(space, b("add", base, b.resize(offset, I64)), [type], guard)[0]


class Spaces:
    def __init__(self, program: Program, info: KernelInfo, data: Data) -> None:
        self.program, self.info, self.data = program, info, data
        self.parameters = parameters_of(info)
        self.shared = SHARED if program.shared_size else DYNAMIC
        self.windows = {op.attrs["space"] for op in program.ops() if op.name == "window"}
        self._symbols = {op.attrs["name"] for op in program.ops() if op.name == "symbol"}

    def _address(self, b: Builder, place: Place, addend: int = 0) -> Value:
        name, distance = self.data.generic(place, addend)
        return b("add", _symbol(b, name), distance)

    def _from_compilers_bank(self, b: Builder, section: str, offset: int, type: Type) -> Value:
        content, words = self.data.content(section).content, self.data.words(section)

        def fixed(offset: int, type: Type) -> Value | None:
            start = next((at for at in words if at - type.size < offset < at + I64.size), None)
            if start is None:
                return Const(type, int.from_bytes(content[offset : offset + type.size], "little"))
            if not start <= offset <= start + I64.size - type.size:
                return None
            word = words[start]
            value = Const(I64, word) if isinstance(word, int) else self._address(b, *word)
            if (type, offset) == (I32, start + I32.size):
                return b.high(value)
            return b.resize(b("lshr", value, 8 * (offset - start)), type)

        return _assembled(b, offset, type, fixed)

    def _constant(self, b: Builder, op: Op) -> Value:
        address, guard = op.args
        base, offset = total.args if (total := address.made_by("add")) else (address, Const(I64, 0))
        if not (symbol := base.made_by("symbol")):
            raise Unsupported("a read of an unknown constant bank is not supported", op.address)
        section, type = symbol.attrs["name"], op.results[0].type
        if is_compilers(section) and isinstance(offset, Const):
            return self._from_compilers_bank(b, section, offset.bits, type)
        space, parts = self.data.space(section), self.data.parts(section)
        return _read(b, space, parts, lambda it: self.data.define(section, it), offset, type, guard)

    def _read_only(self, b: Builder, op: Op) -> list[Value] | None:
        space = op.attrs.get("space") if op.name == "load" else None
        if op.name == "param" or space == "param":
            offset, guard = op.args or (Const(I32, op.attrs["offset"]), TRUE)
            type = op.results[0].type
            return [_read(b, "param", self.parameters, lambda it: it.name, offset, type, guard)]
        return [self._constant(b, op)] if space == "const" else None

    def _pointer(self, b: Builder, op: Op) -> list[Value] | None:
        if op.name != "symbol" or op.attrs["name"] not in self._symbols:
            return None
        section, offset = self.data.build.locate(op.attrs["name"])
        if offset is not None:
            return [self._address(b, Place(section, offset))]
        if len(parts := self.data.parts(section)) != 1:
            raise Unsupported("a pointer into a constant bank has no PTX form", op.address)
        return [b("sub", self._address(b, Place(section, parts[0].start)), parts[0].start)]

    def _generic(self, b: Builder, address: Value) -> Value:
        real = address
        for space in sorted(self.windows):
            base = _symbol(b, f"generic({self.shared if space == 'shared' else STACK})")
            offset = b.resize(b("and", b.low(address), (1 << RANK_SHIFT) - 1), I64)
            inside = b.compare("eq", b.high(address), _WINDOWS[space])
            real = b.select(inside, b("add", base, offset), real)
        return real

    def _offset(self, b: Builder, space: str, address: Value) -> Value:
        if space == "shared" and self.info.sm >= _FIRST_WITH_CLUSTERS:
            address = b("and", address, (1 << RANK_SHIFT) - 1)
        rest, step = with_constant(address, "add") or (address, 0)
        base = _symbol(b, self.shared if space == "shared" else STACK, I32)
        return b("add", b("add", base, rest), step)

    def _writable(self, b: Builder, op: Op) -> list[Value] | None:
        space = op.attrs.get("space", "")
        if op.name == "local_size":
            return [Const(I32, stack_size(self.program))]
        if op.name == "cluster_rank" and self.info.sm < _FIRST_WITH_CLUSTERS:
            return [Const(I32, 0)]
        if op.name == "window":
            if space not in _WINDOWS:
                raise Unsupported("the address of a parameter has no PTX form", op.address)
            return [Const(I64, _WINDOWS[space] << 32)]
        if op.name == "and" and op.args[1] is Const(I32, -SHARED_UNIT):
            size = with_constant(op.args[0], "add")
            if size and size[0].made_by("dynamic_shared_size"):
                raise Unsupported("the system's part of shared memory has no PTX form", op.address)
        if op.name == "host_call":
            op.args[1:] = [self._generic(b, each) for each in op.args[1:]]
        elif op.name in MEMORY_ACCESSES and space in ("shared", "local"):
            op.args[0] = self._offset(b, space, op.args[0])
        elif space == "generic":
            op.args[0] = self._generic(b, op.args[0])
        return None

    def rebuild(self) -> None:
        kernel = self.program.kernel
        for lower in (self._read_only, self._pointer, self._writable):
            rewrite(kernel, lower)
            simplify(kernel)
