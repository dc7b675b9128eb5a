"""Code for known arguments, such as the sizes and strides that a framework passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...ir import I32, KIND, Block, Builder, Const, Function, Kind, Op, Value
from ...ir.cfg import Flow
from ...ir.ops import MEMORY_ACCESSES
from ...ir.peephole import inverted
from ..analysis.values import Values
from ..contract import GRID_OFFSET, MAX_BLOCK_THREADS, ArgumentUse, KnownWord
from .pairs import choose_widths
from .simplify import rewrite, simplify

_WORD = I32.size
_MIRRORED = str.maketrans("lg", "gl")


def _offset(op: Op) -> int | None:
    if op.name == "grid_dim":
        return GRID_OFFSET + _WORD * op.attrs["axis"]
    return op.attrs["offset"] if op.name == "param" else None


def _sources(flow: Flow, roots: list[Value], through: set[str] | None = None) -> set[Value]:
    """The integers that these values are made of, by any pure operation or by those named."""
    incoming = flow.sources()
    found = set[Value]()
    while roots:
        if (value := roots.pop()) not in found and not value.type.is_float:
            found.add(value)
            op = value.op
            follows = op and (op.name in through if through else KIND[op.name] is Kind.PURE)
            roots += op.args if op and follows else incoming.get(value, ())
    return found


def _steering(op: Op) -> Sequence[Value]:
    if op.name in MEMORY_ACCESSES:
        return op.args[:2]
    return {"branch": op.args, "switch": op.args, "shuffle": op.args[1:]}.get(op.name, ())


def _test(condition: Value, holds: bool) -> ArgumentUse | None:
    """The range of a parameter in which the condition is as wanted, if that is all it asks."""
    if opposite := inverted(condition):
        return _test(opposite, not holds)
    if not (op := condition.made_by("icmp")):
        return None
    (x, y), test = op.args, op.attrs["test"]
    if isinstance(x, Const):
        x, y, test = y, x, test.translate(_MIRRORED)
    if not (param := x.made_by("param")) or x.type is not I32 or not isinstance(y, Const):
        return None
    least = (test[0] == "s") << 31
    start, end = {
        "eq": (y.bits, y.bits + 1), "ne": (y.bits + 1, y.bits),
        "lt": (least, y.bits), "ge": (y.bits, least),
        "le": (least, y.bits + 1), "gt": (y.bits + 1, least),
    }[test[-2:]][:: 1 if holds else -1]  # fmt: skip
    low, span = start & I32.mask, end - start - 1 & I32.mask
    return ArgumentUse(param.attrs["offset"], _WORD, low=low, span=span)


@dataclass
class _Scope:
    """What is read where some tests of parameters hold."""

    offsets: dict[int, None] = field(default_factory=dict)
    inner: dict[ArgumentUse, "_Scope"] = field(default_factory=dict)

    def uses(self, words: dict[int, ArgumentUse], listed: set[int]) -> Iterator[ArgumentUse]:
        own = [each for each in self.offsets if each in words and each not in listed]
        yield from (words[each] for each in own)
        for test, scope in self.inner.items():
            if test.offset in words and (inner := [*scope.uses(words, {*listed, *own})]):
                yield from (test._replace(inner=len(inner)), *inner)


def _bits_used(value: Value, users: dict[Value, list[Op]], depth: int = 3) -> int:
    """A flag's word also has padding, which may hold anything."""
    bits = 0
    for op in users.get(value, ()):
        name, other = op.name, op.args[-1] if op.args else None
        if not depth or not (
            name == "trunc" or (name in ("and", "lshr") and isinstance(other, Const))
        ):
            return value.type.mask
        later, number = _bits_used(op.results[0], users, depth - 1), getattr(other, "bits", 0)
        bits |= {"trunc": later, "and": later & number, "lshr": later << number % value.type.bits}[
            name
        ]
    return bits & value.type.mask


def _words(flow: Flow) -> dict[int, ArgumentUse]:
    """The arguments that are worth knowing. Not floats, pointers, or what is misaligned."""
    ops, users = [op for block in flow.blocks for op in block.ops], dict[Value, list[Op]]()
    for op in ops:
        for value in op.operands():
            users.setdefault(value, []).append(op)
    floats = [op.args[0] for op in ops if op.name == "bitcast" and op.results[0].type.is_float]
    steering = _sources(flow, [value for op in ops for value in _steering(op)])
    real = _sources(flow, floats, {"pack", "trunc", "high"})
    addresses = [op.args[0] for op in ops if op.name in MEMORY_ACCESSES]
    most = MAX_BLOCK_THREADS
    values = Values(flow, (most, most, most), addresses)
    pointers = {values[each].root for each in addresses}
    sizes, left_out, used = dict[int, int](), set[int](), defaultdict[int, int](int)
    for op, offset in ((op, at) for op in ops if (at := _offset(op)) is not None):
        value, start = op.results[0], offset - offset % _WORD
        bits = _bits_used(value, users) << 8 * (offset - start)
        for at in range(start, offset + value.type.size, _WORD):
            used[at] |= bits >> 8 * (at - start) & I32.mask
        if value in real or value in pointers or offset % value.type.size:
            left_out.add(start)
        elif value in steering:
            sizes[start] = max(sizes.get(start, _WORD), value.type.size)
    left_out.update(offset + _WORD for offset, size in sizes.items() if size > _WORD)
    return {at: ArgumentUse(at, size, used[at]) for at, size in sizes.items() if at not in left_out}


def find_uses(kernel: Function, deepest: int = 64) -> list[ArgumentUse]:
    """The tests matter, because a structure's unused members often hold whatever was there."""
    flow, root = Flow(kernel), _Scope()
    scopes: dict[Block, tuple[_Scope, int]] = {flow.blocks[0]: (root, 0)}
    for block in flow.blocks:
        scope, depth = scopes[flow.idom[block]]
        if len(flow.incoming[block]) == 1 and depth < deepest:
            source, edge = flow.incoming[block][0]
            end = source.ops[-1]
            if end.name == "branch" and (test := _test(end.args[0], edge is end.edges[0])):
                scope, depth = scope.inner.setdefault(test, _Scope()), depth + 1
        scopes[block] = scope, depth
        offsets = (at - at % _WORD for op in block.ops if (at := _offset(op)) is not None)
        scope.offsets |= dict.fromkeys(offsets)
    return [*root.uses(_words(flow), set())]


def fix_arguments(kernel: Function, known: Sequence[KnownWord]) -> None:
    content = {at + i: value >> 8 * i & 0xFF for at, value in known for i in range(_WORD)}

    def fix(b: Builder, op: Op) -> list[Value] | None:
        if (offset := _offset(op)) is None:
            return None
        type = op.results[0].type
        places = range(offset, offset + type.size)
        if not all(at in content for at in places):
            return None
        return [Const(type, int.from_bytes(bytes(content[at] for at in places), "little"))]

    rewrite(kernel, fix)
    simplify(kernel)
    choose_widths(kernel)
