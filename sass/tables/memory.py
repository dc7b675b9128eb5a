"""Loads, stores, atomics and fences."""

from ..encoding import NO_BITS, Bits, Choice, Field, Form, always, mask_of
from ..operands import Address, Constant, DecodeError, Register
from .fields import (
    BANK,
    RA,
    RB,
    RC,
    RD,
    UNIFORM,
    UNIFORM_OPERAND,
    URD,
    register,
    result_predicate,
    row,
)

OFFSET, BASE, BYTE_OFFSET = Bits(40, 64), Bits(24, 32), Bits(38, 54)
_SCALES = (1, 4, 8, 16)
_SHOW_DESCRIPTOR = Bits(101)

E = always("E")
WIDE_ADDRESS = {Bits(72): 1}
SIZE = Choice("size", Bits(73, 76), "U8 S8 U16 S16 _ 64 128")
CONSTANT_SIZE = Choice("size", Bits(73, 76), "U8 S8 U16 S16 _ 64")
EVICTION = Choice("eviction", Bits(84, 87), "EF _ EL LU EU NA")
PREFETCH = Choice("prefetch", Bits(68, 70), "_ LTC64B LTC128B LTC256B")
LOAD_ORDER = Choice("order", Bits(77, 81), "_ ? ? ? CONSTANT STRONG.SM ? STRONG.GPU ? ? STRONG.SYS")
ORDER = Choice("order", Bits(77, 81), "_ ? ? ? ? STRONG.SM ? STRONG.GPU ? ? STRONG.SYS")
OPERATIONS = "ADD MIN MAX INC DEC AND OR XOR"
ATOMIC = Choice("operation", Bits(87, 91), f"{OPERATIONS} EXCH")
REDUCTION = Choice("operation", Bits(87, 90), OPERATIONS)
ATOMIC_TYPE = Choice("type", Bits(73, 76), "_ S32 64 F32.FTZ.RN F16x2.RN S64 F64.RN")
INTEGER_TYPE = Choice("type", Bits(73, 75), "_ S32 64")
CAS = always("CAS", "operation")
P = result_predicate(81)
NO_P = {Bits(81, 84): 7}


def _address(
    wide: bool = False, scale: Bits = NO_BITS, uniform_at: int | None = None, offset: Bits = OFFSET
) -> Field:
    uniform = NO_BITS if uniform_at is None else Bits(uniform_at, uniform_at + 6)
    return Field(
        mask_of(BASE, offset, scale, uniform),
        lambda w: Address(
            Register("R", BASE(w)),
            offset.signed(w),
            _SCALES[scale(w)],
            Register("UR", uniform(w)) if uniform.width else None,
            wide,
            offset_bits=offset.width,
        ),
    )


def _described(low: int) -> Field:
    """A 64-bit address beside a descriptor of cache policy, which is seldom printed."""
    descriptor = Bits(low, low + 6)

    def read(word: int) -> Address:
        base = Register("R", BASE(word))
        if base.is_zero:
            raise DecodeError("unknown use of RZ as a 64-bit address")
        shown = Register("UR", descriptor(word)) if _SHOW_DESCRIPTOR(word) else None
        return Address(base, OFFSET.signed(word), wide=True, descriptor=shown)

    return Field(mask_of(BASE, OFFSET, descriptor, _SHOW_DESCRIPTOR), read)


def _constant(index: Field | None) -> Field:
    def read(word: int) -> Constant:
        indexed = index.read(word) if index else None
        assert indexed is None or isinstance(indexed, Register)
        return Constant(BANK(word), BYTE_OFFSET.signed(word), indexed)

    return Field(mask_of(BANK, BYTE_OFFSET, index or NO_BITS), read)


SCALE = Bits(78, 80)
WITH_UNIFORM = {UNIFORM_OPERAND: 1}
PAIR = WIDE_ADDRESS | WITH_UNIFORM | {Bits(90): 1}
DESCRIBED = PAIR | {Bits(76): 1}
ATOMIC_DESCRIBED = WIDE_ADDRESS | WITH_UNIFORM | {Bits(70, 72): 3}
PLAIN, SCALED, GENERIC = _address(), _address(scale=SCALE), _address(offset=Bits(32, 64))
LOAD = [E, EVICTION, PREFETCH, SIZE, LOAD_ORDER]
STORE = [E, EVICTION, SIZE, ORDER]


def _atomics(mnemonic: str, opcode: int, swap_opcode: int) -> list[Form]:
    # fmt: off
    return [
        *row(mnemonic, opcode, [E, ATOMIC, EVICTION, ATOMIC_TYPE, ORDER], ATOMIC_DESCRIBED,
             p=P, d=RD, address=_described(64), b=RB),
        *row(mnemonic, swap_opcode, [E, CAS, EVICTION, INTEGER_TYPE, ORDER], WIDE_ADDRESS,
             p=P, d=RD, address=PLAIN, b=RB, c=RC),
    ]
    # fmt: on


# fmt: off
FORMS = [
    *row("LDG", 0x381, LOAD, WIDE_ADDRESS | NO_P, d=RD, address=PLAIN),
    *row("LDG", 0x981, LOAD, DESCRIBED | NO_P, d=RD, address=_described(32)),
    *row("LDG", 0x981, LOAD, PAIR | NO_P, d=RD, address=_address(True, uniform_at=32)),
    *row("STG", 0x386, STORE, WIDE_ADDRESS, address=PLAIN, b=RB),
    *row("STG", 0x986, STORE, DESCRIBED, address=_described(64), b=RB),
    *row("STG", 0x986, STORE, PAIR, address=_address(True, uniform_at=64), b=RB),
    *row("LD", 0x980, LOAD, DESCRIBED, d=RD, address=_described(32)),
    *row("LD", 0x980, LOAD, WIDE_ADDRESS, d=RD, address=GENERIC),
    *row("ST", 0x985, STORE, DESCRIBED, address=_described(64), b=RB),
    *row("ST", 0x385, STORE, WIDE_ADDRESS, address=GENERIC, b=RC),

    *row("LDS", 0x984, [SIZE], d=RD, address=SCALED),
    *row("LDS", 0x984, [SIZE], WITH_UNIFORM, d=RD, address=_address(False, SCALE, 32)),
    *row("STS", 0x388, [SIZE], address=SCALED, b=RB),
    *row("STS", 0x988, [SIZE], WITH_UNIFORM, address=_address(False, SCALE, 64), b=RB),
    *row("LDL", 0x983, [EVICTION, SIZE], d=RD, address=PLAIN),
    *row("LDL", 0x983, [EVICTION, SIZE], WITH_UNIFORM, d=RD, address=_address(uniform_at=32)),
    *row("STL", 0x387, [EVICTION, SIZE], address=PLAIN, b=RB),
    *row("STL", 0x987, [EVICTION, SIZE], WITH_UNIFORM, address=_address(uniform_at=64), b=RB),
    *row("LDC", 0xB82, [CONSTANT_SIZE], d=RD, address=_constant(RA)),
    *row("ULDC", 0xAB9, [CONSTANT_SIZE], {}, UNIFORM.source(12), d=URD, address=_constant(None)),
    *row("ULDC", 0xABB, [CONSTANT_SIZE], WITH_UNIFORM, UNIFORM.source(12),
         d=URD, address=_constant(register(24, "UR"))),

    *_atomics("ATOMG", 0x9A8, 0x3A9),
    *_atomics("ATOM", 0x98A, 0x38B),
    *row("RED", 0x98E, [E, REDUCTION, EVICTION, ATOMIC_TYPE, ORDER],
         PAIR | {Bits(71): 1}, address=_described(64), b=RB),
    *row("ATOMS", 0x38C, [ATOMIC, INTEGER_TYPE], d=RD, address=SCALED, b=RB),
    *row("ATOMS", 0x98C, [ATOMIC, INTEGER_TYPE], WITH_UNIFORM,
         d=RD, address=_address(False, SCALE, 64), b=RB),
    *row("ATOMS", 0x38D, [Choice("operation", Bits(87, 89), "CAS CAST ? CAST.SPIN"), INTEGER_TYPE],
         d=RD, address=SCALED, b=RB, c=RC),
    *row("ATOMS", 0xF8C, [always("POPC.INC.32", "operation")], WITH_UNIFORM | {Bits(87, 91): 0xA},
         d=RD, address=_address(False, SCALE, 64)),
    *row("QSPC", 0x3AA, [E, Choice("space", Bits(73, 75), "G L S")], WIDE_ADDRESS,
         p=P, d=RD, address=PLAIN),
    *row("MEMBAR", 0x992, [Choice("kind", Bits(79), "SC ALL"),
                           Choice("scope", Bits(76, 79), "CTA SM GPU SYS ? VC")]),
    *row("CCTL", 0x98F, [always("IVALL")], {BASE: 0xFF, Bits(87, 91): 4}),
    *row("CCTL", 0x98F, [E, Choice("prefetch", Bits(87), "PF1 PF2")], WIDE_ADDRESS,
         address=GENERIC),
    *row("ERRBAR", 0x9AB),
]
# fmt: on
