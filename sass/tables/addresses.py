"""The operands that name memory, and the modifiers of accesses to it."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from ..encoding import NO_BITS, Bits, Choice, Field, mask_of
from ..operands import ZERO, Address, Constant
from .fields import BANK, WHOLE, register_bits, register_in, width_by
from .rows import ALL, SM, Context, Varying, flag, mark, resolve, when

OFFSET, LONG_OFFSET = Bits(40, 64), Bits(32, 64)
EXTENDED = Bits(72)
_SCALE, _SCALES = Bits(78, 80), (1, 4, 8, 16)
_SHOW_DESCRIPTOR = Bits(101)

E = flag("E", 72)
_SIZES = "U8 S8 U16 S16 _ 64"
SIZE = Choice("size", Bits(73, 76), f"{_SIZES} 128")
SHORT_SIZE = Choice("size", Bits(73, 76), _SIZES)
GLOBAL_SIZE = when(SM[:80], Choice("size", Bits(73, 76), f"{_SIZES} 128 U.128"), SIZE)
BY_SIZE = width_by("size", {"64": 2, "128": 4, "U.128": 4})
EVICTION = Choice("eviction", Bits(84, 87), "EF _ EL LU EU NA")
PREFETCHES = "_ LTC64B LTC128B LTC256B"


def _early_order(strengths: str) -> Choice:
    """Before sm_80 the scope and the strength have two bits each, and privacy has one."""
    spellings = {
        private | scope << 1 | strength << 3: ".".join(filter(None, [kind.strip("_"), where, own]))
        for strength, kind in enumerate(strengths.split())
        for scope, where in enumerate(("CTA", "SM", "GPU", "SYS"))
        for private, own in enumerate(("", "PRIVATE"))
        if kind != "?"
    }
    return Choice("order", Bits(76, 81), spellings)


def _order(fourth: str, last: str = "CONSTANT.VC CONSTANT.VC.PRIVATE CONSTANT.GPU") -> Choice:
    spellings = (
        f"_ CONSTANT.PRIVATE CONSTANT.CTA CONSTANT.CTA.PRIVATE {fourth} STRONG.SM"
        " STRONG.GPU.PRIVATE STRONG.GPU MMIO.GPU CONSTANT.SM STRONG.SYS CONSTANT.SM.PRIVATE"
        f" MMIO.SYS {last}"
    )
    return Choice("order", Bits(77, 81), spellings)


LOAD_ORDER = when(SM[80:], _order("CONSTANT"), _early_order("CONSTANT _ STRONG MMIO"))
STORE_ORDER = when(SM[80:], _order("STRONG.SM.PRIVATE"), _early_order("? _ STRONG MMIO"))
SURFACE_LOAD_ORDER = when(SM[80:], LOAD_ORDER, STORE_ORDER)
ATOMIC_ORDER = when(SM[80:], STORE_ORDER, _early_order("? _ STRONG"))
GLOBAL_STORE_ORDER = when(
    SM[100:],
    _order("STRONG.SM.PRIVATE", "SYS.ORDERED STRONG.SYS.ORDERED MMIO.SYS.ORDERED"),
    STORE_ORDER,
)


def address(
    base: int | None = 24,
    uniform: int | None = None,
    offset: Bits = OFFSET,
    *,
    scaled: bool = False,
    wide: Bits | bool = False,
    stated: int | None = None,
    described: int | None = None,
    space: str = "",
    part: Any = WHOLE,
    width: Any = None,
    optional: bool = False,
    unit: int = 1,
    terse: bool = False,
) -> Varying:
    """`[base + uniform + offset]`, with each register given by its lowest bit.

    `wide` says whether, or by which bit, the address has 64 bits. Beside a uniform register the
    base has a bit of its own for that, `stated`. The bit `described` makes the uniform register a
    descriptor of cache policy. `width` is that of a uniform register which holds a descriptor.
    An `optional` uniform register is left out if it is zero and something else can stand.
    A `terse` address leaves out a zero base on every generation, and keeps its offset's sign.
    """

    @cache
    def build(sm: int, part: Choice) -> Field:
        first = NO_BITS if base is None else register_bits("R", base, sm)
        second = NO_BITS if uniform is None else register_bits("UR", uniform, sm)
        scale = _SCALE if scaled and sm >= 75 else NO_BITS
        own = NO_BITS if stated is None or described is not None else Bits(stated)
        shown = _SHOW_DESCRIPTOR if described is not None and sm < 90 else NO_BITS
        extended = wide if isinstance(wide, Bits) else NO_BITS

        def read(word: int) -> Address:
            words = 1 + (wide is True or extended(word))
            base_words = 1 + own(word) if own.width else words
            register = register_in(second, "UR", word, width or (2 if described else words))
            stands = (terse or base_words == 2) if first.width else offset(word)
            left_out = optional and register.is_zero and stands
            summed = bool(second.width and not described and not left_out)
            implied = summed and first.equal(ZERO).matches(word) and (terse or sm < 90)
            return Address(
                register_in(first, "R", word, base_words) if first.width else None,
                unit * offset.signed(word),
                _SCALES[scale(word)],
                register if summed else None,
                register if described else None,
                space,
                part(word),
                states_width=stated is not None and not implied,
                states_descriptor=not shown.width or bool(shown(word)),
                offset_bits=0 if terse or optional else offset.width,
            )

        excluded = [own.equal(1) & extended.equal(0)] if own.width and extended.width else []
        if first.width and (described or (own.width and sm >= 90)):
            excluded.append(first.equal(ZERO) & own.equal(1))
        if own.width and extended.width:
            excluded.append(first.equal(ZERO) & extended.equal(0))
        if own.width and optional:
            excluded.append(first.equal(ZERO) & second.equal(ZERO))
        fixed = sum(1 << bit for bit in (described, stated) if bit and described)
        mask = mask_of(first, second, offset, scale, own, shown, part.bits)
        return Field(
            mask,
            read,
            extended.mask,
            fixed,
            (part,),
            tuple(excluded),
            numbers=(first, second),
            data=offset.mask,
        )

    return Varying(lambda context: build(context.sm, resolve(part, context)))


def uniform_address(low: int, offset: Bits = NO_BITS, **options: Any) -> Varying:
    return address(None, low, offset, **options)


def constant(index: str = "", offset: Bits = Bits(38, 54)) -> Varying:  # noqa: B008
    """`c[bank][index + offset]`, where `index` is the file of a register at bit 24."""

    @cache
    def build(sm: int) -> Field:
        bits = register_bits(index, 24, sm) if index else NO_BITS

        def read(word: int) -> Constant:
            register = register_in(bits, index, word) if index else None
            if register and register.is_zero and sm >= 100 and offset(word):
                register = None
            return Constant(BANK(word), offset.signed(word), register)

        return Field(mask_of(BANK, offset, bits), read, width=BY_SIZE, data=mask_of(BANK, offset))

    return Varying(lambda context: build(context.sm))


class Mode(NamedTuple):
    """One way to give a global address: the bit or modifier that says `.E`, and the operand."""

    extended: Choice
    operand: Varying
    on: frozenset[int]


def summed_modes(
    uniform: int,
    stated: Any,
    described: Any,
    offset: Any = OFFSET,
    extended: Choice = E,
    **options: Any,
) -> Iterator[Mode]:
    """A base plus a uniform register, and from sm_80 a base beside a descriptor."""

    def operand(descriptor: Any, wide: Bits | bool) -> Varying:
        @cache
        def pick(context: Context) -> Varying:
            bits, own, marker = (resolve(each, context) for each in (offset, stated, descriptor))
            return address(24, uniform, bits, wide=wide, stated=own, described=marker, **options)

        return Varying(pick)

    yield Mode(extended, operand(None, EXTENDED if extended is E else True), ALL)
    yield Mode(mark("E", 72) if extended is E else extended, operand(described, True), SM[80:])


GLOBAL, GENERIC = address(wide=EXTENDED), address(offset=LONG_OFFSET, wide=EXTENDED)
LOCAL, SHARED = address(), address(scaled=True)
