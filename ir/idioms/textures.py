"""Reads of textures, reductions on surfaces, and where a launch has its references' handles."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from ..builder import Builder
from ..nodes import F32, I32, Const, Value
from ..ops import FIRST_HOST_FUNCTION, Ordering
from .bits import field, joined
from .formats import encode

_ZERO = Const(I32, 0)


class GradientFunction(NamedTuple):
    """From sm_90, machine code leaves gradients in three dimensions to functions of the driver."""

    address: int
    geometry: str
    kind: str
    has_offset: bool


_KINDS = ("f32", "u32", "s32", "f16")
_FORMS = product(("", "pred_"), ("3d", "cube", "acube"), _KINDS, ("", "_offset"))
GRADIENT_FUNCTIONS = {
    f"__cuda_syscall_tex_grad_{pred}{geometry}_v4_{kind}_f32{offset}": GradientFunction(
        address, geometry, kind, bool(offset)
    )
    for address, (pred, geometry, kind, offset) in enumerate(_FORMS, FIRST_HOST_FUNCTION + 0x8000)
}


class Lookup(NamedTuple):
    """All are words. `detail` is empty for the base level, or is a level, or two gradients."""

    shape: str
    handle: Value
    place: Sequence[Value]
    layer: Value = _ZERO
    offset: Sequence[Value] = ()
    detail: Sequence[Sequence[Value]] = ()


def in_space(vector: Sequence[Value]) -> list[Value]:
    """With zeros for the axes that it lacks."""
    return [*vector, _ZERO, _ZERO][:3]


def read_texture(b: Builder, it: Lookup, mode: str = "sample", channel: int = 0) -> list[Value]:
    """An offset counts only by its low bits, which are more for a gather."""
    args = [it.handle, it.layer, *in_space(it.place)]
    if it.offset:
        bits = 6 if mode == "gather" else 4
        args.append(joined(b, [field(b, each, 0, bits, True) for each in it.offset], 8))
    level = ("base", "given", "gradients")[len(it.detail)]
    for each in it.detail:
        args += each if level == "given" else in_space(each)
    attrs = {"mode": mode, "shape": it.shape, "level": level, "channel": channel}
    return b.append("texture", args, [I32] * 4, offset=int(bool(it.offset)), **attrs)


def as_halves(b: Builder, texel: Sequence[Value]) -> list[Value]:
    """Two channels to a word."""
    halves = [encode(b, b.cast(each, F32), "F16") for each in texel]
    return [joined(b, halves[at : at + 2], 16) for at in range(0, len(halves), 2)]


def query(b: Builder, handle: Value, property: str, level: Value = _ZERO) -> Value:
    return b.make("texture_query", I32, handle, level, property=property)


def reduce_by_format(
    b: Builder, name: str, handle: Value, address: Value, value: Value, ordering: Ordering
) -> None:
    """A "min" or "max" that is signed if the surface's format is. A null address is dropped."""
    inside, signed = b.compare("ne", address, 0), b.compare("ne", query(b, handle, "signed"), 0)
    for kind, applies in (("s", signed), ("u", b.invert(signed))):
        b.atomic(kind + name, "global", address, [value], b("and", inside, applies), ordering)


def reference_handle(b: Builder, parameter_size: int, index: int) -> Value:
    """After its parameters, a launch has a word for each reference of the module."""
    return b.make("param", I32, offset=parameter_size + -parameter_size % I32.size + 4 * index)
