"""Gradients in three dimensions, as code before sm_90 has them.

The texture unit can take gradients from the differences within a quad of four lanes. So ptxas
wakes the whole quad, gives it one lane's place and the ends of that lane's gradients, and reads.
It does so once for each lane of the quad, and each lane keeps the result of its own turn.

Here a thread plays all four lanes by itself, and takes every turn to be its own.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import takewhile

from ...ir import F32, Block, Builder, Const, Type, Unsupported, Value
from ...ir.idioms.textures import read_texture
from ...ir.variables import Variables
from ..operands import Instruction, Name
from .machine import LIFTERS, SassMachine, lifts
from .textures import lookup_of, set_channels

_LANES = range(4)
_WITHIN_QUAD = 0x1C03  # as the last operand of a shuffle
# What may stand between the waking of a quad and its end, besides the shuffles and the read.
_PLAIN = ("FMNMX", "FMUL", "MUFU", "MOV", "IMAD", "SEL", "LOP3", "DEPBAR")


class _Lane(Variables):
    """What one lane of the quad has written, over the thread's own registers."""

    def __init__(self, m: SassMachine) -> None:
        super().__init__(m.function)
        self.own, self.values = m.variables, dict[Hashable, Value]()

    def write(self, block: Block, variable: Hashable, value: Value) -> None:
        self.values[variable] = value

    def read(self, block: Block, variable: Hashable, type: Type) -> Value:
        return self.values.get(variable) or self.own.read(block, variable, type)


class Quad:
    def __init__(self, m: SassMachine) -> None:
        self.m, self.lanes = m, [_Lane(m) for _ in _LANES]

    @contextmanager
    def _as_lane(self, number: int) -> Iterator[None]:
        self.m.variables = self.lanes[number]
        yield
        self.m.variables = self.lanes[number].own

    def _shuffle(self) -> None:
        m = self.m
        source, bounds = m.word("b"), m.word("c")
        is_fixed = isinstance(source, Const) and bounds == Const(source.type, _WITHIN_QUAD)
        if m.modifier("mode") != "IDX" or not is_fixed:
            raise Unsupported("this shuffle in a woken quad is not supported")
        assert isinstance(source, Const)
        with self._as_lane(source.bits % len(_LANES)):
            value = m.word("a")
        for number in _LANES:
            with self._as_lane(number):
                m.set("d", value)

    def _add(self, number: int) -> None:
        """Each lane has two letters, for `a` and `c`: plus, negated or zero."""
        m, b = self.m, self.m.b
        signs = m.operand("signs").text[2 * number : 2 * number + 2]
        terms = ((m.single(role), sign) for role, sign in zip("ac", signs, strict=True))
        kept = [b("fneg", each) if sign == "N" else each for each, sign in terms if sign != "Z"]
        m.set("d", b("fadd", *kept, round=m.rounding) if kept[1:] else kept[0])

    def _read(self) -> None:
        """Only the first lane's result is ever used."""
        m, b, lookups = self.m, self.m.b, []
        if m.modifier("level") or m.modifier("dc"):
            raise Unsupported("this read of a texture in a woken quad is not supported")
        for number in range(3):
            with self._as_lane(number):
                lookups.append(lookup_of(m))
        start, *ends = ([b.cast(each, F32) for each in it.place] for it in lookups)
        gradients = [
            [b.bits(b("fadd", far, b("fneg", near))) for near, far in zip(start, end, strict=True)]
            for end in ends
        ]
        texel = read_texture(b, lookups[0]._replace(detail=gradients))
        for number in _LANES:
            with self._as_lane(number):
                set_channels(m, texel)

    def lift(self) -> None:
        """The current instruction."""
        m, name = self.m, self.m.instruction.mnemonic
        if name == "BMOV":
            m.ignore("d", "b")
            m.quad = None
            for slot, value in self.lanes[0].values.items():
                m.variables.write(m.b.block, slot, value)
        elif name in ("SHFL", "TEX"):
            self._shuffle() if name == "SHFL" else self._read()
        else:
            for number in _LANES:
                with self._as_lane(number):
                    self._add(number) if name == "FSWZADD" else LIFTERS[name].lift(m, m.b)


@lifts("FSWZADD", knows="NDV")
def add_across_quad(m: SassMachine, b: Builder) -> None:
    raise Unsupported("FSWZADD is supported only where it prepares a texture's gradients")


def _names_active_lanes(instruction: Instruction, role: str) -> bool:
    operand = instruction.operands.get(role)
    return (
        instruction.mnemonic == "BMOV" and isinstance(operand, Name) and operand.text == "MACTIVE"
    )


def saves_or_wakes_quad(m: SassMachine) -> bool:
    """For a BMOV. If it wakes quads, what follows is lifted by a `Quad`."""
    it = m.instruction
    if _names_active_lanes(it, "b") and m.operand("d").file != "R":
        m.ignore("b")
        return True
    if not (_names_active_lanes(it, "d") and m.modifier("pquad")):
        return False
    following = m.upcoming()
    body = [*takewhile(lambda each: each.mnemonic != "BMOV", following)]
    whole = following[: len(body) + 1]
    is_known = all(each.mnemonic in ("SHFL", "FSWZADD", "TEX", *_PLAIN) for each in body)
    ends = whole != body and _names_active_lanes(whole[-1], "d")
    if not (is_known and ends and all(each.guard.is_true for each in (it, *whole))):
        raise Unsupported("waking a quad's lanes is supported only for a texture's gradients")
    m.ignore("d", "b")
    m.quad = Quad(m).lift
    return True
