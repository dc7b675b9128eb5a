"""How a value differs from lane to lane, and how operations act on that.

The lanes are cut into one, two or four equal groups. In a `Shape`, lane `l` holds

    unknown[group of l] + lanes[l]

where each unknown is a multiple of `2 ** known`. So one scalar for each group, its first lane's
value, stands for the whole vector. That covers constants (`known` is the full width), uniform
values (`lanes` are equal) and strided ones. `None` is the shape of any other value.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from ...ir import Type, integers

_MIN_GROUP_SIZE = 8


class Index(NamedTuple):
    """A 32-bit index that was widened and scaled to form a 64-bit value.

    The value's `lanes` hold only if adding `deltas` to the first lane's index does not wrap. The
    index is kept beside the value, so that this can be tested, and corrected for exactly.
    """

    scale: int
    signed: bool
    deltas: tuple[int, ...]


def _trailing_zeros(number: int, limit: int) -> int:
    return min((number & -number).bit_length() - 1, limit) if number else limit


@dataclass(frozen=True, slots=True)
class Shape:
    type: Type
    groups: int
    known: int
    lanes: tuple[int, ...]
    index: Index | None = None
    # The lanes of a group are known to differ only in so many low bits.
    differing: int = 64

    @property
    def group_size(self) -> int:
        return len(self.lanes) // self.groups

    @property
    def firsts(self) -> range:
        return range(0, len(self.lanes), self.group_size)

    @property
    def is_constant(self) -> bool:
        return self.known == self.type.bits

    @property
    def deltas(self) -> tuple[int, ...]:
        """Each lane's signed distance from the first lane of its group."""
        return _deltas(self.type, self.lanes, self.group_size)

    @property
    def is_flat(self) -> bool:
        """Whether the lanes of each group are equal."""
        return self.index is None and not any(self.deltas)

    @property
    def is_uniform(self) -> bool:
        return self.groups == 1 and self.is_flat


@lru_cache(maxsize=1 << 14)
def _deltas(type: Type, lanes: tuple[int, ...], size: int) -> tuple[int, ...]:
    return tuple(type.signed(value - lanes[at - at % size]) for at, value in enumerate(lanes))


def make_shape(
    type: Type, groups: int, known: int, lanes: Sequence[int], index: Index | None = None
) -> Shape:
    """The normal form, in which each group's first lane holds just its known bits."""
    known = min(known, 32 if index else type.bits)
    groups = 1 if known == type.bits else groups
    size = len(lanes) // groups
    lanes = [
        v - (lanes[at - at % size] >> known << known) & type.mask for at, v in enumerate(lanes)
    ]
    if index:
        deltas = _deltas(Type.I32, index.deltas, size)
        index = index._replace(deltas=deltas) if any(deltas) and index.scale else None
    return Shape(type, groups, known, tuple(lanes), index)


@lru_cache(maxsize=1 << 14)
def constant_shape(type: Type, bits: int, width: int) -> Shape:
    return Shape(type, 1, type.bits, (bits,) * width)


@lru_cache
def flat_shape(type: Type, width: int, groups: int = 1, known: int = 0) -> Shape:
    return Shape(type, groups, known, (0,) * width)


def regroup(shape: Shape, groups: int) -> Shape:
    """The same facts with finer groups. A constant keeps its lanes whatever the grouping."""
    if shape.is_constant or shape.groups == groups:
        return replace(shape, groups=groups)
    return make_shape(shape.type, groups, shape.known, shape.lanes, shape.index)


def groupings(*shapes: Shape) -> Iterator[list[Shape]]:
    """The shapes at each grouping that they can share, coarsest first."""
    groups = max(shape.groups for shape in shapes)
    while groups == 1 or len(shapes[0].lanes) >= groups * _MIN_GROUP_SIZE:
        yield [regroup(shape, groups) for shape in shapes]
        groups *= 2


def _differing(shape: Shape) -> int:
    if not shape.is_constant:
        return shape.differing
    size = shape.group_size
    return max(v ^ shape.lanes[at - at % size] for at, v in enumerate(shape.lanes)).bit_length()


@lru_cache(maxsize=1 << 14)
def join(first: Shape | None, second: Shape | None) -> Shape | None:
    """What holds for a value that is one or the other, in all lanes alike."""
    if first is None or second is None or first == second:
        return first if first == second else None
    for a, b in groupings(first, second):
        # A value with no index is like one whose index does not wrap.
        indices = {a.index, b.index} - {None}
        if a.deltas == b.deltas and len(indices) < 2 and (a.is_flat or _can_stride(a.type)):
            gaps = (_trailing_zeros(a.lanes[at] - b.lanes[at], a.known) for at in a.firsts)
            both = make_shape(a.type, a.groups, min(*gaps, b.known), a.lanes, a.index or b.index)
            if both.is_constant or both.is_flat:
                return both
            return replace(both, differing=max(_differing(a), _differing(b)))
    return None


def _can_stride(type: Type) -> bool:
    return not type.is_float and type.bits >= 32


def _low_parts(shape: Shape, bits: int) -> list[int] | None:
    """Each lane's low bits, provided that the bits above are equal within each group."""
    highs = tuple(value >> bits for value in shape.lanes)
    if shape.index or any(_deltas(shape.type, highs, shape.group_size)):
        return None
    return [value & (1 << bits) - 1 for value in shape.lanes]


def _single(shape: Shape) -> int | None:
    return shape.lanes[0] if shape.is_constant and len(set(shape.lanes)) == 1 else None


def _scaled(shape: Shape, factor: int) -> Shape:
    type, index = shape.type, shape.index
    known = shape.known + _trailing_zeros(factor, type.bits)
    index = index and index._replace(scale=type.signed(index.scale * factor))
    return make_shape(type, shape.groups, known, [v * factor for v in shape.lanes], index)


def _sum(type: Type, a: Shape, b: Shape) -> Shape | None:
    if a.index and b.index:
        return None
    lanes = [x + y for x, y in zip(a.lanes, b.lanes, strict=True)]
    return make_shape(type, a.groups, min(a.known, b.known), lanes, a.index or b.index)


def _difference(type: Type, a: Shape, b: Shape) -> Shape | None:
    return _sum(type, a, regroup(_scaled(b, -1), a.groups))


def _product(type: Type, a: Shape, b: Shape) -> Shape | None:
    for x, y in ((a, b), (b, a)):
        if (factor := _single(y)) is not None:
            return _scaled(x, factor)
    if not (a.is_flat and b.is_flat):
        return None
    zeros = sum(min(_trailing_zeros(s.lanes[at], s.known) for at in s.firsts) for s in (a, b))
    return make_shape(type, a.groups, zeros, [0] * len(a.lanes))


def _shifted_left(type: Type, a: Shape, b: Shape) -> Shape | None:
    count = _single(b)
    return None if count is None else _scaled(a, 1 << count % type.bits)


def _shifted_right(type: Type, a: Shape, b: Shape) -> Shape | None:
    count, lows = _single(b), _low_parts(a, a.known)
    if count is None or lows is None:
        return None
    count %= type.bits
    return make_shape(type, a.groups, max(a.known - count, 0), [low >> count for low in lows])


def _bitwise(name: str) -> Callable[[Type, Shape, Shape], Shape | None]:
    def rule(type: Type, a: Shape, b: Shape) -> Shape | None:
        if a.is_constant:
            a, b = b, a
        if name == "xor" and _single(b) == type.mask:
            return _difference(type, b, a)
        # Switching between two buffers changes a bit that all the lanes have alike.
        above = _trailing_zeros(_single(b) or 1, type.bits)
        if name == "xor" and above >= a.differing:
            kept = make_shape(type, a.groups, min(a.known, above), a.lanes)
            return replace(kept, differing=a.differing)
        known = min(a.known, b.known)
        lanes = [
            integers.FUNCTIONS[name](type, *pair) for pair in zip(a.lanes, b.lanes, strict=True)
        ]
        if name == "and" and b.is_constant and max(b.lanes) >> known == 0:
            return make_shape(type, 1, type.bits, lanes)
        if _low_parts(a, known) is None or _low_parts(b, known) is None:
            return None
        lanes = [value & (1 << known) - 1 for value in lanes]
        if name == "and" and (mask := _single(b)) is not None:
            known += _trailing_zeros(mask >> known, type.bits)
        return make_shape(type, a.groups, known, lanes)

    return rule


def _widened(signed: bool) -> Callable[[Type, Shape], Shape | None]:
    def rule(type: Type, a: Shape) -> Shape | None:
        if (lows := _low_parts(a, a.known)) is not None:
            return make_shape(type, a.groups, a.known, lows)
        lanes = [a.lanes[at - at % a.group_size] + delta for at, delta in enumerate(a.deltas)]
        return make_shape(type, a.groups, a.known, lanes, Index(1, signed, a.deltas))

    return rule


def _narrowed(type: Type, a: Shape) -> Shape | None:
    return make_shape(type, a.groups, a.known, a.lanes)


def _compared(test: str, type: Type, a: Shape, b: Shape) -> Shape | None:
    """If the high bits do not decide a comparison then the low ones do, and those are known."""
    known = min(a.known, b.known)
    lows, other_lows = _low_parts(a, known), _low_parts(b, known)
    if lows is None or other_lows is None:
        return None
    pairs = zip(lows, other_lows, strict=True)
    outcomes = tuple(int(integers.compare(test, a.type, x, y)) for x, y in pairs)
    return (
        None
        if any(_deltas(type, outcomes, a.group_size))
        else flat_shape(type, len(lows), a.groups)
    )


def _selected(type: Type, condition: Shape, a: Shape, b: Shape) -> Shape | None:
    joined = join(a, b) if condition.is_flat and not (a.index or b.index) else None
    if joined is None or joined.groups > condition.groups:
        return None
    return regroup(joined, 1 if joined.is_constant else condition.groups)


def _extreme(type: Type, a: Shape, b: Shape) -> Shape | None:
    return (
        _selected(type, flat_shape(Type.I1, len(a.lanes), a.groups), a, b)
        if a.is_flat and b.is_flat
        else None
    )


_RULES: dict[str, Callable[..., Shape | None]] = {
    "add": _sum,
    "sub": _difference,
    "mul": _product,
    "shl": _shifted_left,
    "lshr": _shifted_right,
    "ashr": _shifted_right,
    **{name: _bitwise(name) for name in ("and", "or", "xor")},
    "zext": _widened(False),
    "sext": _widened(True),
    "trunc": _narrowed,
    "select": _selected,
    **dict.fromkeys(("smin", "smax", "umin", "umax"), _extreme),
}


@lru_cache(maxsize=1 << 16)
def apply(name: str, test: str | None, type: Type, args: tuple[Shape, ...]) -> Shape | None:
    """The shape of a pure operation's result. `test` is that attribute of a comparison."""
    compute = integers.function(name, {"test": test}, args[0].type, type)
    if compute and all(arg.is_constant for arg in args):
        return Shape(type, 1, type.bits, tuple(map(compute, *(arg.lanes for arg in args))))
    for shapes in groupings(*args):
        shape = None
        if name == "icmp" and test:
            shape = _compared(test, type, *shapes)
        elif name in _RULES and _can_stride(type) and _can_stride(args[-1].type):
            shape = _RULES[name](type, *shapes)
        if shape:
            return shape
        if all(each.is_flat for each in shapes):
            return flat_shape(type, len(args[0].lanes), shapes[0].groups)
    return None
