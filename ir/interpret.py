"""The reference interpreter: slow, exact, and independent of every back end.

Each lane has its own place in the code. A warp always runs the lanes at the earliest place.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from . import floats, integers
from .cfg import Flow, Loop
from .matrices import matrix_product
from .memory import WINDOWS, Fault, Memory, atomic_update, view
from .nodes import I32, Block, Const, Op, Program, Undefined, Unsupported, Value
from .ops import KIND, MEMORY_ACCESSES, PRODUCTS, Kind

WARP_SIZE = 32
_UNDEFINED_BITS = 0xDEADBEEFDEADBEEF
_WARP_WAITS = ("warp_sync", "whole_warp", "exchange")
Shape3 = tuple[int, int, int]


def _mask(lanes: Any) -> int:
    return sum(1 << int(lane) for lane in lanes)


class _Block:
    def __init__(self, launch: "_Launch", place: Shape3) -> None:
        self.launch = launch
        self.place = place
        self.shared = np.zeros(launch.program.shared_size + launch.dynamic_shared_size, np.uint8)
        threads = math.prod(launch.block)
        self.warps = [
            _Warp(
                self,
                first,
                list(range(min(WARP_SIZE, threads - first))),
                launch.program.kernel.name,
            )
            for first in range(0, threads, WARP_SIZE)
        ]
        # For each barrier: its thread count, and each arrived thread's vote.
        self.counts: dict[int, int] = {}
        self.arrived: dict[int, dict[tuple[_Warp, int], int]] = defaultdict(dict)

    def release_barriers(self) -> None:
        for number, votes in self.arrived.items():
            here = {warp for warp, _ in votes}
            whole = [w for w in here if all((w, lane) in votes for lane in w.places)]
            wanted = self.counts[number] // WARP_SIZE or sum(bool(w.places) for w in self.warps)
            if votes and len(whole) >= wanted:
                released = {key: votes.pop(key) for key in list(votes) if key[0] in whole}
                for warp, lane in released:
                    op = warp.blocked.get(lane)
                    if op and op.name not in _WARP_WAITS and warp.get(op.args[0])[lane] == number:
                        del warp.blocked[lane]
                        for result in op.results:
                            warp.put(result, [lane], sum(released.values()))

    def run(self) -> None:
        while any(warp.places for warp in self.warps):
            moved = [warp.advance() for warp in self.warps]
            self.release_barriers()
            if not any(moved) and all(len(w.blocked) == len(w.places) for w in self.warps):
                raise Fault("deadlock")


class _Warp:
    """Some lanes running a function."""

    def __init__(self, block: _Block, first: int, lanes: list[int], function: str) -> None:
        self.block, self.launch, self.first = block, block.launch, first
        self.flow = self.launch.flows[function]
        self.values: dict[Value, np.ndarray] = {}
        self.local = np.zeros((WARP_SIZE, self.launch.local_size), np.uint8)
        self.places = dict.fromkeys(lanes, (0, 0))  # position of the step, index of the operation
        self.blocked: dict[int, Op] = {}
        self.results: list[Value] = []

    def get(self, value: Value) -> np.ndarray:
        if isinstance(value, Const):
            return np.full(WARP_SIZE, value.bits, object)
        if isinstance(value, Undefined) or value not in self.values:
            return np.full(WARP_SIZE, _UNDEFINED_BITS & value.type.mask, object)
        return self.values[value]

    def put(self, value: Value, lanes: list[int], bits: Any) -> None:
        self.values[value] = self.get(value).copy()
        self.values[value][lanes] = bits

    def advance(self) -> bool:
        """Run until every lane has exited, is blocked or has yielded. False if none could run."""
        yielded: set[int] = set()
        for steps in itertools.count():
            self._release_syncs()
            ready = {
                lane: at
                for lane, at in self.places.items()
                if lane not in self.blocked.keys() | yielded
            }
            if not ready:
                return steps > 0
            position, index = place = min(ready.values())
            lanes, step = (
                [lane for lane, at in ready.items() if at == place],
                self.flow.order[position],
            )
            if isinstance(step, Loop):
                self.places |= dict.fromkeys(lanes, (self.flow.position[step.header], 0))
            elif (stop := self._run(step, index, lanes)).name == "yield":
                yielded.update(lanes if stop.attrs["to_lanes"] else self.places)
        return True

    def _release_syncs(self) -> None:
        syncing = {lane: op for lane, op in self.blocked.items() if op.name in _WARP_WAITS}
        masks = {n: self.get(op.args[0])[n] if op.args else I32.mask for n, op in syncing.items()}
        for lane, op in syncing.items():
            members = [m for m in sorted(self.places) if masks[lane] >> m & 1 or m == lane]
            if lane in self.blocked and all(masks.get(m) == masks[lane] for m in members):
                if op.name == "exchange":
                    self._exchange({member: syncing[member] for member in members})
                for member in members:
                    self.blocked.pop(member, None)
                if op.attrs.get("exclusive"):
                    return

    def _exchange(self, ops: dict[int, Op]) -> None:
        values = {lane: self.get(op.args[1])[lane] for lane, op in ops.items()}
        for lane, op in ops.items():
            match op.attrs["operation"]:
                case "shuffle":
                    result = values.get(self.get(op.args[2])[lane] % WARP_SIZE, 0)
                case "ballot":
                    result = _mask(other for other in values if values[other])
                case "match":
                    result = _mask(other for other in values if values[other] == values[lane])
                case name:
                    result = reduce(atomic_update(name, I32), values.values())
            self.put(op.results[0], [lane], result)

    def _run(self, block: Block, start: int, lanes: list[int]) -> Op:
        for index, op in enumerate(block.ops[start:-1], start):
            args = [self.get(arg)[lanes] for arg in op.args]
            if KIND[op.name] is Kind.WAIT:
                self._wait(op, lanes, args)
                self.places |= dict.fromkeys(lanes, (self.flow.position[block], index + 1))
                return op
            for result, bits in zip(op.results, self._evaluate(op, lanes, args), strict=True):
                self.put(result, lanes, bits)
        self._leave(block, block.ops[-1], lanes)
        return block.ops[-1]

    def _wait(self, op: Op, lanes: list[int], args: list[np.ndarray]) -> None:
        if op.name.startswith("cluster"):
            raise Unsupported("the interpreter cannot run clusters", op.address)
        if op.name in ("barrier", "barrier_count", *_WARP_WAITS):
            self.blocked |= dict.fromkeys(lanes, op)
        if op.name in ("barrier", "barrier_count", "arrive"):
            for lane, number, count, *vote in zip(lanes, *args, strict=True):
                self.block.counts[number] = count
                self.block.arrived[number][self, lane] = sum(vote)
            self.block.release_barriers()

    def _leave(self, block: Block, end: Op, lanes: list[int]) -> None:
        if end.name == "trap":
            raise Fault(f"{end.attrs['reason']} at {end.address:#x}")
        if end.name == "return":
            self.results = self.results or [Value(arg.type) for arg in end.args]
            for result, arg in zip(self.results, end.args, strict=True):
                self.put(result, lanes, self.get(arg)[lanes])
        if not end.edges:
            self.places = {lane: at for lane, at in self.places.items() if lane not in lanes}
        cases = {case: index for index, case in enumerate(end.attrs.get("cases", (1,)))}
        for index, edge in enumerate(end.edges):
            last = len(end.edges) - 1
            taking = [
                n for n in lanes if not last or cases.get(self.get(end.args[0])[n], last) == index
            ]
            for param, bits in zip(
                edge.target.params, [self.get(a)[taking] for a in edge.args], strict=True
            ):
                self.put(param, taking, bits)
            position = self.flow.position[self.flow.step_for(block, edge.target)]
            self.places |= dict.fromkeys(taking, (position, 0))

    def _evaluate(self, op: Op, lanes: list[int], args: list[np.ndarray]) -> list[Any]:
        if KIND[op.name] is Kind.PURE:
            signature = (op.name, op.attrs, op.args[0].type, op.results[0].type)
            compute = integers.function(*signature) or floats.function(*signature)
            return [[*map(compute, *args)]]
        if KIND[op.name] is Kind.LAUNCH:
            return [[self._launch_value(op, lane) for lane in lanes]]
        if op.name in MEMORY_ACCESSES:
            rows = [self._access(op, *row) for row in zip(lanes, *args, strict=True)]
            return [list(column) for column in zip(*rows, strict=True)]
        if op.name == "wide_swap":
            rows = [self._wide_swap(op, *row) for row in zip(lanes, *args, strict=True)]
            return [list(column) for column in zip(*rows, strict=True)]
        if op.name in PRODUCTS:
            words = [self.get(arg).tolist() for arg in op.args]
            rows = matrix_product(op.attrs, words, self.first // WARP_SIZE, self._read_shared)
            return [[row[lane] for lane in lanes] for row in rows]
        if op.name == "call":
            callee = _Warp(self.block, self.first, lanes, op.attrs["callee"])
            callee.local = self.local
            for param, bits in zip(callee.flow.blocks[0].params, args, strict=True):
                callee.put(param, lanes, bits)
            callee.advance()
            return [callee.get(result)[lanes] for result in callee.results]
        return [] if op.name == "fence" else [self._collective(op, lanes, args)]

    def _wide_swap(self, op: Op, lane: int, address: int, *words: int) -> list[int]:
        place = self._bytes("generic", lane, address, 16).view("<u4")
        old = place.tolist()
        if op.attrs["always"] or old == [*words[:4]]:
            place[:] = words[4:]
        return old

    def _read_shared(self, offset: int, size: int) -> int:
        return int.from_bytes(view(self.block.shared, offset, size, "shared"), "little")

    def _collective(self, op: Op, lanes: list[int], args: list[np.ndarray]) -> Any:
        match op.name:
            case "ballot":
                return _mask(itertools.compress(lanes, args[0]))
            case "live_lanes":
                return _mask(self.places)
            case "shuffle":
                return [self.get(op.args[0])[source % WARP_SIZE] for source in args[1]]
            case "first":
                return args[0][0]
            case "match":
                return [_mask(itertools.compress(lanes, args[0] == mine)) for mine in args[0]]
            case "reduce":
                return reduce(atomic_update(op.attrs["operation"], I32), args[0])
            case "clock":
                return next(self.launch.clock)
            case _:
                raise Unsupported(f"the interpreter cannot run {op.name}", op.address)

    def _launch_value(self, op: Op, lane: int) -> int:
        launch, axis = self.launch, op.attrs.get("axis", 0)
        match op.name:
            case "param":
                offset = op.attrs["offset"]
                return int.from_bytes(
                    launch.params[offset : offset + op.results[0].type.size], "little"
                )
            case "symbol":
                return launch.memory.symbols[op.attrs["name"]]
            case "window":
                return WINDOWS[op.attrs["space"]]
            case name:
                return {
                    "thread_id": (self.first + lane)
                    // math.prod(launch.block[:axis])
                    % launch.block[axis],
                    "block_id": self.block.place[axis],
                    "block_dim": launch.block[axis],
                    "grid_dim": launch.grid[axis],
                    "lane_id": lane,
                    **dict.fromkeys(("cluster_dim", "multiprocessors"), 1),
                    **dict.fromkeys(("cluster_rank", "clustered", "grid_workspace"), 0),
                    **dict.fromkeys(("multiprocessor", "first_warp_slot"), 0),
                    "dynamic_shared_size": launch.dynamic_shared_size,
                    "local_size": launch.local_size,
                }[name]

    def _bytes(self, space: str, lane: int, address: int, size: int) -> np.ndarray:
        for name, start in WINDOWS.items():
            if space not in WINDOWS and address >> 32 == start >> 32:
                space, address = name, address - start
        private = {
            "shared": self.block.shared,
            "local": self.local[lane],
            "param": self.launch.params,
        }
        if space in private:
            return view(private[space], address, size, space)
        return self.launch.memory.at(address, size)

    def _access(self, op: Op, lane: int, address: int, guard: int, *data: int) -> list[int]:
        values = op.results or op.args[2:]
        type = values[0].type
        if not guard:
            return [_UNDEFINED_BITS & type.mask] * len(op.results)
        place = self._bytes(op.attrs["space"], lane, address, type.size * len(values))
        words = place.view(f"<u{type.size}")
        old = words.tolist()
        if op.name == "store":
            words[:] = data
        elif op.name == "atomic":
            words[0] = atomic_update(op.attrs["operation"], type)(old[0], data[0])
        elif op.name == "compare_swap" and old[0] == data[0]:
            words[0] = data[1]
        return old[: len(op.results)]


class _Launch:
    def __init__(
        self,
        program: Program,
        grid: Shape3,
        block: Shape3,
        params: bytes,
        memory: Memory,
        shared: int,
    ) -> None:
        self.program, self.grid, self.block, self.memory = program, grid, block, memory
        self.params = np.frombuffer(params + bytes(-len(params) % 4), np.uint8)
        self.dynamic_shared_size = shared
        self.local_size = -(-program.local_size // 16) * 16 + (1024 if program.recursive else 0)
        self.flows = {function.name: Flow(function) for function in program.functions}
        self.clock: Iterator[int] = itertools.count()


def interpret(
    program: Program,
    grid: Shape3,
    block: Shape3,
    params: bytes,
    memory: Memory,
    dynamic_shared_size: int = 0,
) -> None:
    """Run a program whose control flow is reducible, one block after another."""
    launch = _Launch(program, grid, block, params, memory, dynamic_shared_size)
    for z, y, x in itertools.product(*map(range, reversed(grid))):
        _Block(launch, (x, y, z)).run()
