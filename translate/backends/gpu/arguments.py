"""What a launch gives a kernel: its parameters, its module's data, and its place in the grid."""

from dataclasses import dataclass, field
from typing import Any

from ....ir import F32, F64, I32, I64, Block, Builder, Const, Op, Program, Type, Value
from ....ir.idioms.places import SHARED_UNIT
from ....ir.ops import MEMORY_ACCESSES, Ordering
from ...contract import WARP_SIZE, Dim3
from ...modules.binding import Binding
from ...passes.simplify import rewrite
from ..base import Job
from ..ptx.spaces import stack_size
from .helpers import Builtin
from .rounds import OF_ROUND, OF_TURN, Round, Start, Turn

_ALIGNMENT = 16
_MOST_SLICES = 96  # OpenCL promises room for 128 arguments
# The reserved words of shared memory, by their use.
SUM, _TICKET, ARRIVALS = range(1), range(1, 2), range(2, 26)
RESERVED = range(ARRIVALS.stop)
_CONSTANTS = {"cluster_dim": 1, "cluster_rank": 0, "clustered": 0}
_PLACES = {
    "thread_id": ("threadIdx", Builtin.LOCAL_ID),
    "block_id": ("blockIdx", Builtin.GROUP_ID),
    "block_dim": ("blockDim", Builtin.LOCAL_SIZE),
    "grid_dim": ("gridDim", Builtin.GROUPS),
}


@dataclass
class Argument:
    """`about` is its entry in the manifest. That of shared memory has no value."""

    name: str
    value: Value | None
    about: dict[str, Any] = field(default_factory=dict)


def _rounded(size: int, unit: int) -> int:
    return size + -size % unit


class Arguments:
    """It replaces the operations that ask for them. `prologue` computes what is not passed."""

    def __init__(self, job: Job, block: Dim3 | None) -> None:
        self._job, self._program, self.block = job, job.program, block
        self.binding = Binding(job.build, job.main)
        self.prologue = Builder(Block())
        self.names: dict[Value, str] = {}
        self.flat = False  # whether a work-group is one row
        self.start = Start.BY_ITSELF
        self.stack_size = stack_size(job.program)
        self._slices: dict[int, Argument] = {}
        self._others: dict[str, Argument] = {}
        self._made: dict[str, Value] = {}
        self._reserved = 0  # bytes of shared memory
        self._unpassed: set[int] = set()  # the slices that are to be read from memory
        self._finds_end = any(op.name == "dynamic_shared_size" for op in job.program.ops())

    def _extra(self, name: str, type: Type, **about: Any) -> Value:
        value = self._others.setdefault(name, Argument(name, Value(type), about)).value
        assert value
        return value

    def buffer(self, kind: str) -> Value:
        """The address of memory through which the kernel tells the launcher something."""
        return self._extra(kind, I64, kind=kind)

    def _dynamic_size(self) -> Value:
        return self._extra("dynamic_shared_size", I32, kind="dynamic_shared_size")

    def _own_shared_size(self) -> int:
        """Only code that asks for the dynamic size can find the system's part, which follows."""
        trailing = self._job.build.trailing_shared_size * self._finds_end
        return _rounded(self._program.shared_size, SHARED_UNIT) + trailing

    def reserved(self, b: Builder, words: range) -> Value:
        """The offset of words of shared memory that the kernel does not know."""
        self._reserved = max(self._reserved, I32.size * words.stop)
        dynamic = b("and", b("add", self._dynamic_size(), SHARED_UNIT - 1), -SHARED_UNIT)
        return b("add", dynamic, self._own_shared_size() + I32.size * words.start)

    def _parameters(self) -> Value:
        size = _rounded(self._job.info.parameter_size, _ALIGNMENT) + _ALIGNMENT
        return self._extra("parameters", I64, kind="parameters", size=size)

    def _cut_parameters(self, program: Program) -> None:
        """A parameter that is no scalar is passed in slices."""
        reads = {
            (op.attrs["offset"], op.results[0].type) for op in program.ops() if op.name == "param"
        }
        for number, (start, size) in enumerate(self._job.info.parameters):
            offset, whole = start, size in (1, 2, 4, 8) and not start % size
            while offset < start + size:
                fitting = (n for n in (4, 2, 1) if not offset % n and offset + n <= start + size)
                wide = (offset, I64) in reads and not offset % 8 and offset + 8 <= start + size
                length = size if whole else 8 if wide else next(fitting)
                name = f"arg{number}" + f"_{offset - start}" * (not whole)
                about = {"kind": "parameter", "parameter": number, "offset": offset - start}
                self._slices[offset] = Argument(name, Value(Type(f"i{8 * length}")), about)
                offset += length
        if len(reads) > _MOST_SLICES or len(self._job.info.parameters) > _MOST_SLICES:
            self._unpassed = {*self._slices}

    def _type_floats(self, program: Program) -> None:
        """For the reader: a slice that is used only as a float is declared as one."""
        uses: dict[int, set[Type | None]] = {}
        for op in program.ops():
            for source in filter(None, (each.made_by("param") for each in op.operands())):
                made = op.results[0].type if op.name == "bitcast" else None
                uses.setdefault(source.attrs["offset"], set()).add(made)
        for offset, argument in self._slices.items():
            for real in (F32, F64):
                if (
                    uses.get(offset) == {real}
                    and argument.value
                    and argument.value.type is real.integer
                ):
                    argument.value = Value(real)

    def _slice(self, start: int, passed: Value) -> Value:
        if start not in self._unpassed:
            return passed
        if (name := self._slices[start].name) not in self._made:
            b, type = self.prologue, passed.type.integer
            self._named(name, b.load("global", b("add", self._parameters(), start), [type])[0])
        return self._made[name]

    def _read(self, b: Builder, offset: int, type: Type) -> Value:
        result: Value = Const(type, 0)
        for start in range(offset - 7, offset + type.size):
            value = start in self._slices and self._slices[start].value
            if value and start + value.type.size > offset:
                bits, distance = b.bits(self._slice(start, value)), 8 * (start - offset)
                if (bits.type, distance) == (I64, -32):
                    bits, distance = b.high(bits), 0
                part = b.resize(b("lshr", bits, max(-distance, 0)), type)
                result = b("or", b("shl", part, max(distance, 0)), result)
        return result

    def _parameter(self, b: Builder, op: Op) -> list[Value] | None:
        if op.name == "param":
            return [self._read(b, op.attrs["offset"], op.results[0].type)]
        if op.name != "load" or op.attrs["space"] != "param":
            return None
        if isinstance(op.args[0], Const):
            return [self._read(b, op.args[0].bits, op.results[0].type)]
        offset = b("umin", op.args[0], _rounded(self._job.info.parameter_size, _ALIGNMENT))
        address = b("add", self._parameters(), b.resize(offset, I64))
        return b.load("global", address, [op.results[0].type], op.args[1])

    def _section(self, b: Builder, symbol: str) -> Value:
        section, offset = self.binding.symbol(symbol)
        known = [each for each in self._others.values() if each.about["kind"] == "section"]
        same = (each.name for each in known if each.about["section"] == section)
        name = next(same, f"section{len(known)}")
        return b("add", self._extra(name, I64, kind="section", section=section), offset)

    def _named(self, name: str, value: Value) -> Value:
        if value.op:
            self.names.setdefault(value, name)
        return self._made.setdefault(name, value)

    def _place(self, kind: str, axis: int) -> Value:
        b, (prefix, builtin) = self.prologue, _PLACES[kind]
        if (name := f"{prefix}_{'xyz'[axis]}") in self._made:
            return self._made[name]
        if kind == "block_dim" and self.block:
            return Const(I32, self.block[axis])
        if kind == "block_dim" and self.flat:
            return self._extra(name, I32, kind="block_dim", axis=axis)
        if kind == "block_id" and self.start is Start.BY_TICKET:
            return self._coordinate(name, self._draw(self.buffer("ticket")), "grid_dim", axis)
        if kind == "block_id" and self.start is Start.IN_ROUNDS:
            return self._named(name, self.of_turn(Turn.BLOCK + I32.size * axis, I32))
        if kind == "grid_dim" and self.start is Start.IN_ROUNDS:
            return self._named(name, self._of_round(Round.GRID + I32.size * axis, I32))
        if kind != "thread_id" or not self.flat:
            return self._named(name, builtin(b, axis))
        return self._coordinate(name, self._thread(), "block_dim", axis)

    def _coordinate(self, name: str, number: Value, extents: str, axis: int) -> Value:
        b, known = self.prologue, extents == "block_dim" and self.block
        for inner in range(axis):
            number = b("udiv", number, self._place(extents, inner))
        is_last = axis == 2 or (known and max(known[axis + 1 :]) == 1)
        return self._named(
            name, number if is_last else b("urem", number, self._place(extents, axis))
        )

    def _draw(self, counter: Value) -> Value:
        if "drawn" not in self._made:
            b, one = self.prologue, Const(I32, 1)
            x, y, z = (Builtin.LOCAL_ID(b, axis) for axis in range(3))
            leads, word = b.compare("eq", b("or", b("or", x, y), z), 0), self.reserved(b, _TICKET)
            drawn = b.atomic("add", "global", counter, [one], leads, Ordering("relaxed", "device"))
            b.store("shared", word, [drawn], leads)
            Builtin.BARRIER.do(b)
            self._named("drawn", b.load("shared", word, [I32])[0])
        return self._made["drawn"]

    def _round(self) -> Value:
        return self._extra("this_round", I64, kind="round", thread_size=0)

    def note_frames(self, thread_size: int) -> None:
        self._round()
        self._others["this_round"].about["thread_size"] = thread_size

    def _of_round(self, offset: int, type: Type) -> Value:
        return self.prologue.load("global", self.prologue("add", self._round(), offset), [type])[0]

    def turn(self) -> Value:
        """The address of this work-group's part of the round."""
        if "turn" not in self._made:
            b = self.prologue
            offset = b("add", b("mul", self._draw(self._round()), Turn.SIZE), Round.TURNS)
            self._named("turn", b("add", self._round(), b.resize(offset, I64)))
        return self._made["turn"]

    def of_turn(self, offset: int, type: Type) -> Value:
        return self.prologue.load("global", self.prologue("add", self.turn(), offset), [type])[0]

    def _thread(self) -> Value:
        return self._made.get("thread") or self._named("thread", Builtin.LOCAL_ID(self.prologue, 0))

    def _launch_value(self, b: Builder, op: Op) -> list[Value] | None:
        if op.name in _PLACES:
            return [self._place(op.name, op.attrs["axis"])]
        if op.name in OF_ROUND:
            return [self._of_round(OF_ROUND[op.name], op.results[0].type)]
        if op.name in OF_TURN:
            return [self.of_turn(OF_TURN[op.name], op.results[0].type)]
        if op.name in _CONSTANTS:
            return [Const(op.results[0].type, _CONSTANTS[op.name])]
        if op.name in MEMORY_ACCESSES and op.attrs["space"] == "const":
            op.attrs["space"] = "global"
        match op.name:
            case "lane_id":
                return [self._named("lane", self.prologue("and", self._thread(), WARP_SIZE - 1))]
            case "local_size":
                return [Const(I32, stack_size(self._program))]
            case "dynamic_shared_size":
                return [self._dynamic_size()]
            case "window":
                return [self._parameters()]
            case "symbol":
                return [self._section(b, op.attrs["name"])]
        return self._parameter(b, op)

    def supply(self, flat: bool) -> None:
        """It leaves the control flow as it is."""
        program, self.flat = self._program, flat
        self._cut_parameters(program)
        self._type_floats(program)
        rewrite(program.kernel, self._launch_value)

    def listed(self, used: set[Value], uses_shared: bool) -> list[Argument]:
        """Every scalar parameter, and whatever else is used."""
        passed = (each for start, each in self._slices.items() if start not in self._unpassed)
        found = [
            each
            for each in (*passed, *self._others.values())
            if each.value in used or each.name == f"arg{each.about.get('parameter')}"
        ]
        size = self._own_shared_size() + _rounded(self._reserved, _ALIGNMENT)
        about = {"kind": "shared", "size": max(size, _ALIGNMENT), "unit": SHARED_UNIT}
        return found + [Argument("shared", None, about)] * uses_shared
