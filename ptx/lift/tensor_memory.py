"""`tcgen05`: tensor memory, and the products that accumulate in it."""

from ...ir import I32, I64, Builder, Const, Value
from ...ir.idioms import tensor_memory as idioms
from ...ir.ops import COPY_SHAPES
from ..syntax import Address, Group
from .addresses import address, generic_address, space_of
from .copies import for_each_lane, lane_by_lane
from .machine import PtxMachine
from .matrices import TOGETHER
from .mbarriers import count
from .memory import store_values
from .registry import lifts

_ZERO, _ONE = Const(I32, 0), Const(I32, 1)
_GROUP, _SPLIT = "cta_group::[12]", "16x32bx2"
_SHAPES = f"32x32b 16x64b 16x128b 16x256b {_SPLIT}"
_REPEATS = " ".join(f"x{1 << power}" for power in range(8))
_ACCESS = f"{TOGETHER} {_SHAPES} {_REPEATS}"
_FAMILIES = {"f16": "f16", "tf32": "f16", "i8": "i8", "f8f6f4": "f8f6f4", "mxf8f6f4": "mxf8f6f4"}
_FAMILIES |= {"mxf4": "mxf4_2x", "mxf4nvf4": "mxf4_2x"}
_KINDS = " ".join(f"kind::{each}" for each in _FAMILIES)
_PRODUCT = f"{_GROUP} {_KINDS} ws sp ashift block_scale scale_vec::[124]X block16 block32"
_MOST_SHRINK = 15


def _paired(m: PtxMachine) -> int:
    return int(m.has("cta_group::2"))


def _cell(m: PtxMachine, index: int) -> Value:
    return address(m, index, "shared")[1]


@lifts("tcgen05.alloc", "b32", 2, f"{_GROUP} {TOGETHER} shared::cta", branches=True)
def allocate(m: PtxMachine, b: Builder) -> None:
    """The blocks of a pair make the same requests, so each gets the same columns by itself."""
    units = b("lshr", m.get(1), idioms.UNIT_SHIFT)
    m.gather_warp()

    def attempt(_: Value) -> list[Value]:
        first = idioms.try_to_allocate(b, units, paired=False)
        m.wait("yield", [], to_lanes=0)
        return [b.compare("slt", first, 0), first]

    (first,) = m.repeat([_ZERO], attempt)
    store_values(m, *address(m, 0), [b("shl", first, idioms.UNIT_SHIFT)], m.guard)


@lifts("tcgen05.dealloc", "b32", 2, f"{_GROUP} {TOGETHER}", branches=True)
def free(m: PtxMachine, b: Builder) -> None:
    first, units = (b("lshr", b("and", m.get(at), 0xFFFF), idioms.UNIT_SHIFT) for at in (0, 1))
    m.gather_warp()
    b.append("tensor_free", [b("shl", b("sub", b("shl", 1, units), 1), first)], paired=0)


@lifts("tcgen05.relinquish_alloc_permit", "", 0, f"{_GROUP} {TOGETHER}")
def relinquish(m: PtxMachine, b: Builder) -> None:
    """It lets other blocks allocate. Here each has a tensor memory to itself."""


@lifts("tcgen05.wait::ld tcgen05.wait::st", "", 0, TOGETHER)
@lifts("tcgen05.fence::before_thread_sync tcgen05.fence::after_thread_sync", "", 0)
def order(m: PtxMachine, b: Builder) -> None:
    """These order operations that are under way, and here each is done at once."""


def _accesses(m: PtxMachine, index: int) -> tuple[dict[str, Value], int]:
    """The address for each shape that the access is made of, and a lane's number of words."""
    shape, start = m.pick(_SHAPES), _cell(m, index)
    words = int(m.pick(_REPEATS)[1:]) * idioms.WORDS_PER_REPEAT.get(shape, 1)
    if shape != _SPLIT:
        return {shape: start}, words
    low, high = idioms.HALF_WARP_SHAPES
    return {low: start, high: m.b("add", start, m.get(index + 1, "b32"))}, words


@lifts("tcgen05.ld", "b32", (2, 3), f"{_ACCESS} pack::16b", branches=True)
@lifts("tcgen05.ld.red", "[fsu]32", (3, 4), f"{_ACCESS} min max abs NaN", branches=True)
def load(m: PtxMachine, b: Builder) -> None:
    places, size = _accesses(m, 1 + m.has("red"))
    m.gather_warp()
    parts = [
        idioms.load_cells(b, at, shape, size, m.has("pack::16b")) for shape, at in places.items()
    ]
    words = idioms.by_half_warp(b, *parts) if parts[1:] else parts[0]
    m.set_words(words)
    if m.has("red"):
        found = idioms.extreme(
            b, words, m.pick("min max"), m.op.kind[0], m.has("abs"), m.has("NaN")
        )
        m.write(m.operands[1], found)


@lifts("tcgen05.st", "b32", (2, 3), f"{_ACCESS} unpack::16b", branches=True)
def store(m: PtxMachine, b: Builder) -> None:
    places, size = _accesses(m, 0)
    words = m.words(len(places), size)
    m.gather_warp()
    for shape, place in places.items():
        idioms.store_cells(b, place, shape, words, m.has("unpack::16b"))


_COPY_SHAPES = "128x256b 128x128b 4x256b 64x128b 32x128b"
_COPY = f"{_GROUP} {_COPY_SHAPES} warpx2::02_13 warpx2::01_23 warpx4 b8x16 b6x16_p32 b4x16_p64"


@lifts("tcgen05.cp", "", 2, _COPY, branches=True)
def copy(m: PtxMachine, b: Builder) -> None:
    shape = m.pick(_COPY_SHAPES) + m.pick("warpx2::02_13 warpx2::01_23", "").replace(
        "warpx2::", "_"
    )
    if shape not in COPY_SHAPES:
        raise m.refuse("with this shape")
    attrs = {"shape": shape, "bits": int(m.pick("b6x16_p32 b4x16_p64", "b8")[1])}
    lane_by_lane(m, "tensor_copy", [m.get(1, "b64"), _cell(m, 0)], **attrs, paired=_paired(m))


@lifts("tcgen05.shift", "", 1, f"{_GROUP} down", branches=True)
def shift(m: PtxMachine, b: Builder) -> None:
    lane_by_lane(m, "tensor_shift", [_cell(m, 0)], paired=_paired(m))


@lifts("tcgen05.mma", "", range(5, 10), rf"{_PRODUCT} collector::(a|b[0-3])::\w+", branches=True)
def product(m: PtxMachine, b: Builder) -> None:
    """After the descriptor come scale factors or a mask of lanes, and the flag for the addend."""
    family, in_cells = _FAMILIES[m.pick(_KINDS)[6:]], isinstance(m.operand(1), Address)
    if family == "mxf4_2x" and (m.has("block16") or m.has("scale_vec::4X")):
        family = "mxf4_4x"
    args = [_cell(m, 0), _cell(m, 3) if m.has("sp") else _ZERO, m.get(at := 3 + m.has("sp"), "b32")]
    a = b.resize(_cell(m, 1), I64) if in_cells else m.get(1, "b64")
    rest, flag, shrink = list[Value](), at + 1, _ZERO
    if family.startswith("mx"):
        rest, flag = [_cell(m, at + 1), _cell(m, at + 2)], at + 3
    elif isinstance(m.operand(flag), Group):
        rest, flag = m.words(flag, 4 << _paired(m)), at + 2
    if m.operands[flag + 1 :] and m.has("ws"):
        rest = m.words(flag + 1, 2, "b64")
    elif m.operands[flag + 1 :]:
        shrink = m.get(flag + 1, "b32")
    if not isinstance(shrink, Const) or shrink.bits > _MOST_SHRINK:
        raise m.refuse("with this scale for the addend")
    args = [a, m.get(2, "b64"), *args, b.resize(m.get(flag, "pred"), I32)]
    attrs = {"family": family, "a_in_cells": int(in_cells), "stationary": int(m.has("ws"))}
    attrs |= {"shrink": shrink.bits, "paired": _paired(m)}
    for_each_lane(m, lambda: idioms.multiply_in_cells(b, args, rest, m.has("ashift"), **attrs))


_COMMIT = f"{_GROUP} mbarrier::arrive::one shared::cluster multicast::cluster"


@lifts("tcgen05.commit", "b64", (1, 2), _COMMIT, branches=True)
def commit(m: PtxMachine, b: Builder) -> None:
    """It arrives when the earlier operations are done, as here they are."""
    idioms.let_products_take_time(b)
    if m.has("multicast::cluster"):
        args = [generic_address(m, 0, space_of(m)), b.resize(m.get(1, "b16"), I32)]
        lane_by_lane(m, "multicast_arrive", args)
    else:
        count(m, 0, _ONE, _ZERO)
