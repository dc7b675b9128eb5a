"""Addresses whose shape is not known: taking them apart, and finding out at run time.

ptxas peels the first turns off a strided loop, and lanes may leave that part at different times.
So nothing is proved of most such loops, though their lanes do lie side by side.
"""

from typing import NamedTuple

from ....ir import I32, I64, Const, Value
from .lanes import Lanes
from .writer import literal, vector_literal

_LARGEST_SCALE, SMALL_OFFSET = 1 << 10, 1 << 24


class Indexed(NamedTuple):
    """A lane's pointer is `base` plus its `position`, extended to 64 bits and times `scale`."""

    base: str
    position: Value
    scale: int = 1
    signed: bool = True


def _operands(lanes: Lanes, value: Value, *names: str) -> list[Value]:
    """Those of the operation that made the value, if this block has them."""
    op = value.made_by(*names)
    known = op and all(isinstance(arg, Const) or arg in lanes.at_hand for arg in op.args)
    return op.args if op and known else []


def split_offset(lanes: Lanes, space: str, address: Value) -> Indexed:
    terms = _operands(lanes, address, "add")
    if terms and isinstance(terms[1], Const) and abs(I32.signed(terms[1].bits)) < SMALL_OFFSET:
        return Indexed(lanes.w.offset(lanes.spaces[space], I32.signed(terms[1].bits)), terms[0])
    return Indexed(lanes.spaces[space], address)


def split_address(lanes: Lanes, address: Value) -> Indexed:
    w, base = lanes.w, "0"
    while terms := sorted(_operands(lanes, address, "add"), key=lanes.facts.is_uniform):
        if not lanes.facts.is_uniform(terms[1]):
            break
        address, base = terms[0], w(f"add i64 {base}, {lanes.scalar(terms[1])}")
    base, index, scale = w(f"inttoptr i64 {base} to ptr"), address, 1
    if (factors := _operands(lanes, address, "mul", "shl")) and isinstance(factors[1], Const):
        bits = factors[1].bits
        index, scale = factors[0], bits if address.made_by("mul") else 1 << bits % I64.bits
    narrow = _operands(lanes, index, "sext", "zext")
    if narrow and narrow[0].type is I32 and scale <= _LARGEST_SCALE:
        return Indexed(base, narrow[0], scale, bool(index.made_by("sext")))
    return Indexed(base, address)


def _pointer(lanes: Lanes, it: Indexed, index: str, width: int | None) -> str:
    narrow, wide = (lanes.vector_type(t) if width else t.text for t in (it.position.type, I64))
    if it.position.type is I32:
        index = lanes.w(f"{'sext' if it.signed else 'zext'} {narrow} {index} to {wide}")
    return lanes.w(f"getelementptr [{it.scale} x i8], ptr {it.base}, {wide} {index}")


def lane_pointers(lanes: Lanes, it: Indexed) -> str:
    return _pointer(lanes, it, lanes.vector(it.position), lanes.width)


def probe(
    lanes: Lanes, it: Indexed, size: int, groups: int, mask: str
) -> tuple[str, list[str]] | None:
    """Whether the lanes of the mask may lie elsewhere than in a row, and where each row starts."""
    if not it.scale or size % it.scale or it.position.made_by("load", "table"):
        return None
    w, type, step, count = lanes.w, it.position.type, size // it.scale, lanes.width // groups
    kind, vector = lanes.vector_type(type), lanes.vector(it.position)
    firsts = [w(f"extractelement {kind} {vector}, i32 {at}") for at in range(0, lanes.width, count)]
    steps = vector_literal(type, (lane % count * step for lane in range(lanes.width)))
    row = w(f"add {kind} {lanes.spread(type, firsts)}, {steps}")
    doubt = lanes.any(lanes.both(mask, lanes.compress(w(f"icmp ne {kind} {vector}, {row}"))))
    last = literal(I32, (I32.mask >> it.signed) - step * (count - 1))
    for first in firsts if type is I32 else ():
        wraps = w(f"icmp {'s' if it.signed else 'u'}gt i32 {first}, {last}")
        doubt = w(f"or i1 {doubt}, {wraps}")
    return doubt, [_pointer(lanes, it, first, None) for first in firsts]
