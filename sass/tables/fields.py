"""Operand fields and modifiers that many instructions share.

Bit positions follow Mesa's NAK compiler and the behaviour of nvdisasm's command line.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ..encoding import KEEPS_GOING, NO_BITS, Bits, Choice, Field, Pattern, Width, mask_of
from ..operands import (
    TRUE,
    ZERO,
    Address,
    Constant,
    Immediate,
    Instruction,
    Name,
    Operand,
    Predicate,
    Register,
    Target,
)
from .rows import Context, Place, Varying, flag, resolve

IMM32 = Bits(32, 64)
BANK = Bits(54, 59)
BANK_WORD = Bits(40, 54)
_LEAST_DATA_WIDTH = 16  # narrower immediates pick among kinds of operation
WHOLE = Choice("part", NO_BITS, "_")

FTZ = flag("FTZ", 80)
SAT = flag("SAT", 77)
ROUND = Choice("round", Bits(78, 80), "_ RM RP RZ")
UNSIGNED = Choice("type", Bits(73), "U32 _")
COMBINE = Choice("combine", Bits(74, 76), "AND OR XOR")


def ones(low: int, high: int | None = None) -> int:
    return Bits(low, high).mask


def changed(field: Any, **changes: Any) -> Varying:
    """A field with some of its properties changed."""

    @cache
    def change(resolved: Field, *values: Any) -> Field:
        return replace(resolved, **dict(zip(changes, values, strict=True)))

    def pick(context: Context) -> Field | None:
        resolved = resolve(field, context)
        return resolved and change(resolved, *(resolve(v, context) for v in changes.values()))

    return Varying(pick)


def wide(field: Any, width: Width | Varying = 2) -> Varying:
    return changed(field, width=width)


def width_by(modifier: str, widths: Mapping[str, int]) -> Callable[[Instruction], int]:
    return lambda instruction: widths.get(instruction.modifiers.get(modifier, ""), 1)


def omit_if(field: Any, bits: Bits, value: int) -> Varying:
    return changed(field, omitted=bits.equal(value))


def register_bits(file: str, low: int, sm: int) -> Bits:
    return Bits(low, low + {"R": 8, "UR": 8 if sm >= 100 else 6, "B": 4}[file])


def register_in(bits: Bits, file: str, word: int, width: int = 1) -> Register:
    number = bits(word)
    zero = file != "B" and number == (1 << bits.width) - 1
    return Register(file, ZERO if zero else number, width=width)


@cache
def _register(
    file: str, ranges: tuple[int, int], sign: str, flags: tuple[int, int], part: Choice, reuse: int
) -> Field:
    number, (negate, absolute) = Bits(*ranges), flags

    def read(word: int) -> Register:
        reused = bool(word & reuse and KEEPS_GOING(word))
        signed = sign if word & negate else ""
        index = register_in(number, file, word).number
        return Register(file, index, signed, bool(word & absolute), part(word), reused)

    consults = reuse and KEEPS_GOING.mask
    mask = mask_of(number, part.bits) | negate | absolute | reuse
    both_hints = (Pattern(reuse, reuse) & KEEPS_GOING.equal(1),) if reuse.bit_count() > 1 else ()
    return Field(mask, read, consults, choices=(part,), excluded=both_hints, numbers=(number,))


def register(
    low: int,
    file: str = "R",
    sign: str = "",
    negate: int | None = None,
    absolute: int | None = None,
    part: Any = WHOLE,
    reuse: Any = None,
) -> Varying:
    """A register at `low`. `negate`, `absolute` and `reuse` are the numbers of those bits."""

    def pick(context: Context) -> Field:
        kind = "UR" if context.uniform and file == "R" else file
        bits = (negate, absolute, None if kind == "UR" else resolve(reuse, context))
        minus, bars, hint = (0 if bit is None else 1 << bit for bit in bits)
        high = low + register_bits(kind, low, context.sm).width
        return _register(kind, (low, high), sign, (minus, bars), resolve(part, context), hint)

    return Varying(pick)


def unless_zero(low: int, file: str = "R") -> Varying:
    """A register that is not printed if it is the zero register."""
    bits = Varying(lambda context: register_bits(file, low, context.sm).equal(ZERO))
    return changed(register(low, file), omitted=bits)


def nonzero(field: Any, low: int, file: str = "R") -> Varying:
    """A field whose register at `low` may not be the zero register."""

    def excluded(context: Context) -> tuple[Pattern, ...]:
        zero = register_bits(file, low, context.sm).equal(ZERO)
        return (*resolve(field, context).excluded, zero)

    return changed(field, excluded=Varying(excluded))


def unused(low: int) -> Varying:
    """The fixed bits of a register field that holds the zero register."""
    return Varying(lambda c: register_bits("UR" if c.uniform else "R", low, c.sm).mask)


@cache
def _predicate(low: int, file: str, negatable: bool, inverted: bool) -> Field:
    number, negated = Bits(low, low + 3), Bits(low + 3) if negatable else NO_BITS
    return Field(
        mask_of(number, negated),
        lambda w: Predicate(file, number(w) ^ TRUE * inverted, bool(negated(w))),
        omitted=Pattern(mask_of(number, negated), 0) if inverted else None,
        numbers=() if inverted else (number,),
    )


def predicate(low: int, file: str = "P", negatable: bool = True, inverted: bool = False) -> Varying:
    """An `inverted` one was added to an older form: zero bits mean true, and are not printed."""
    return Varying(lambda c: _predicate(low, "UP" if c.uniform else file, negatable, inverted))


def result_predicate(low: int, file: str = "P") -> Varying:
    return predicate(low, file, negatable=False)


def optional_result(low: int, file: str = "P") -> Varying:
    return omit_if(result_predicate(low, file), Bits(low, low + 3), TRUE)


def following(field: Any, step: int = 1) -> Varying:
    """A register that is encoded only as the one after another, perhaps inside brackets."""

    def after(register: Register) -> Register:
        return register if register.is_zero else register._replace(number=register.number + step)

    def pick(context: Context) -> Field:
        first = resolve(field, context)

        def read(word: int) -> Operand:
            operand = first.read(word)
            if isinstance(operand, Address):
                role = "descriptor" if operand.descriptor else "uniform"
                return operand._replace(**{role: after(getattr(operand, role))})
            return after(operand)

        return replace(first, read=read)

    return Varying(pick)


def immediate(bits: Bits, format: str = "hex", scale: int = 1) -> Field:
    data = bits.mask if bits.width >= _LEAST_DATA_WIDTH and scale == 1 else 0
    return Field(bits.mask, lambda w: Immediate(scale * bits(w), format), data=data)


def signed_immediate(bits: Bits, scale: int = 1) -> Field:
    return Field(bits.mask, lambda w: Immediate(scale * bits.signed(w)))


def name(bits: Bits, spellings: str | Mapping[int, str]) -> Field:
    choice = Choice("operand", bits, spellings)
    return Field(bits.mask, lambda w: Name(choice(w)), choices=(choice,))


def flags_part(flags: Mapping[int, str]) -> Choice:
    """Suffixes of an operand that each have a bit, in printing order."""
    spellings = {
        value: ".".join(text for at, text in enumerate(flags.values()) if value >> at & 1) or "_"
        for value in range(1 << len(flags))
    }
    return Choice("part", sum(map(Bits, flags), NO_BITS), spellings)


def target(bits: Bits, scale: int = 4) -> Field:
    return Field(bits.mask, lambda w: Target(scale * bits.signed(w)))


GUARD = predicate(12)
RD, RA, RB, RC = register(16), register(24), register(32), register(64)
URD, URA, URB, URC = (register(low, "UR") for low in (16, 24, 32, 64))
P, Q, S = result_predicate(81), result_predicate(84), predicate(87)
CONDITION = omit_if(S, Bits(87, 91), TRUE)
NO_P = ones(81, 84)
# The bits that negate a source and take its absolute value, by the lowest bit of its slot.
FLAGS = {24: (72, 73), 32: (63, 62), 64: (75, 74)}


@cache
def _constant(
    indirect: bool, sign: str, flags: tuple[int, int], part: Choice, packed: bool
) -> Field:
    bank, (negate, absolute) = Bits(32, 38) if indirect else BANK, flags

    def read(word: int) -> Constant:
        offset = 4 * (BANK_WORD(word) if indirect else BANK_WORD.signed(word))
        which = register_in(bank, "UR", word, 2) if indirect else bank(word)
        signed = sign if word & negate else ""
        return Constant(which, offset, None, signed, bool(word & absolute), part(word), packed)

    place = mask_of(bank, BANK_WORD)
    return Field(place | part.bits.mask | negate | absolute, read, choices=(part,), data=place)


@cache
def _immediate(format: str, fixed: int) -> Field:
    bits = Bits(32, 48) if format in ("f16", "bf16") else IMM32
    return replace(immediate(bits, format), fixed=fixed)


def source(
    format: str = "hex",
    sign: str = "",
    absolute: bool = False,
    part: Any = WHOLE,
    flags: Mapping[int, tuple[int, int]] = FLAGS,
    packed: bool = False,
    immediate_part: int = 0,
) -> Varying:
    """An arithmetic source, whose place in the word depends on the operand form.

    `part` may be a mapping from the lowest bit of the source's slot. `immediate_part` is the value
    that its bits have beside an immediate.
    """

    def pick(context: Context) -> Field:
        assert context.place
        kind, low, reuse = place = context.place
        chosen = resolve(part, context)
        chosen = chosen[low] if isinstance(chosen, Mapping) else chosen
        if kind == "imm":
            return _immediate(format, chosen.bits.holding(immediate_part))
        bits = bool(sign) << flags[low][0], absolute << flags[low][1]
        if kind in ("c", "cx"):
            return _constant(kind == "cx", sign, bits, chosen, packed)
        return _register(kind, _range(place, context.sm), sign, bits, chosen, reuse * (kind == "R"))

    return Varying(pick)


def _range(place: Place, sm: int) -> tuple[int, int]:
    return place.low, place.low + register_bits(place.kind, place.low, sm).width


PLAIN = source()
CONSTANT_WORD = _constant(False, "", (0, 0), WHOLE, False)
