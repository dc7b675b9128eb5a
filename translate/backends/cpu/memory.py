"""Loads and stores. The address's shape picks one of three ways:

- equal addresses: one scalar access for each group of lanes;
- a known pattern: one vector access for each group if the pattern is compact and every lane
  takes part, or else the core walks the pattern and copies to or from a buffer;
- anything else: one vector access if the lanes turn out to lie in a row, or else a gather or a
  scatter by the core.

A CPU with mask registers also does rows in which some lanes sit out, and gathers of words.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import product

from ....ir import I1, I32, I64, TRUE, Const, Op, Value
from ....ir.ops import OFFSET_SPACES, is_strong
from ... import contract
from ...analysis.shapes import Shape, flat_shape, groupings
from ...contract import WARP_SIZE
from .lanes import Forms, Lanes
from .patterns import Pattern, any_of, find_pattern, run_length, spread_pattern, wrap_tests
from .quads import QUAD, to_columns, to_quads
from .strides import SMALL_OFFSET, Indexed, lane_pointers, probe, split_address, split_offset
from .writer import RARELY, constant_of

# An access may have this attribute: it starts so far from its address.
DISTANCE = "distance"
_FARTHEST = 1 << 16  # for a prefetch
_CACHE_LINE, _READ_INTO_LEVEL_2 = 64, [("i32", "0"), ("i32", "2"), ("i32", "1")]


class Access:
    def __init__(self, lanes: Lanes, op: Op) -> None:
        self.lanes, self.w, self.op = lanes, lanes.w, op
        self.address, self.guard, *self.data = op.args
        self.space: str = op.attrs["space"]
        self.volatile = is_strong(op) and op.name in ("load", "store")
        values = self.data if op.name == "store" else op.results
        self.type, self.count = values[0].type, len(values)
        self.size = self.type.size * self.count
        self.shape = lanes.shape(self.address)
        lanes.fetch(op.args)
        self.mask = lanes.where(self.guard)
        # Only one host thread uses these spaces, and they are padded.
        self.is_private = self.space in OFFSET_SPACES
        self.has_masks = self.w.module.has_masks and lanes.width > 1 and not self.volatile

    def way(self) -> str:
        """How it is done, for people to read."""
        if self.op.name not in ("load", "store"):
            return "lane by lane"
        if self.flat_shape():
            return "one address"
        if self.shape is None:
            return "lane by lane unless they turn out to lie in a row"
        if find_pattern(self.shape, self.size, self.op.name == "store").compact:
            return "as vectors"
        return f"lane by lane, as they lie {max(map(abs, self.shape.deltas)):,} bytes apart"

    @property
    def has_quads(self) -> bool:
        is_quad = (self.type, self.count) == (I32, 4) and not self.volatile
        return is_quad and self.lanes.width == WARP_SIZE

    def quad_pointers(self, pieces: list[str], pattern: Pattern) -> list[str]:
        places = (divmod(at, pattern.piece_size) for at in pattern.places)
        return [self.w.offset(pieces[group], at) for group, at in places]

    def is_masked(self, pattern: Pattern) -> bool:
        """Whether one access for each group leaves out the lanes that are not running."""
        in_order = pattern.is_in_order(self.size)
        return self.has_masks and self.count == 1 and in_order and self.mask != self.lanes.full

    def flags(self, group: int, groups: int) -> tuple[str, str]:
        size, lanes = self.lanes.width // groups, self.lanes
        picks = range(group * size, (group + 1) * size)
        flags = self.w.shuffle(lanes.vector_type(I1), lanes.expand(self.mask), "poison", picks)
        return lanes.vector_type(I1, size), flags

    @cached_property
    def indexed(self) -> Indexed:
        if self.is_private:
            found = split_offset(self.lanes, self.space, self.address)
        else:
            found = split_address(self.lanes, self.address)
        return found._replace(base=self.w.offset(found.base, self.op.attrs.get(DISTANCE, 0)))

    def rows(self) -> Pattern:
        """Lanes side by side, in as many groups as the address seems to have."""
        width, groups = self.lanes.width, self.lanes.facts.likely_groups.get(self.address, 1)
        return spread_pattern(flat_shape(I64, width, groups), self.size)

    def guess(self, rows: Pattern) -> tuple[str, list[str]] | None:
        """Whether the access is not one of `rows`, and else their pointers."""
        found = probe(self.lanes, self.indexed, self.size, rows.shape.groups, self.mask)
        if found and self.mask != self.lanes.full and not self.is_masked(rows):
            partial = self.w(f"icmp ne i32 {self.mask}, {self.lanes.full}")
            return self.w(f"or i1 {found[0]}, {partial}"), found[1]
        return found

    def pointer(self, lane: int, distance: int = 0) -> str:
        lanes, w, address = self.lanes, self.w, self.address
        distance += self.op.attrs.get(DISTANCE, 0)
        if not self.is_private:
            return w.offset(w(f"inttoptr i64 {lanes.scalar(address, lane)} to ptr"), distance)
        # Keeping a small constant out of the 32-bit sum lets it become a displacement.
        if (op := address.made_by("add")) and isinstance(op.args[1], Const):
            step = I32.signed(op.args[1].bits)
            if abs(step) < SMALL_OFFSET and op.args[0] in lanes.at_hand and lanes.shape(op.args[0]):
                address, distance = op.args[0], distance + step
        offset = w(f"sext i32 {lanes.scalar(address, lane)} to i64")
        return w.offset(w.offset(lanes.spaces[self.space], offset), distance)

    def lanes_of(self, shape: Shape, first: int) -> str:
        return self.lanes.both(self.mask, self.lanes.group_mask(shape, first))

    def or_scratch(self, pointer: str, shape: Shape, first: int) -> str:
        """The pointer, or a harmless one if no lane of its group takes part."""
        if self.mask == self.lanes.full or (self.guard == TRUE and shape.groups == 1):
            return pointer
        wanted = self.lanes.any(self.lanes_of(shape, first))
        return self.w(f"select i1 {wanted}, ptr {pointer}, ptr {self.lanes.scratch}")

    def spill_addresses(self) -> str:
        lanes = self.lanes
        self.w.store(f"<{lanes.width} x ptr>", lane_pointers(lanes, self.indexed), lanes.addresses)
        return lanes.addresses

    def flat_shape(self) -> Shape | None:
        return (
            next((s for (s,) in groupings(self.shape) if s.is_flat), None) if self.shape else None
        )

    def is_irregular(self, pattern: Pattern) -> str | None:
        """Whether some lane sits out or an index wraps; None if neither can happen."""
        lanes, partial = self.lanes, self.mask != self.lanes.full and not self.is_masked(pattern)
        tests = [self.w(f"icmp ne i32 {self.mask}, {lanes.full}")] if partial else []
        return any_of(lanes, [*tests, *wrap_tests(lanes, self.address, pattern.shape)])

    def walk(self, name: str, pattern: Pattern) -> None:
        """Have the core copy each running lane's data between memory and the scratch buffer."""
        shape, index = pattern.shape, pattern.shape.index
        scale, signed, steps = (index.scale, index.signed, index.deltas) if index else (0, 0, ())
        walked = contract.Pattern(scale, signed, shape.deltas, steps, pattern.places)
        table = self.w.module.table(constant_of(walked))
        for first in shape.firsts:
            start = self.lanes.index(self.address, first) if index else 0
            mask, pointer = self.lanes_of(shape, first), self.pointer(first)
            self.w.runtime(f"{name}.{self.size}", self.lanes.scratch, table, pointer, start, mask)

    def _runs(self, shape: Shape) -> Iterator[tuple[int, str, int]]:
        """The first lane, the pointer and the length of equal runs of lanes that lie in a row."""
        deltas, length = shape.deltas, run_length(shape, self.size)
        for first in shape.firsts:
            pointer = self.pointer(first)
            for lane in range(first, first + shape.group_size, length):
                yield lane, self.w.offset(pointer, deltas[lane]), length

    def _copy_runs(self, shape: Shape) -> None:
        """What `walk` does for a spread pattern when every lane runs."""
        w, lanes, runs = self.w, self.lanes, [*self._runs(shape)]
        count = runs[0][2] * self.count
        kind = lanes.vector_type(self.type, count)
        if self.op.name == "load" and not self.has_quads:
            # One wide store can be read back at once, and many narrow ones cannot.
            whole = lanes.concatenate(self.type, [w.load(kind, at, 1) for _, at, _ in runs], count)
            return w.store(lanes.vector_type(self.type, count * len(runs)), whole, lanes.scratch)
        for lane, pointer, _ in runs:
            ends = [pointer, w.offset(lanes.scratch, lane * self.size)]
            source, target = ends if self.op.name == "load" else ends[::-1]
            w.store(kind, w.load(kind, source, 1), target, 1)

    def copy_spread(self, name: str, pattern: Pattern) -> None:
        if self.volatile or not self.lanes.is_hot or self.count.bit_count() > 1:
            return self.walk(name, pattern)
        lanes, w = self.lanes, self.w
        tests = [w(f"icmp ne i32 {self.mask}, {lanes.full}")] if self.mask != lanes.full else []
        tests += wrap_tests(lanes, self.address, pattern.shape)
        if not (irregular := any_of(lanes, tests)):
            return self._copy_runs(pattern.shape)
        with w.only_if(irregular, RARELY):
            self.walk(name, pattern)
        with w.only_if(w(f"xor i1 {irregular}, true")):
            self._copy_runs(pattern.shape)

    def _distance_ahead(self, pattern: Pattern) -> int:
        """Where to prefetch, if anywhere. A CPU sees for itself only what follows closely."""
        lanes = self.lanes
        if self.is_private or lanes.width == 1:
            return 0
        # With little to compute, the accesses keep the memory busy by themselves.
        step = lanes.advances.of(self.address) if lanes.computes_much or self.has_quads else 0
        if 0 < step <= _FARTHEST:
            return step
        # A block with several rows reads too many short runs for the CPU to see what comes next.
        is_short = pattern.piece_size <= 2 * _CACHE_LINE and lanes.facts.geometry.block[1] > 1
        return 2 * max(pattern.piece_size, _CACHE_LINE) if is_short else 0

    def pieces(self, pattern: Pattern) -> list[str]:
        pairs = zip(pattern.shape.firsts, pattern.starts, strict=True)
        pointers = [self.pointer(*pair) for pair in pairs]
        if ahead := self._distance_ahead(pattern):
            for pointer, at in product(pointers, range(0, pattern.piece_size, _CACHE_LINE)):
                place = self.w.offset(pointer, ahead + at)
                self.w.intrinsic("prefetch", "void", ("ptr", place), *_READ_INTO_LEVEL_2)
        return pointers

    def scratch_pieces(self, pattern: Pattern) -> list[str]:
        groups = range(pattern.shape.groups)
        return [self.w.offset(self.lanes.scratch, group * pattern.piece_size) for group in groups]

    def direct_or_scratch(self, doubt: str, direct: list[str], pattern: Pattern) -> list[str]:
        pairs = zip(self.scratch_pieces(pattern), direct, strict=True)
        return [self.w(f"select i1 {doubt}, ptr {x}, ptr {y}") for x, y in pairs]

    # Loads

    def _pick(self, pointers: list[str], pattern: Pattern) -> list[Forms]:
        if self.has_quads:
            quads = [self.w.load(QUAD, at, 1) for at in self.quad_pointers(pointers, pattern)]
            return [Forms(vector=each) for each in to_columns(self.lanes, quads)]
        elements, unit, places = (
            pattern.piece_size // self.type.size,
            self.type.size,
            pattern.places,
        )
        w, kind = self.w, self.lanes.vector_type(self.type, elements)
        pieces = [
            w.intrinsic(
                "masked.load",
                kind,
                ("ptr", at),
                self.flags(i, len(pointers)),
                (kind, "zeroinitializer"),
            )
            if self.is_masked(pattern)
            else w.load(kind, at, 1, self.volatile)
            for i, at in enumerate(pointers)
        ]
        whole = self.lanes.concatenate(self.type, pieces, elements)
        total = elements * len(pieces)
        kind = self.lanes.vector_type(self.type, total)
        return [
            Forms(vector=self.w.shuffle(kind, whole, "poison", (at // unit + i for at in places)))
            for i in range(self.count)
        ]

    def _readable(self, pattern: Pattern) -> list[str]:
        w, shape = self.w, pattern.shape
        if not pattern.compact:
            self.copy_spread("read_pattern", pattern)
            return self.scratch_pieces(pattern)
        direct = self.pieces(pattern)
        if self.is_private and not self.is_masked(pattern):
            return [
                self.or_scratch(p, shape, at) for p, at in zip(direct, shape.firsts, strict=True)
            ]
        if not (irregular := self.is_irregular(pattern)):
            return direct
        with w.only_if(irregular, RARELY):
            self.walk("read_pattern", pattern)
        return self.direct_or_scratch(irregular, direct, pattern)

    @property
    def _gathers_itself(self) -> bool:
        return self.has_masks and self.type.size >= 4 and self.count == 1

    def _gather(self) -> str:
        lanes, kind = self.lanes, self.lanes.vector_type(self.type)
        pointers = f"<{lanes.width} x ptr>", lane_pointers(lanes, self.indexed)
        zeros = kind, "zeroinitializer"
        return self.w.intrinsic("masked.gather", kind, pointers, self.flags(0, 1), zeros)

    def _load_scattered(self) -> list[Forms]:
        lanes, w, rows = self.lanes, self.w, self.rows()
        guess = None if self.shape else self.guess(rows)
        if not guess and self._gathers_itself:
            return [Forms(vector=self._gather())]
        with w.only_if(guess[0]) if guess else nullcontext():
            if self._gathers_itself:
                w.store(lanes.vector_type(self.type), self._gather(), lanes.scratch)
            else:
                w.runtime(f"gather.{self.size}", lanes.scratch, self.spill_addresses(), self.mask)
        pointers = self.direct_or_scratch(*guess, rows) if guess else self.scratch_pieces(rows)
        return self._pick(pointers, rows)

    def _read_row(self, pointer: str) -> list[str]:
        """One lane's values. Another thread must never see half of a volatile access."""
        w, indices = self.w, range(self.count)
        if not self.volatile:
            return [
                w.load(self.type.text, w.offset(pointer, i * self.type.size), 1) for i in indices
            ]
        kind = self.lanes.vector_type(self.type, self.count)
        row = w.load(kind, pointer, 1, volatile=True)
        return [w(f"extractelement {kind} {row}, i32 {index}") for index in indices]

    def _through_core(self, listed: str, patterned: str) -> None:
        if self.shape:
            self.walk(patterned, spread_pattern(self.shape, self.size))
        else:
            self.w.runtime(
                f"{listed}.{self.size}", self.lanes.scratch, self.spill_addresses(), self.mask
            )

    @property
    def _is_left_to_core(self) -> bool:
        """Turning quads takes much code."""
        return self.has_quads and not self.lanes.is_hot and not self.flat_shape()

    def _vector_places(self) -> list[str]:
        size = self.type.size * self.lanes.width
        return [self.w.offset(self.lanes.scratch, size * index) for index in range(self.count)]

    def load(self) -> list[Forms]:
        if self._is_left_to_core:
            self._through_core("gather", "read_pattern")
            self.w.runtime("turn_quads", self.lanes.scratch, 1)
            return [Forms(vector=self.lanes.load_lanes(I32, at)) for at in self._vector_places()]
        if flat := self.flat_shape():
            pointers = [self.or_scratch(self.pointer(at), flat, at) for at in flat.firsts]
            return [Forms(list(each)) for each in zip(*map(self._read_row, pointers), strict=True)]
        pattern = self.shape and find_pattern(self.shape, self.size, storing=False)
        if pattern and (pattern.compact or not self._gathers_itself):
            return self._pick(self._readable(pattern), pattern)
        return self._load_scattered()

    # Stores

    def _woven(self, owners: list[int]) -> tuple[str, str]:
        """The data of the lanes in `owners`, one after another, and its type."""
        lanes = self.lanes
        vectors = [lanes.vector(value) for value in self.data]
        vectors += vectors[:1] * ((1 << (self.count - 1).bit_length()) - self.count)
        whole = lanes.concatenate(self.type, vectors, lanes.width)
        picks = [lane + i * lanes.width for lane in owners for i in range(self.count)]
        kind = lanes.vector_type(self.type, lanes.width * len(vectors))
        return lanes.vector_type(self.type, len(picks)), self.w.shuffle(
            kind, whole, "poison", picks
        )

    def _one_lane(self, value: Value, shape: Shape, first: int) -> str:
        """The value of some running lane of a group."""
        own = self.lanes.shape(value)
        if own and own.is_flat and own.groups <= shape.groups:
            return self.lanes.scalar(value, first)
        return self.lanes.first(value, self.lanes_of(shape, first))

    def _blend(self, pattern: Pattern, owners: list[list[int]]) -> None:
        lanes, w = self.lanes, self.w
        chosen = lanes.expand(self.mask)
        for pointer, first, group in zip(
            self.pieces(pattern), pattern.shape.firsts, owners, strict=True
        ):
            pointer, (kind, data) = (
                self.or_scratch(pointer, pattern.shape, first),
                self._woven(group),
            )
            picks = [lane for lane in group for _ in range(self.count)]
            flags = w.shuffle(lanes.vector_type(I1), chosen, "poison", picks)
            # Unless it is frozen, LLVM makes a masked store, which is very slow on AMD's CPUs.
            old = w(f"freeze {kind} {w.load(kind, pointer, 1)}")
            test = lanes.vector_type(I1, len(picks))
            w.store(kind, w(f"select {test} {flags}, {kind} {data}, {kind} {old}"), pointer, 1)

    def _owners(self, pattern: Pattern) -> list[list[int]]:
        """For each piece, the lanes whose data it has."""
        owner = {place: lane for lane, place in enumerate(pattern.places)}
        size = pattern.piece_size
        starts = range(0, size * pattern.shape.groups, size)
        return [[owner[at + start] for at in range(0, size, self.size)] for start in starts]

    def _put(self, targets: list[str], pattern: Pattern) -> None:
        if self.has_quads:
            quads = to_quads(self.lanes, [self.lanes.vector(value) for value in self.data])
            for quad, pointer in zip(quads, self.quad_pointers(targets, pattern), strict=True):
                self.w.store(QUAD, quad, pointer, 1)
            return
        for index, (target, group) in enumerate(zip(targets, self._owners(pattern), strict=True)):
            if self.is_masked(pattern):
                flags = self.flags(index, len(targets))
                self.w.intrinsic("masked.store", "void", self._woven(group), ("ptr", target), flags)
            else:
                self.w.store(*self._woven(group), target, 1, self.volatile)

    def _store_pattern(self, pattern: Pattern) -> None:
        if not (irregular := self.is_irregular(pattern)):
            self._put(self.pieces(pattern), pattern)
        elif len(set(pattern.places)) < self.lanes.width:
            self._store_each_lane()
        elif self.is_private:
            self._blend(pattern, self._owners(pattern))
        else:
            self._put(self.direct_or_scratch(irregular, self.pieces(pattern), pattern), pattern)
            with self.w.only_if(irregular, RARELY):
                self.walk("write_pattern", pattern)

    def _store_each_lane(self) -> None:
        lanes, w, rows = self.lanes, self.w, self.rows()
        guess = None if self.shape else self.guess(rows)
        self._put(
            self.direct_or_scratch(*guess, rows) if guess else self.scratch_pieces(rows), rows
        )
        with w.only_if(guess[0]) if guess else nullcontext():
            if self.shape:
                self.copy_spread("write_pattern", spread_pattern(self.shape, self.size))
            else:
                w.runtime(f"scatter.{self.size}", lanes.scratch, self.spill_addresses(), self.mask)

    def store(self) -> None:
        if self._is_left_to_core:
            for value, place in zip(self.data, self._vector_places(), strict=True):
                self.lanes.store_lanes(I32, self.lanes.vector(value), place)
            self.w.runtime("turn_quads", self.lanes.scratch, 0)
            self._through_core("scatter", "write_pattern")
        elif flat := self.flat_shape():
            for first in flat.firsts:
                pointer = self.or_scratch(self.pointer(first), flat, first)
                kind, row = self.lanes.vector_type(self.type, self.count), "poison"
                for index, value in enumerate(self.data):
                    data = self._one_lane(value, flat, first)
                    row = self.w(f"insertelement {kind} {row}, {self.type} {data}, i32 {index}")
                self.w.store(kind, row, pointer, 1, self.volatile)
        elif self.shape and (pattern := find_pattern(self.shape, self.size, storing=True)).compact:
            self._store_pattern(pattern)
        else:
            self._store_each_lane()


def write_access(lanes: Lanes, op: Op) -> None:
    guard = op.args[1]
    if op.name == "store" and guard is not TRUE and lanes.facts.is_uniform(guard):
        with lanes.only_if(lanes.scalar(guard), op.args):
            Access(lanes, replace(op, args=[op.args[0], TRUE, *op.args[2:]])).store()
        return
    access = Access(lanes, op)
    if op.name == "store":
        return access.store()
    for result, forms in zip(op.results, access.load(), strict=True):
        lanes.define(result, forms)
