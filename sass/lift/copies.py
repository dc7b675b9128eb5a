"""Asynchronous copies."""

from ...ir import I32, I64, Builder, Const, Unsupported, Value
from ...ir.idioms.copies import ANSWER_SIZE, broadcast_answer
from ...ir.idioms.lanes import lane_of
from ...ir.idioms.places import in_cluster
from .atomics import complete_bytes, update_of
from .machine import SassMachine, lifts
from .memory import address_of

_NULL, _ZERO = Const(I64, 0), Const(I32, 0)
_BULK_UNIT = 16
_TILE_OPERATIONS = {"INC": "increment", "DEC": "decrement"}
_TILE_MODES = {"IM2COL": "im2col", "GATHER4": "four_rows", "SCATTER4": "four_rows"}
_TILE_MODES |= {"W": "im2col_w", "W128": "im2col_w128"}


@lifts("LDGSTS", knows="E BYPASS eviction prefetch size ZFILL order")
def ldgsts(m: SassMachine, b: Builder) -> None:
    """A false `s` gives zeros. With .ZFILL, the address's low bits count trailing zero bytes."""
    size, source, reads = int(m.modifier("size") or 32) // 8, address_of(m), m.predicate("s")
    count: Value = Const(I32, size)
    if m.modifier("zfill"):
        source, count = b("and", source, -size), b("sub", size, b("and", b.low(source), size - 1))
    target = address_of(m, "shared", "shared")
    b.append("copy_async", [target, m.guard, source, reads, count], size=size)


@lifts("UTMACMDFLUSH", "UTMACCTL", knows="operation")
def await_bulk_copies(m: SassMachine, b: Builder) -> None:
    """In the IR, a bulk copy is done at once."""
    m.ignore("address")


@lifts("UBLKPF", "UTMAPF", knows="L2 dimensions mode")
def prefetch(m: SassMachine, b: Builder) -> None:
    m.ignore(*m.instruction.operands)


def _word(m: SassMachine, role: str, index: int = 0) -> Value:
    return m.register(m.operand(role).uniform, index)


def _end(m: SassMachine, role: str, space: str) -> Value:
    if space == "S":
        return in_cluster(m.b, _word(m, role))
    return m.register_pair(m.operand(role).uniform)


@lifts("UBLKCP", "UBLKRED", knows="to from MULTICAST prefetch order operation type", branches=True)
def bulk_copy(m: SassMachine, b: Builder) -> None:
    """A target in shared memory is followed by its barrier. `size` has the multicast mask too."""
    m.ignore("policy")
    to, sized, name = m.modifier("to"), m.word("size"), m.modifier("operation")
    operation, unit = update_of(name, m.modifier("type")) if name else ("copy", 1)
    args = [
        _end(m, "to", to),
        _end(m, "address", m.modifier("from")),
        in_cluster(b, _word(m, "to", 1)) if to == "S" else _NULL,
        b("lshr", sized, 16) if m.modifier("multicast") else _ZERO,
        b("mul", b("and", sized, 0xFFFF), _BULK_UNIT),
    ]
    b.append("bulk_copy", args, operation=operation, size=unit)


@lifts("UMEMSETS", knows="64", branches=True)
def clear(m: SassMachine, b: Builder) -> None:
    m.ignore("b")
    b.append("bulk_clear", [in_cluster(b, address_of(m)), b("shl", m.word("size"), 3)])


_TILE = f"dimensions MULTICAST operation 2CTA {' '.join(_TILE_MODES)}"


@lifts("UTMALDG", "UTMASTG", "UTMAREDG", knows=_TILE, branches=True)
def tile_copy(m: SassMachine, b: Builder) -> None:
    """The tile's registers hold its place, for a load its barrier, and then its coordinates.

    `c` has the multicast mask over the offsets of im2col.
    """
    m.ignore("policy", "c")
    loads, dimensions = m.instruction.mnemonic == "UTMALDG", int(m.modifier("dimensions")[0])
    name = m.modifier("operation") or ("LOAD" if loads else "STORE")
    mode = _TILE_MODES.get(m.modifier("mode"), "box")
    args = [
        _end(m, "tile", "S"),
        _end(m, "address", "G"),
        in_cluster(b, _word(m, "tile", 1)) if loads else _NULL,
        b("lshr", m.word("c"), 16) if m.modifier("multicast") else _ZERO,
        *(
            _word(m, "tile", 1 + loads + axis)
            for axis in range(dimensions + 3 * (mode == "four_rows"))
        ),
    ]
    if mode.startswith("im2col_w") and not loads:
        raise Unsupported("a store along the width of images is not supported")
    if mode.startswith("im2col"):
        args.append(m.word("c") if loads else _ZERO)
    operation = _TILE_OPERATIONS.get(name, name.lower())
    attrs = {"dimensions": dimensions, "mode": mode, "paired": int(bool(m.modifier("2cta")))}
    b.append("tile_copy", args, operation=operation, **attrs)


@lifts("UGETNEXTWORKID", knows="mode", branches=True)
def take_other_block(m: SassMachine, b: Builder) -> None:
    """Asks to take over a block that has not started. The answer may always be no, and is."""
    m.guard = b.compare("eq", lane_of(b), b("first", lane_of(b)))
    b.store("shared", _word(m, "address"), [_ZERO] * 4, m.guard)
    if m.modifier("mode") == "BROADCAST":
        broadcast_answer(b, _word(m, "address"), _word(m, "barrier"))
    else:
        complete_bytes(m, _word(m, "barrier"), ANSWER_SIZE)
