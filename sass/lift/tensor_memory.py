"""Tensor memory, and the products that accumulate in it."""

from ...ir import I32, I64, Builder, Const, Unsupported, Value
from ...ir.idioms import tensor_memory as idioms
from ...ir.idioms.lanes import lane_of
from ...ir.idioms.places import in_cluster
from ..operands import Register
from .atomics import arrive_in_cluster
from .machine import SassMachine, lifts

_ZERO = Const(I32, 0)
_SHAPES = {"": "32x32b", "16dp64bit": "16x64b", "16dp128bit": "16x128b", "16dp256bit": "16x256b"}
_SHAPES |= {"16dp32bit_t0_t15": "16x32b_low", "16dp32bit_t16_t31": "16x32b_high"}
_COPIES = {"": "128x256b", "4dp256bit": "4x256b", "128dp128bit": "128x128b"}
_COPIES |= {"2x64dp128bit_lw02_lw13": "64x128b_02_13", "2x64dp128bit_lw01_lw23": "64x128b_01_23"}
_COPIES |= {"4x32dp128bit": "32x128b"}
_FAMILIES = {"UTCHMMA": "f16", "UTCIMMA": "i8", "UTCQMMA": "f8f6f4"}


def _paired(m: SassMachine) -> int:
    return int(bool(m.modifier("2cta")))


def _word(m: SassMachine, role: str, index: int = 0) -> Value:
    register: Register | None = m.operand(role).uniform
    return m.register(register, index) if register else _ZERO


def _address(m: SassMachine, role: str = "address") -> Value:
    return m.b("add", _word(m, role), m.displacement(m.operand(role), I32))


def _descriptor(m: SassMachine, role: str) -> Value:
    return m.b.pack(_word(m, role), _word(m, role, 1))


@lifts("UTCATOMSWS", knows="2CTA FIND_AND_SET ALIGN AND", branches=True)
def allocate(m: SassMachine, b: Builder) -> None:
    """It works on a word with a bit for each unit that is taken. Here a run is always aligned."""
    if m.modifier("operation") == "AND":
        if m.wants("d"):
            raise Unsupported("UTCATOMSWS.AND with a result is not supported")
        b.append("tensor_free", [b.invert(m.word("b"))], paired=_paired(m))
        return
    first = idioms.try_to_allocate(b, m.word("b"), bool(_paired(m)))
    m.set("p", b.compare("sge", first, 0))
    m.set("d", first)


@lifts("UVIRTCOUNT", knows="DEALLOC SMPOOL")
def relinquish(m: SassMachine, b: Builder) -> None:
    """It lets other blocks allocate. Here each has a tensor memory to itself."""
    m.ignore(*m.instruction.operands)


@lifts("LDTM", knows="shape repeat PACK16BIT STAT operation type NAN", branches=True)
def load(m: SassMachine, b: Builder) -> None:
    shape, d = _SHAPES[m.modifier("shape")], m.operand("d")
    words = idioms.load_cells(b, _address(m), shape, d.width, bool(m.modifier("pack16bit")))
    if shape in idioms.HALF_WARP_SHAPES:
        halves = words, [m.register(d, index) for index in range(d.width)]
        words = idioms.by_half_warp(b, *halves[:: 1 if shape.endswith("low") else -1])
    if name := m.modifier("operation").lower():
        kind, absolute = (m.modifier("type") or "U")[0].lower(), name.endswith("abs")
        if kind != "f" and (absolute or m.modifier("nan")):
            raise Unsupported("LDTM.STAT on integers with .NAN or absolute values is not supported")
        m.set("e", idioms.extreme(b, words, name[:3], kind, absolute, bool(m.modifier("nan"))))
    m.set_words("d", words)


@lifts("STTM", knows="shape repeat EXPAND16BIT", branches=True)
def store(m: SassMachine, b: Builder) -> None:
    words = [m.register(m.operand("b"), index) for index in range(m.operand("b").width)]
    shape, packed = _SHAPES[m.modifier("shape")], bool(m.modifier("expand16bit"))
    idioms.store_cells(b, _address(m), shape, words, packed)


@lifts("UTCCP", knows="T.S 2CTA shape expand", branches=True)
def copy(m: SassMachine, b: Builder) -> None:
    shape, bits = _COPIES[m.modifier("shape")], int(m.modifier("expand")[1:2] or 8)
    args = [_descriptor(m, "b"), _address(m)]
    b.append("tensor_copy", args, shape=shape, bits=bits, paired=_paired(m))


@lifts("UTCSHIFT", knows="2CTA DOWN", branches=True)
def shift(m: SassMachine, b: Builder) -> None:
    b.append("tensor_shift", [_address(m)], paired=_paired(m))


@lifts(*_FAMILIES, "UTCOMMA", knows="2CTA ASHIFT WS blocks part", branches=True)
def product(m: SassMachine, b: Builder) -> None:
    """The parts of A and B only let the hardware keep a matrix from one product to the next."""
    in_cells, stationary = m.operand("a").space == "tmem", bool(m.modifier("ws"))
    if m.has("scales"):
        packed = "mxf4_4x" if m.modifier("blocks") else "mxf4_2x"
        family = packed if m.instruction.mnemonic == "UTCOMMA" else "mxf8f6f4"
        rest = [_word(m, "scales", side) for side in (0, 1)]
    else:
        family, count = _FAMILIES[m.instruction.mnemonic], 2 if stationary else 4 << _paired(m)
        rest = [m.register(m.operand("lanes"), at) for at in range(count * m.has("lanes"))]
    args = [
        b.resize(_word(m, "a"), I64) if in_cells else _descriptor(m, "a"),
        _descriptor(m, "b"),
        *(_word(m, role) for role in ("c", "metadata", "descriptor")),
        b.resize(m.predicate("s"), I32),
    ]
    # fmt: off
    idioms.multiply_in_cells(
        b, args, rest, bool(m.modifier("ashift")), family=family, a_in_cells=int(in_cells),
        stationary=int(stationary), shrink=int(m.operand("scale").value) if m.has("scale") else 0,
        paired=_paired(m),
    )
    # fmt: on


@lifts("UTCBAR", knows="2CTA MULTICAST FLUSH", branches=True)
def commit(m: SassMachine, b: Builder) -> None:
    """It arrives when the earlier operations are done, as here they are."""
    idioms.let_products_take_time(b)
    if m.modifier("multicast"):
        blocks = b("and", m.word("c"), 0xFFFF) if m.has("c") else _ZERO
        b.append("multicast_arrive", [in_cluster(b, _word(m, "address")), blocks])
    elif m.has("address"):
        m.guard = b.compare("eq", lane_of(b), b("first", lane_of(b)))
        arrive_in_cluster(m, _word(m, "address"))
