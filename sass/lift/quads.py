"""Gradients in three dimensions, as code before sm_90 has them.

The texture unit can take gradients from the differences within a quad of four lanes. So ptxas
wakes the whole quad, gives it one lane's place and the ends of that lane's gradients, and reads.
It does so once for each lane of the quad, and each lane keeps the result of its own turn.

Here a thread plays all four lanes by itself, and takes every turn to be its own.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import takewhile

from ...ir import F32, TRUE, Block, Builder, Const, Type, Unsupported, Value
from ...ir.idioms.textures import read_texture
from ...ir.variables import Variables
from ..operands import Instruction, Name
from .machine import LIFTERS, SassMachine, lifts
from .textures import lookup_of, set_channels

_LANES = range(4)
_WITHIN_QUAD = 0x1C03  # as the last operand of a shuffle
_ACROSS_QUAD = ("SHFL", "FSWZADD", "TEX")


class _Lane(Variables):
    """The registers of one lane that differ within the quad, over the thread's own."""

    def __init__(self, m: SassMachine) -> None:
        super().__init__(m.function)
        self.own, self.values = m.variables, dict[Hashable, Value]()
        self.written, self.has_read_its_own = list[Hashable](), False

    def write(self, block: Block, variable: Hashable, value: Value) -> None:
        self.values[variable] = value
        self.written.append(variable)

    def read(self, block: Block, variable: Hashable, type: Type) -> Value:
        self.has_read_its_own |= variable in self.values
        return self.values.get(variable) or self.own.read(block, variable, type)

    def side_block(self, b: Builder) -> Block:
        raise Unsupported("this instruction in a woken quad is not supported")


class Quad:
    def __init__(self, m: SassMachine) -> None:
        self.m, self.lanes = m, [_Lane(m) for _ in _LANES]

    @contextmanager
    def _as_lane(self, number: int) -> Iterator[None]:
        m, lane = self.m, self.lanes[number]
        m.variables, lane.written, lane.has_read_its_own = lane, [], False
        m.guard = TRUE
        m.guard = m.holds(m.instruction.guard)
        yield
        m.variables = lane.own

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
        """Each lane has two letters, for `a` and `c`: plus, negated or zero.

        Unoptimised code adds RZ as a way to move any word, so that keeps the bits of a NaN.
        """
        m, b = self.m, self.m.b
        signs = m.operand("signs").text[2 * number : 2 * number + 2]
        signs = "PZ" if signs == "PP" and m.operand("c").is_zero else signs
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

    def _share(self, slots: list[Hashable]) -> None:
        """Make the first lane's values the thread's own."""
        for slot in dict.fromkeys(slots):
            self.m.variables.write(self.m.b.block, slot, self.lanes[0].values[slot])
            for lane in self.lanes:
                lane.values.pop(slot, None)

    def _other(self) -> None:
        """Once, if its sources are the same in all the lanes."""
        m, first = self.m, self.lanes[0]
        for number in _LANES:
            with self._as_lane(number):
                LIFTERS[m.instruction.mnemonic].lift(m, m.b)
            if not first.has_read_its_own:
                return self._share(first.written)
            if m.instruction.mnemonic == "STL":
                raise Unsupported("a store of a woken lane's value is not supported")

    def lift(self) -> None:
        """The current instruction."""
        match self.m.instruction.mnemonic:
            case "BMOV":
                self.m.ignore("d", "b")
                self.m.quad = None
                self._share([*self.lanes[0].values])
            case "SHFL":
                self._shuffle()
            case "TEX":
                self._read()
            case "FSWZADD":
                for number in _LANES:
                    with self._as_lane(number):
                        self._add(number)
            case _:
                self._other()


@lifts("FSWZADD", knows="NDV")
def add_across_quad(m: SassMachine, b: Builder) -> None:
    raise Unsupported("FSWZADD is supported only where it prepares a texture's gradients")


def _names_active_lanes(instruction: Instruction, role: str) -> bool:
    operand = instruction.operands.get(role)
    return (
        instruction.mnemonic == "BMOV" and isinstance(operand, Name) and operand.text == "MACTIVE"
    )


def _may_be_in_quad(it: Instruction) -> bool:
    """Any other instruction must concern just the thread's registers and stack."""
    if it.mnemonic in _ACROSS_QUAD:
        return it.guard.is_true
    is_private = "address" not in it.operands or it.mnemonic in ("LDL", "STL")
    is_collective = it.mnemonic in ("R2UR", "NOP")
    return is_private and not is_collective and not getattr(LIFTERS.get(it.mnemonic), "branches", 1)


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
    end = following[len(body) :][:1]
    is_closed = any(_names_active_lanes(each, "d") and each.guard.is_true for each in end)
    if not (is_closed and it.guard.is_true and all(map(_may_be_in_quad, body))):
        raise Unsupported("waking a quad's lanes is supported only for a texture's gradients")
    m.ignore("d", "b")
    m.quad = Quad(m).lift
    return True
