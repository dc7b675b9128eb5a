"""Values in generated code: as scalars where their shape allows, else as vectors or lane masks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from ....ir import I1, I32, I64, KIND, Kind, Op, Type, Value
from ....ir.ops import OFFSET_SPACES
from ...analysis.advances import Advances
from ...analysis.shapes import Shape, regroup
from ...analysis.uniformity import Uniformity
from ...contract import FRAME_ALIGNMENT, PADDING, WARP_SIZE
from .offsets import LAUNCH_FIELDS
from .writer import Writer, literal, scalar_type, vector_literal

SCRATCH_SIZE = 4 * PADDING
_OPS_PER_ACCESS = 8


def stored_as(type: Type) -> Type:
    return I32 if type is I1 else type


@dataclass
class Forms:
    """The forms in which a value is at hand in the current block."""

    # Each group's first lane; then, for a shape with an index, each group's first index.
    scalars: list[str] | None = None
    vector: str | None = None
    bits: str | None = None
    # Memory that holds the vector. There a condition is a word of zeros or of ones.
    place: str | None = None


@dataclass
class Slot:
    """Memory that carries a value between blocks: an LLVM type and a place for each part."""

    parts: list[tuple[str, str | int]]


class Lanes:
    """Finds, converts and stores values. `mask` is the i32 mask of the lanes now running."""

    def __init__(self, w: Writer, facts: Uniformity, kept_across_waits: set[Value]) -> None:
        self.w = w
        self.facts = facts
        self.shape = facts.shape
        self.width = facts.geometry.width
        self.full = literal(I32, (1 << self.width) - 1)
        self.mask = self.full
        self.frame_size = 0
        # The number of the warp's first thread, its frame, and each space that offsets lead into.
        self.thread, self.frame = "%thread", ""
        self.spaces = {space: f"%{space}" for space in OFFSET_SPACES}
        # Whether the current block is worth more code, and so more time to compile.
        self.is_hot = False
        self.advances = Advances(facts.flow)
        self.at_hand: dict[Value, Forms] = {}
        self._in_frame = kept_across_waits
        self._slots: dict[Value, Slot] = {}
        self._buffers: dict[int, str] = {}
        self._record: str | int | None = None

    @cached_property
    def computes_much(self) -> bool:
        ops = [op for block in self.facts.flow.blocks for op in block.ops]
        floats = (v for op in ops if op.name != "bitcast" for v in op.results if v.type.is_float)
        accesses = sum(op.attrs.get("space") == "global" for op in ops)
        return sum(not self.shape(each) for each in floats) >= _OPS_PER_ACCESS * accesses

    def vector_type(self, type: Type, count: int | None = None) -> str:
        return f"<{count or self.width} x {scalar_type(type)}>"

    @cached_property
    def scratch(self) -> str:
        """Room to exchange data with the core, and a harmless target for idle accesses."""
        return self.w.variable(f"[{SCRATCH_SIZE} x i8]", FRAME_ALIGNMENT)

    def buffer(self, size: int) -> str:
        """Like `scratch`, with at least this size."""
        size = 1 << (size - 1).bit_length()
        if size > SCRATCH_SIZE and size not in self._buffers:
            self._buffers[size] = self.w.variable(f"[{size} x i8]", FRAME_ALIGNMENT)
        return self._buffers.get(size) or self.scratch

    @cached_property
    def addresses(self) -> str:
        return self.w.variable(f"[{WARP_SIZE} x i64]", FRAME_ALIGNMENT)

    # Masks

    def expand(self, mask: str) -> str:
        if self.w.module.has_masks and self.width == WARP_SIZE:
            return self.w(f"bitcast i32 {mask} to {self.vector_type(I1)}")
        shifts = vector_literal(I32, (31 - lane for lane in range(self.width)))
        words = self.vector_type(I32)
        moved = self.w(f"shl {words} {self.splat(I32, mask)}, {shifts}")
        return self.w(f"icmp slt {words} {moved}, zeroinitializer")

    def compress(self, vector: str) -> str:
        bits = self.w(f"bitcast {self.vector_type(I1)} {vector} to i{self.width}")
        return bits if self.width == 32 else self.w(f"zext i{self.width} {bits} to i32")

    def both(self, first: str, second: str) -> str:
        if self.full in (first, second):
            return second if first == self.full else first
        return self.w(f"and i32 {first}, {second}")

    def any(self, mask: str) -> str:
        return self.w(f"icmp ne i32 {mask}, 0")

    def group_mask(self, shape: Shape, first: int) -> str:
        return literal(I32, (1 << shape.group_size) - 1 << first)

    def where(self, condition: Value) -> str:
        """The running lanes in which the condition holds."""
        return self.both(self.mask, self.bits(condition))

    # Conversions

    def splat(self, type: Type, scalar: str, count: int | None = None) -> str:
        one = self.w(
            f"insertelement <1 x {scalar_type(type)}> poison, {scalar_type(type)} {scalar}, i32 0"
        )
        return self.w(
            f"shufflevector <1 x {scalar_type(type)}> {one}, <1 x {scalar_type(type)}> poison, "
            f"<{count or self.width} x i32> zeroinitializer"
        )

    def concatenate(self, type: Type, pieces: list[str], count: int) -> str:
        """One vector from a power of two of vectors that have `count` elements each."""
        while len(pieces) > 1:
            kind, pairs = self.vector_type(type, count), zip(pieces[::2], pieces[1::2], strict=True)
            count *= 2
            pieces = [self.w.shuffle(kind, x, y, range(count)) for x, y in pairs]
        return pieces[0]

    def spread(self, type: Type, scalars: list[str]) -> str:
        """A vector in which each group's lanes hold that group's scalar."""
        size = self.width // len(scalars)
        return self.concatenate(type, [self.splat(type, each, size) for each in scalars], size)

    def _correction(self, shape: Shape, index: str, wide: str, narrow: str, deltas: str) -> str:
        """What to add where `index + deltas` wraps. The types are scalar or vector alike."""
        assert shape.index
        w, extend = self.w, "sext" if shape.index.signed else "zext"
        wrapped = w(f"{extend} {narrow} {w(f'add {narrow} {index}, {deltas}')} to {wide}")
        straight = w(f"{extend} {narrow} {index} to {wide}")
        straight = w(f"add {wide} {straight}, {w(f'sext {narrow} {deltas} to {wide}')}")
        scale = literal(I64, shape.index.scale)
        scale = scale if wide == "i64" else f"splat (i64 {scale})"
        return w(f"mul {wide} {w(f'sub {wide} {wrapped}, {straight}')}, {scale}")

    def scalar(self, value: Value, lane: int = 0) -> str:
        """One lane of a value that has a shape."""
        shape = self.shape(value)
        assert shape
        if shape.is_constant:
            return literal(value.type, shape.lanes[lane])
        scalars, group = self._forms(value).scalars, lane // shape.group_size
        assert scalars
        result = scalars[group]
        if delta := shape.deltas[lane]:
            result = self.w(f"add {value.type} {result}, {delta}")
        if shape.index and (delta := shape.index.deltas[lane]):
            fix = self._correction(shape, scalars[shape.groups + group], "i64", "i32", str(delta))
            result = self.w(f"add i64 {result}, {fix}")
        return result

    def extract(self, value: Value, lane: str) -> str:
        """One lane of any value, chosen at run time."""
        if self.facts.is_uniform(value):
            return self.scalar(value)
        lane = self.w(f"and i32 {lane}, {self.width - 1}")
        return self.w(
            f"extractelement {self.vector_type(value.type)} {self.vector(value)}, i32 {lane}"
        )

    def first(self, value: Value, mask: str | None = None) -> str:
        """The value in the lowest lane of the mask, or of those running."""
        lowest = self.w.intrinsic("cttz", "i32", ("i32", mask or self.mask), ("i1", "false"))
        return self.extract(value, lowest)

    def has_index(self, value: Value, groups: int) -> bool:
        shape = self.shape(value)
        return bool(shape and regroup(shape, groups).index)

    def index(self, value: Value, lane: int) -> str:
        """One lane of the index that a value's shape speaks of."""
        shape, scalars = self.shape(value), self._forms(value).scalars
        assert shape and shape.index and scalars
        first, delta = scalars[shape.groups + lane // shape.group_size], shape.index.deltas[lane]
        return self.w(f"add i32 {first}, {delta}") if delta else first

    def vector(self, value: Value) -> str:
        shape = self.shape(value)
        if shape and shape.is_constant:
            return vector_literal(value.type, shape.lanes)
        forms, kind = self._forms(value), self.vector_type(value.type)
        if forms.vector:
            return forms.vector
        if forms.place and not forms.scalars:
            forms.vector = self.load_lanes(value.type, forms.place)
            return forms.vector
        if shape is None or forms.scalars is None:
            assert forms.bits
            forms.vector = self.expand(forms.bits)
            return forms.vector
        result = self.spread(value.type, forms.scalars[: shape.groups])
        if any(shape.deltas):
            result = self.w(f"add {kind} {result}, {vector_literal(value.type, shape.deltas)}")
        if shape.index:
            index = self.spread(I32, forms.scalars[shape.groups :])
            deltas = vector_literal(I32, shape.index.deltas)
            fix = self._correction(shape, index, kind, self.vector_type(I32), deltas)
            result = self.w(f"add {kind} {result}, {fix}")
        forms.vector = result
        return result

    def bits(self, value: Value) -> str:
        """A condition as a mask, over all lanes whether they run or not."""
        shape = self.shape(value)
        if shape and shape.is_constant:
            return literal(I32, sum(bit << lane for lane, bit in enumerate(shape.lanes)))
        forms = self._forms(value)
        if forms.bits is None and shape:
            forms.bits = "0"
            for first in shape.firsts:
                holds, lanes = self.scalar(value, first), self.group_mask(shape, first)
                part = self.w(f"select i1 {holds}, i32 {lanes}, i32 0")
                forms.bits = self.w(f"or i32 {forms.bits}, {part}")
        forms.bits = forms.bits or self.compress(self.vector(value))
        return forms.bits

    def new_place(self, type: Type) -> str:
        return self.w.variable(self.vector_type(stored_as(type)), FRAME_ALIGNMENT)

    def load_lanes(self, type: Type, place: str, count: int | None = None) -> str:
        kind = self.vector_type(stored_as(type), count)
        loaded = self.w.load(kind, place, 1)
        return self.w(f"icmp slt {kind} {loaded}, zeroinitializer") if type is I1 else loaded

    def store_lanes(self, type: Type, vector: str, place: str, count: int | None = None) -> None:
        kind = self.vector_type(stored_as(type), count)
        if type is I1:
            vector = self.w(f"sext {self.vector_type(I1, count)} {vector} to {kind}")
        self.w.store(kind, vector, place, 1)

    def place(self, value: Value) -> str:
        shape = self.shape(value)
        forms = Forms() if shape and shape.is_constant else self._forms(value)
        if forms.place is None:
            vector, forms.place = self.vector(value), self.new_place(value.type)
            self.store_lanes(value.type, vector, forms.place)
        return forms.place

    def is_vector(self, value: Value) -> bool:
        """Whether the value is at hand as a vector already."""
        forms = None if self.shape(value) else self._forms(value)
        return bool(forms and (forms.vector or (forms.place and not forms.bits)))

    def fetch(self, values: Sequence[Value]) -> None:
        """Have them at hand, as must be done before any code that only some runs reach."""
        for value in values:
            if not ((shape := self.shape(value)) and shape.is_constant):
                self._forms(value)

    @contextmanager
    def only_if(self, condition: str, values: Sequence[Value], hint: str = "") -> Iterator[None]:
        """Code that uses these values. What is made of them in there is not at hand afterwards."""
        at_hand = self.at_hand
        with self.w.only_if(condition, hint):
            self.at_hand = {each: replace(at_hand[each]) for each in values if each in at_hand}
            yield
        self.at_hand = at_hand

    def _forms(self, value: Value) -> Forms:
        if value not in self.at_hand:
            if value.op and KIND[value.op.name] is Kind.LAUNCH:
                self.at_hand[value] = self._launch_value(value.op)
            else:
                self.at_hand[value] = self.read(self._slot(value), value)
        return self.at_hand[value]

    def _constants(self, type: Type, values: Sequence[int], index: str) -> str:
        """A pointer to one of them."""
        items = ", ".join(f"{type} {literal(type, each)}" for each in values)
        table = self.w.module.table(f"[{len(values)} x {type}] [{items}]")
        return self.w(f"getelementptr {type}, ptr {table}, i32 {index}")

    def _for_this_vector(self, type: Type, values: Sequence[int]) -> str:
        """It has one for each of the block's vectors."""
        w, index = self.w, self.w(f"udiv i32 {self.thread}, {self.width}")
        steps = {after - before & type.mask for before, after in pairwise(values)}
        if len(steps) > 1 or type.bits < I32.bits:
            return w.load(type.text, self._constants(type, values, index), 1)
        index = index if type is I32 else w(f"zext i32 {index} to i64")
        product = w(f"mul {type} {index}, {literal(type, sum(steps))}")
        return w(f"add {type} {product}, {literal(type, values[0])}")

    def _table(self, value: Value, values: Sequence[int]) -> Forms:
        type, width = value.type, self.width
        if shape := self.shape(value):
            return Forms([self._for_this_vector(type, values[at::width]) for at in shape.firsts])
        if type is not I1:
            return Forms(place=self._constants(type, values, self.thread))
        rows = (values[at : at + width] for at in range(0, len(values), width))
        masks = [sum(bit << lane for lane, bit in enumerate(row)) for row in rows]
        place = self._constants(I32, [-bit & I32.mask for bit in values], self.thread)
        return Forms(bits=self._for_this_vector(I32, masks), place=place)

    def _launch_value(self, op: Op) -> Forms:
        w, result = self.w, op.results[0]
        if op.name == "table":
            return self._table(result, op.attrs["values"])
        if op.name in ("thread_id", "lane_id"):
            divisor, modulus = self.facts.geometry.coordinate(op)
            if shape := self.shape(result):
                numbers = [w(f"add i32 {self.thread}, {first}") for first in shape.firsts]
                numbers = [w(f"udiv i32 {number}, {divisor}") for number in numbers]
                return Forms([w(f"urem i32 {n}, {modulus}") if modulus else n for n in numbers])
            kind, steps = self.vector_type(I32), vector_literal(I32, range(self.width))
            number = w(f"add {kind} {self.splat(I32, self.thread)}, {steps}")
            number = w(f"udiv {kind} {number}, splat (i32 {divisor})")
            return Forms(
                vector=w(f"urem {kind} {number}, splat (i32 {modulus})") if modulus else number
            )
        if op.name == "window":
            return Forms([w(f"ptrtoint ptr {self.spaces[op.attrs['space']]} to i64")])
        if op.name == "param":
            place = w.offset("%param", op.attrs["offset"])
        elif op.name == "symbol":
            table = w.load("ptr", w.offset("%launch", LAUNCH_FIELDS["symbols"]))
            place = w.offset(table, 8 * w.module.symbol(op.attrs["name"]))
        else:
            place = w.offset("%launch", LAUNCH_FIELDS[op.name] + 4 * op.attrs.get("axis", 0))
        alignment = math.gcd(op.attrs.get("offset", 0), result.type.size)
        return Forms(
            [w(f"load {result.type}, ptr {place}, align {alignment}, !invariant.load !{{}}")]
        )

    # Definitions and storage

    def define(self, value: Value, forms: Forms) -> None:
        """Record a result in whatever form it was made, and store it if other blocks need it."""
        shape = self.shape(value)
        if shape and shape.is_constant:
            return
        if shape is None and forms.scalars:
            forms = Forms(vector=self.spread(value.type, forms.scalars))
        elif shape and not forms.scalars:
            vector, kind = (
                forms.vector or self.expand(forms.bits or ""),
                self.vector_type(value.type),
            )
            forms.scalars = [
                self.w(f"extractelement {kind} {vector}, i32 {at}") for at in shape.firsts
            ]
        self.at_hand[value] = forms
        if value in self.facts.liveness.users:
            lanes = self.mask if value in self.facts.private else None
            self.write(self._slot(value), value, value, lanes)

    def new_slot(self, value: Value, in_frame: bool = False) -> Slot:
        shape = self.shape(value)
        if shape is None:
            size = 4 if value.type is I1 else self.width * value.type.size
            kinds = ["i32" if value.type is I1 else self.vector_type(value.type)]
        else:
            size, count = 8, 0 if shape.is_constant else shape.groups
            kinds = [scalar_type(value.type)] * count + ["i32"] * (count if shape.index else 0)
        if not in_frame:
            return Slot([(kind, self.w.variable(kind)) for kind in kinds])
        start = self.frame_size + -self.frame_size % min(size, FRAME_ALIGNMENT)
        self.frame_size = start + size * len(kinds)
        return Slot([(kind, start + size * index) for index, kind in enumerate(kinds)])

    def record(self, size: int, in_frame: bool) -> str:
        """The one piece of memory that tiles have."""
        if self._record is None:
            self._record = self.frame_size + -self.frame_size % FRAME_ALIGNMENT
            if in_frame:
                self.frame_size = self._record + size
            else:
                self._record = self.w.variable(f"[{size} x i8]", FRAME_ALIGNMENT)
        return self._pointers(Slot([("i8", self._record)]))[0][1]

    def _slot(self, value: Value) -> Slot:
        if value not in self._slots:
            self._slots[value] = self.new_slot(value, value in self._in_frame)
        return self._slots[value]

    def _pointers(self, slot: Slot) -> list[tuple[str, str]]:
        return [
            (kind, self.w.offset(self.frame, place) if isinstance(place, int) else place)
            for kind, place in slot.parts
        ]

    def read(self, slot: Slot, value: Value) -> Forms:
        parts = [self.w.load(kind, pointer, 1) for kind, pointer in self._pointers(slot)]
        if self.shape(value):
            return Forms(parts)
        return Forms(bits=parts[0]) if value.type is I1 else Forms(vector=parts[0])

    def forget(self, slot: Slot) -> None:
        """Tell LLVM that a slot's content is dead, so that it is not carried around loops."""
        for kind, pointer in self._pointers(slot):
            self.w.store(kind, "undef", pointer, 1)

    def write(self, slot: Slot, owner: Value, value: Value, lanes: str | None) -> None:
        """Store `value` in the slot of `owner`. With `lanes`, the other lanes keep theirs."""
        w, shape, pointers = self.w, self.shape(owner), self._pointers(slot)
        if shape:
            parts = [] if shape.is_constant else [self.scalar(value, at) for at in shape.firsts]
            if shape.index and self.has_index(value, shape.groups):
                parts += [self.index(value, at) for at in shape.firsts]
            elif shape.index:
                parts += [literal(I32, (not shape.index.signed) << 31)] * shape.groups
        else:
            parts = [self.bits(value) if value.type is I1 else self.vector(value)]
        if shape is None and lanes:
            (kind, pointer), new = pointers[0], parts[0]
            old = w.load(kind, pointer, 1)
            if value.type is I1:
                kept = w(f"and i32 {old}, {w(f'xor i32 {lanes}, -1')}")
                parts = [w(f"or i32 {kept}, {self.both(new, lanes)}")]
            else:
                chosen = f"{self.vector_type(I1)} {self.expand(lanes)}"
                parts = [w(f"select {chosen}, {kind} {new}, {kind} {old}")]
        for (kind, pointer), part in zip(pointers, parts, strict=True):
            w.store(kind, part, pointer, 1)
