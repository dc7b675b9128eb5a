"""Special registers, and instructions about the place and the resources of a block."""

from collections.abc import Callable

from ...ir import I32, I64, TRUE, Builder, Const, Unsupported, Value
from ...ir.idioms.lanes import LANE_MASKS, WARP_SLOTS, lane_of, warp_slot
from .machine import SassMachine, lifts

_SLOT_SHIFT, _PROGRAM_EVENTS = 8, 0xFF


def _launch(name: str, **attrs: int) -> Callable[[Builder], Value]:
    return lambda b: b.make(name, I32, **attrs)


_SPECIAL: dict[str, Callable[[Builder], Value]] = {
    **{f"SR_TID.{letter}": _launch("thread_id", axis=axis) for axis, letter in enumerate("XYZ")},
    **{f"SR_CTAID.{letter}": _launch("block_id", axis=axis) for axis, letter in enumerate("XYZ")},
    "SR_LANEID": lane_of,
    **{f"SR_{test.upper()}MASK": mask for test, mask in LANE_MASKS.items()},
    "SR_CLOCKLO": lambda b: b.make("clock", I64),
    "SR_CLOCKHI": lambda b: b.high(b.make("clock", I64)),
    "SR_GLOBALTIMERLO": lambda b: b.make("clock", I64),
    "SR_GLOBALTIMERHI": lambda b: b.high(b.make("clock", I64)),
    "SR_LMEMHIOFF": lambda b: Const(I32, 0),  # the lowest address that the stack may reach
    "SR_SWINLO": lambda b: Const(I32, 0),
    "SR_SWINHI": lambda b: b.high(b.make("window", I64, space="shared")),
    "SR_CgaCtaId": _launch("cluster_rank"),
    "SR_CgaSize": lambda b: Const(I32, 0),  # picks one of the driver's sets of cluster constants
    "SR_VIRTUALSMID": _launch("multiprocessor"),
    "SR_VIRTID": lambda b: b("or", b("shl", warp_slot(b), _SLOT_SHIFT), lane_of(b)),
    "SR_VIRTCFG": lambda b: Const(I32, WARP_SLOTS << _SLOT_SHIFT | 32),
    "SRZ": lambda b: Const(I64, 0),
}


@lifts("S2R", "S2UR", "CS2R", "CS2UR", knows="size")
def read_special(m: SassMachine, b: Builder) -> None:
    name, pair = m.operand("source").text, m.operand("d").width == 2
    value = _SPECIAL[name](b) if name in _SPECIAL else None
    value = m.banks.shared_allocation(b) if name == "SR_SMEMSZ" else value
    if value is None or (pair and value.type is not I64):
        raise Unsupported(f"the special register {name} is not supported")
    m.set("d", value if pair else b.resize(value, I32))


@lifts("LEPC")
def lepc(m: SassMachine, b: Builder) -> None:
    ahead = 16 + m.operand("target").distance if m.has("target") else 0
    m.set("d", Const(I64, b.address + ahead))


@lifts("RPCMOV", knows="32")
def rpcmov(m: SassMachine, b: Builder) -> None:
    """ptxas uses the halves of this register as two spare ones."""
    if hasattr(m.operand("d"), "text"):
        m.put((m.operand("d").text, 0), m.word("b"))
    else:
        m.set("d", m.get((m.operand("b").text, 0)))


@lifts("USETMAXREG", "USETSHMSZ", knows="operation CTAPOOL FLUSH")
def trade_resources(m: SassMachine, b: Builder) -> None:
    """Here a thread always has all its registers, and a block all its shared memory."""
    m.ignore("count", "size")
    m.set("p", TRUE)


@lifts("PMTRIG")
def mark_for_profiler(m: SassMachine, b: Builder) -> None:
    """Events 8 to 15 are reserved for NVIDIA's tools. The others are for a program's own counts."""
    m.ignore("s")
    if int(m.operand("b").value) & _PROGRAM_EVENTS:
        raise Unsupported("PMTRIG is not supported")


@lifts("PREEXIT", "ACQBULK")
def order_grids(m: SassMachine, b: Builder) -> None:
    """These let a grid overlap the next one. Here each is done before the next starts."""
