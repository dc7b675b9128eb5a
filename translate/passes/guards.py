"""The faults that a GPU has and a CPU lacks, for misaligned accesses and forbidden memory.

Few accesses need a guard. Most offsets into shared memory are proved good here. Most pointers are
a parameter plus an index, and the core tests such a parameter once for a whole launch. An index
cannot lead from device memory to the host's, which lies far from it.
"""

from itertools import compress
from typing import NamedTuple

from ...ir import (
    I1,
    I32,
    I64,
    KIND,
    TRUE,
    Block,
    Builder,
    Const,
    Function,
    Kind,
    Op,
    Program,
    Value,
)
from ...ir.cfg import Flow
from ...ir.ops import MEMORY_ACCESSES
from ...ir.peephole import base_and_offset
from ..analysis.values import Values
from ..contract import WARP_SIZE, Assumption

_WIDE = 16


class _Access(NamedTuple):
    op: Op
    address: Value
    guard: Value
    space: str
    size: int
    writes: bool
    lanes: int = WARP_SIZE  # only so many of the first have an address

    @property
    def alignment(self) -> int:
        return self.size & -self.size


def _accesses(op: Op) -> list[_Access]:
    if op.name in MEMORY_ACCESSES and op.attrs["space"] not in ("param", "const"):
        values = op.args[2:] if op.name == "store" else op.results
        size = len(values) * values[0].type.size
        return [_Access(op, op.args[0], op.args[1], op.attrs["space"], size, op.name != "load")]
    if op.name == "copy_async":
        (target, guard, source, reads, _), size = op.args, op.attrs["size"]
        return [
            _Access(op, source, reads, "global", size, False),
            _Access(op, target, guard, "shared", size, True),
        ]
    if op.name == "load_matrices":
        return [_Access(op, op.args[0], TRUE, "shared", _WIDE, False, 8 * len(op.results))]
    return [_Access(op, op.args[0], TRUE, "global", _WIDE, True)] if op.name == "wide_swap" else []


def _options(flow: Flow) -> set[Value]:
    """What is computed from parameters alone, and the conditions that such a value has a say in."""
    found: set[Value] = set()
    for op in (op for block in flow.blocks for op in block.ops):
        given = [each for each in op.args if not isinstance(each, Const)]
        combine = any if all(each.type is I1 for each in given) else all
        is_derived = KIND[op.name] is Kind.PURE and combine(each in found for each in given)
        found.update(op.results if op.name == "param" or is_derived else ())
    return found


def used_pointers(kernel: Function, block: tuple[int, int, int]) -> list[Assumption]:
    """For a chip without guards: the assumptions of accesses that no parameter switches off.

    Libraries pass pointers into the host's memory too, with a flag that says not to use them.
    """
    options = _options(flow := Flow(kernel))
    switched = [
        target
        for each in flow.blocks
        if options.intersection(each.ops[-1].args)
        for target in each.successors
        if len(flow.incoming[target]) == 1
    ]
    accesses = [
        it
        for each in flow.blocks
        if not any(flow.dominates(start, each) for start in switched)
        for op in each.ops
        for it in _accesses(op)
        if it.address.type is I64 and it.guard not in options
    ]
    values, found = Values(flow, block, [it.address for it in accesses]), set[Assumption]()
    for it in accesses:
        fact = values[it.address]
        if fact.root and fact.step >= it.alignment and (param := fact.root.made_by("param")):
            found.add(Assumption(param.attrs["offset"], it.alignment, fact.rest % it.alignment))
    return sorted(found)


class Guards:
    """`shared_size` is the least shared memory that a block has.

    With `exact` nothing is assumed of parameters, and every address is looked at.
    """

    def __init__(self, shared_size: int, exact: bool) -> None:
        self.shared_size, self.exact = shared_size, exact
        self.assumptions: dict[Assumption, None] = {}
        self.sites, self.has_shared_pointers = 0, False
        self.tests_writes = False  # whether the address of one is looked at as the kernel runs

    def add_to(self, program: Program, block: tuple[int, int, int]) -> None:
        windows = (op.attrs["space"] for op in program.ops() if op.name == "window")
        self.has_shared_pointers = "shared" in windows
        for function in program.functions:
            _FunctionGuards(self, function, block).add()


class _FunctionGuards:
    def __init__(self, guards: Guards, function: Function, block: tuple[int, int, int]) -> None:
        self._guards, self._flow = guards, Flow(function)
        self._accesses = {
            each: [access for op in each.ops for access in _accesses(op)]
            for each in self._flow.blocks
        }
        wanted = [access.address for each in self._accesses.values() for access in each]
        self._values = Values(self._flow, block, wanted)
        self._tested: dict[tuple[object, ...], list[Block]] = {}

    def add(self) -> None:
        for block, accesses in self._accesses.items():
            spans = self._shared_spans(accesses)
            ops, block.ops = block.ops, []
            b = Builder(block)
            for op in ops:
                for access in _accesses(op):
                    b.address = op.address
                    if access.address.type is I64:
                        self._guard_pointer(b, access)
                    else:
                        self._guard_offset(b, access, spans)
                block.ops.append(op)

    def _is_new(self, block: Block, guard: Value, *test: object) -> bool:
        """False if every thread that gets here has made the same test before."""
        earlier = [*self._tested.get((guard, *test), ()), *self._tested.get((TRUE, *test), ())]
        if any(self._flow.dominates(each, block) for each in earlier[-8:]):
            return False
        self._tested.setdefault((guard, *test), []).append(block)
        return True

    def _emit(self, b: Builder, it: _Access, probe: Value, alignment: int) -> None:
        site, guard = self._guards.sites, it.guard
        if it.lanes < WARP_SIZE:
            guard = b.compare("ult", b.make("lane_id", I32), it.lanes)
        self._guards.sites += it.address.type is I64
        self._guards.tests_writes |= it.writes and it.address.type is I64
        b.append(
            "guard_access", [it.address, guard, probe],
            site=site, space=it.space, writes=int(it.writes), size=it.size, alignment=alignment,
            exact=int(self._guards.exact),
        )  # fmt: skip

    def _guard_pointer(self, b: Builder, it: _Access) -> None:
        fact, exact = self._values[it.address], self._guards.exact
        root, rest = fact.root, fact.rest % it.alignment
        if exact or root is None or fact.step < it.alignment:
            root, constant = (it.address, 0) if exact else base_and_offset(it.address)
            rest = constant % it.alignment
        elif root.made_by("symbol") and not rest:
            return
        elif param := root.made_by("param"):
            self._guards.assumptions[Assumption(param.attrs["offset"], it.alignment, rest)] = None
            return
        elif self._guards.has_shared_pointers:
            # There, a good root does not make its neighbours good.
            root, rest = it.address, 0
        if self._is_new(b.block, it.guard, root, it.alignment, rest, it.writes):
            self._emit(b, it, b("add", root, rest), it.alignment)

    def _most(self, it: _Access) -> int:
        """The largest offset of a thread that makes the access."""
        base, constant = base_and_offset(it.address)
        offsets, guards = base.made_by("table"), it.guard.made_by("table")
        if not (offsets and guards):
            return self._values[it.address].most
        used = compress(offsets.attrs["values"], guards.attrs["values"])
        return max((each + constant & I32.mask for each in used), default=0)

    def _shared_spans(self, accesses: list[_Access]) -> dict[tuple[Value, Value], range]:
        """The constants that a block's doubtful accesses add to each base, under each guard."""
        spans: dict[tuple[Value, Value], range] = {}
        for it in accesses:
            fits = self._most(it) + it.size <= self._guards.shared_size
            if it.space == "shared" and it.lanes == WARP_SIZE and not fits:
                base, first = base_and_offset(it.address)
                span = spans.get((base, it.guard), range(first, first))
                spans[base, it.guard] = range(
                    min(span.start, first), max(span.stop, first + it.size)
                )
        return spans

    def _guard_offset(
        self, b: Builder, it: _Access, spans: dict[tuple[Value, Value], range]
    ) -> None:
        if it.lanes < WARP_SIZE:
            self._emit(b, it._replace(space="local"), it.address, it.alignment)
            return self._emit(b, it, it.address, 1)
        base, constant = base_and_offset(it.address)
        aligned = self._values[it.address].is_multiple_of(it.alignment)
        test = base, it.alignment, constant % it.alignment
        if not aligned and self._is_new(b.block, it.guard, *test):
            # Only alignment is tested of local memory.
            self._emit(b, it._replace(space="local"), it.address, it.alignment)
        span = spans.pop((base, it.guard), None) if it.space == "shared" else None
        if span and self._is_new(b.block, it.guard, base, span):
            first = b("add", base, Const(I32, span.start))
            self._emit(b, it._replace(address=first, size=len(span)), first, 1)
