"""Multicast addresses. As in machine code, only a load has an operation of its own."""

from ...ir import I32, Builder, Unsupported
from ..syntax import KIND_BITS
from .addresses import generic_address, space_of
from .atomics import atomic
from .bits import pieces
from .machine import PtxMachine
from .memory import shape_of, store
from .registry import ORDERS, lifts

_KINDS = "[bsuf](32|64)|b?f16(x2)?"
_BYTES = "e(5m2|4m3)(x[24])?"
_KNOWN = f"global {ORDERS} v2 v4 v8"
_OPERATIONS = "add min max and or xor"
_SUMMED = ("f32", "f64")  # these have no other operation

lifts("multimem.st", f"{_KINDS}|{_BYTES}", 2, f"{_KNOWN} weak")(store)
lifts("multimem.red", _KINDS, 2, f"{_KNOWN} {_OPERATIONS}", branches=True)(atomic)


@lifts(
    "multimem.ld_reduce",
    f"{_KINDS}|{_BYTES}",
    2,
    f"{_KNOWN} weak {_OPERATIONS} acc::f(16|32)",
    True,
)
def load_reduce(m: PtxMachine, b: Builder) -> None:
    (kind, count), operation = shape_of(m), m.pick(_OPERATIONS)
    element, bits = kind.partition("x")[0], KIND_BITS[kind]
    element = f"u{bits}" if element == f"b{bits}" else element
    allowed = _OPERATIONS if element[0] in "us" else "add" if element in _SUMMED else "add min max"
    wide = "acc::f16" if element[0] == "e" else "acc::f32" if "16" in element else ""
    widened = m.pick("acc::f16 acc::f32", "")
    if operation not in allowed.split() or bits * count not in (32, 64, 128):
        raise Unsupported(f"{m.op.text} is not supported")
    if widened not in ("", wide):
        raise m.refuse(f"of .{kind} with .{widened}")
    size = bits * count // 32
    attrs = {"operation": operation, "element": element, "words": size}
    address = generic_address(m, 1, space_of(m))
    words = b.append("multicast_load", [address], [I32] * size, widened=int(bool(widened)), **attrs)
    if bits >= 32:
        return m.set_words(words, kind)
    values = [part for word in words for part in pieces(b, word, 32 // bits)]
    for each, value in zip(m.items(m.operands[0], count), values, strict=True):
        m.write(each, value, kind)
