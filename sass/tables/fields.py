"""Fields that many instructions share, and the two ways to write a table row.

Bit positions follow Mesa's NAK compiler and the behaviour of nvdisasm's command line.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..encoding import NO_BITS, Bits, Choice, Field, Form, flag, make_form, mask_of
from ..operands import Constant, Immediate, Name, Predicate, Register, Target

UNIFORM_OPERAND = Bits(91)
IMM32 = Bits(32, 64)
BANK = Bits(54, 59)
BANK_WORD = Bits(40, 54)
_UNIFORM_OPCODE = 0x080
_VARIABLE_LATENCY = 0x100
_REUSE = {"a": Bits(122), "b": Bits(123), "c": Bits(124)}
_REUSE_ENABLED = Bits(109)
_WHOLE = Choice("part", NO_BITS, "_")

FTZ = flag("FTZ", 80)
SAT = flag("SAT", 77)
ROUND = Choice("round", Bits(78, 80), "_ RM RP RZ")
UNSIGNED = Choice("unsigned", Bits(73), "U32 _")
COMBINE = Choice("combine", Bits(74, 76), "AND OR XOR")
FLOAT_TESTS = "LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU"


def register(
    low: int,
    file: str = "R",
    sign: str = "",
    negate: Bits = NO_BITS,
    absolute: Bits = NO_BITS,
    part: Choice = _WHOLE,
    reuse: Bits = NO_BITS,
) -> Field:
    number = Bits(low, low + {"R": 8, "UR": 6, "B": 4}[file])
    return Field(
        mask_of(number, negate, absolute, part.bits),
        lambda w: Register(
            file,
            number(w),
            sign * negate(w),
            bool(absolute(w)),
            part(w),
            bool(reuse(w) and _REUSE_ENABLED(w)),
        ),
    )


def predicate(low: int, file: str = "P", negatable: bool = True) -> Field:
    number, negated = Bits(low, low + 3), Bits(low + 3) if negatable else NO_BITS
    return Field(mask_of(number, negated), lambda w: Predicate(file, number(w), bool(negated(w))))


def result_predicate(low: int, file: str = "P") -> Field:
    return predicate(low, file, negatable=False)


def optional_result(low: int, file: str = "P") -> Field:
    return result_predicate(low, file).omit_if(Bits(low, low + 3), 7)


def immediate(bits: Bits, format: str = "hex") -> Field:
    return Field(bits.mask, lambda w: Immediate(bits(w), format))


def name(choice: Choice) -> Field:
    return Field(choice.bits.mask, lambda w: Name(choice(w)))


def target(bits: Bits) -> Field:
    return Field(bits.mask, lambda w: Target(4 * bits.signed(w)))


GUARD = predicate(12)
RD, RA, RB, RC = register(16), register(24), register(32), register(64)
URD = register(16, "UR")
CONDITION = predicate(87).omit_if(Bits(87, 91), 7)


def row(
    mnemonic: str,
    opcode: int,
    modifiers: Sequence[Choice] = (),
    fixed: Mapping[Bits, int] | None = None,
    guard: Field = GUARD,
    **operands: Field,
) -> list[Form]:
    """An instruction with one encoding."""
    return [make_form(mnemonic, opcode, guard, modifiers, operands, fixed or {})]


@dataclass(frozen=True)
class Source:
    """An arithmetic source, whose place in the word depends on the operand form."""

    format: str = "hex"
    sign: str = ""
    absolute: bool = False
    part: Choice = _WHOLE
    # Where the sign and absolute bits are, if not with the operand's slot.
    flags: tuple[int, int] | None = None

    def placed(self, kind: str, low: int, reuse: Bits) -> Field:
        if kind == "imm":
            return immediate(IMM32, self.format)
        negate_at, absolute_at = self.flags or {24: (72, 73), 32: (63, 62), 64: (75, 74)}[low]
        negate = Bits(negate_at) if self.sign else NO_BITS
        absolute = Bits(absolute_at) if self.absolute else NO_BITS
        if kind != "const":
            reuse = reuse if kind == "R" else NO_BITS
            return register(low, kind, self.sign, negate, absolute, self.part, reuse)
        return Field(
            mask_of(BANK, BANK_WORD, negate, absolute, self.part.bits),
            lambda w: Constant(
                BANK(w),
                4 * BANK_WORD.signed(w),
                None,
                self.sign * negate(w),
                bool(absolute(w)),
                self.part(w),
                self.format.endswith(("x2", "packed")) and self.part is not _WHOLE,
            ),
        )


# Bits 9-11 of an arithmetic opcode say what sources b and c are, and where.
_OPERAND_FORMS = {
    1: {"b": ("R", 32), "c": ("R", 64)},
    2: {"b": ("R", 64), "c": ("imm", 32)},
    3: {"b": ("R", 64), "c": ("const", 32)},
    4: {"b": ("imm", 32), "c": ("R", 64)},
    5: {"b": ("const", 32), "c": ("R", 64)},
    6: {"b": ("UR", 32), "c": ("R", 64)},
    7: {"b": ("R", 64), "c": ("UR", 32)},
}
B_VARIES = (1, 4, 5, 6)
C_VARIES = (1, 2, 3, 7)
BOTH_VARY = (1, 2, 3, 4, 5, 6, 7)


@dataclass(frozen=True)
class Datapath:
    """The per-thread or the uniform unit. Uniform instructions mirror per-thread ones."""

    prefix: str

    @property
    def rd(self) -> Field:
        return register(16, self.prefix + "R")

    def source(self, low: int) -> Field:
        return predicate(low, self.prefix + "P")

    def result(self, low: int) -> Field:
        return result_predicate(low, self.prefix + "P")

    def optional(self, low: int) -> Field:
        return optional_result(low, self.prefix + "P")

    def alu(
        self,
        mnemonic: str,
        opcode: int,
        forms: Sequence[int],
        modifiers: Sequence[Choice] = (),
        fixed: Mapping[Bits, int] | None = None,
        second: str = "b",
        **operands: Field | Source,
    ) -> list[Form]:
        """An instruction in several operand forms.

        A few two-source instructions encode `b` as others do `c`; they say `second="c"`.
        """
        rows: list[Form] = []
        for form in forms:
            places = {"a": ("R", 24), **_OPERAND_FORMS[form]}
            if second == "c" and form != 1:
                places["b"] = places["c"]
            if self.prefix:
                if form not in (1, 2, 4):
                    continue
                places = {k: (kind.replace("R", "UR"), low) for k, (kind, low) in places.items()}
            reuse = {**_REUSE, "b": _REUSE[second]}
            if opcode & _VARIABLE_LATENCY:
                reuse = dict.fromkeys(reuse, NO_BITS)
            fields = {
                role: spec.placed(*places[role], reuse[role]) if isinstance(spec, Source) else spec
                for role, spec in operands.items()
            }
            code = form << 9 | opcode | (_UNIFORM_OPCODE if self.prefix else 0)
            bits = {**(fixed or {}), UNIFORM_OPERAND: int(form >= 6 or bool(self.prefix))}
            rows += row(self.prefix + mnemonic, code, modifiers, bits, self.source(12), **fields)
        return rows


THREAD, UNIFORM = Datapath(""), Datapath("U")
alu = THREAD.alu
