"""Whole functions: the kernel's sweep over a block's warps, with its waits, and callees.

A warp that must wait returns to the sweep, and is resumed after that operation in a later one.
The values that it still needs live in its frame.
"""

from functools import cached_property

from ....ir import FALSE, I32, Block, Const, Op
from ....ir.ops import is_plain_barrier
from ...analysis.uniformity import Uniformity, wait_of
from ...contract import (
    FRAME_ALIGNMENT,
    WARP_SIZE,
    Mode,
    Size,
    Wait,
)
from .collective import CALLEE_PARAMS, receive, send_exchange, write_exchange
from .control import DONE, BodyWriter
from .lanes import Forms
from .offsets import LAUNCH_FIELDS, LAUNCH_INFO_SIZE, WARP_FIELDS, WARP_STATE_SIZE
from .sizes import THREADS_OFFSET
from .writer import USUALLY, LlvmModule

ENTRY_NAME = "kernel"
_FINISHED = -1  # where a warp resumes, among barriers, once it has exited
_ENTRY_PARAMS = (
    f"ptr noalias readonly dereferenceable({LAUNCH_INFO_SIZE}) %launch, "
    f"ptr noalias readonly %param, "
    "ptr %shared, ptr %locals, ptr %warps, ptr noalias align 64 %frames"
)
# Unless the stack is aligned, half of the vectors that are spilled lie across two cache lines.
_ATTRIBUTES = 'nounwind alignstack(64) "min-legal-vector-width"="512" "probe-stack"="inline-asm"'
_WITHIN_WARP = ("warp_sync", "whole_warp", "exchange", "reconverge")
_WAITS = {
    "barrier": Wait.BARRIER,
    "barrier_count": Wait.BARRIER,
    "arrive": Wait.ARRIVE,
    "warp_sync": Wait.WARP_SYNC,
    "whole_warp": Wait.WARP_SYNC,
    "reconverge": Wait.RECONVERGE,
    "yield": Wait.YIELD,
    "pause": Wait.YIELD,
    "exchange": Wait.EXCHANGE,
    "cluster_arrive": Wait.CLUSTER_ARRIVE,
    "cluster_wait": Wait.CLUSTER_WAIT,
    "far_call": Wait.FAR_CALL,
}


def write_callee(module: LlvmModule, name: str, facts: Uniformity) -> None:
    body = BodyWriter(module, facts, set())
    body.reset("%mask")
    body.enter()
    body.write_steps()
    body.w.label(DONE)
    body.w.do("ret void")
    context = CALLEE_PARAMS.format(local="%local", thread="%thread")
    params = f"{context}, ptr noalias %exchange, i32 %mask"
    body.w.finish(f"internal void {module.callee(name)}({params}) noinline {_ATTRIBUTES}")


class KernelWriter(BodyWriter):
    def __init__(self, module: LlvmModule, facts: Uniformity, size: Size) -> None:
        # While a warp's lanes are all together, waiting for each other is nothing to do.
        self.waits = {
            block: wait
            for block in facts.flow.order
            if isinstance(block, Block)
            and (wait := wait_of(block))
            and (block in facts.independent or wait.name not in _WITHIN_WARP)
        }
        super().__init__(module, facts, facts.liveness.live_into(self.waits))
        self.points = {block: number for number, block in enumerate(self.waits, start=1)}
        self.size, self.has_frames = size, bool(self.waits)
        self.starts_full |= size is not Size.ANY and facts.geometry.threads % WARP_SIZE == 0
        # The warp that is running, the last of this sweep, and the last that needs another.
        self.warp, self.last, self.last_waiting = (self.w.variable("i32") for _ in range(3))
        self.number = self.state = ""
        self.running = self.w.variable("i32")
        if not self.waits:
            self.mode = Mode.STRAIGHT
        elif facts.independent or not all(map(is_plain_barrier, self.waits.values())):
            self.mode = Mode.SCHEDULED
        else:
            self.mode = Mode.BARRIERS

    @property
    def frame_size(self) -> int:
        return self.lanes.frame_size + -self.lanes.frame_size % FRAME_ALIGNMENT

    def _state(self, field: str) -> str:
        return self.w.offset(self.state, WARP_FIELDS[field])

    def _ask_scheduler(self, block: Block, op: Op) -> str:
        """Report the wait to the core, and return whether the lanes must stop."""
        w, lanes = self.w, self.lanes
        w.store("i32", w.load("i32", self.live), self._state("live"))
        details: list[str | int] = [0, 0, 0]
        if op.name == "warp_sync":
            w.store(lanes.vector_type(I32), lanes.vector(op.args[0]), lanes.scratch)
            details[:2] = op.attrs["together"], op.attrs["exclusive"]
        elif op.name == "whole_warp":
            w.store(lanes.vector_type(I32), lanes.vector(Const(I32, -1)), lanes.scratch)
            details[0] = 1
        elif op.name == "exchange":
            details[0] = send_exchange(lanes, op)
        elif op.name == "pause":
            details[1] = 1
        elif op.name == "yield":
            details[0] = op.attrs["to_lanes"]
        elif op.args and op.name != "far_call":
            number, count, votes = (*op.args, FALSE)[:3]
            details = [lanes.first(number), lanes.first(count), lanes.where(votes)]
        point, kind = self.points[block], _WAITS[op.name].value
        return lanes.any(
            w.runtime("wait", self.number, lanes.mask, point, kind, *details, lanes.scratch)
        )

    def write_wait(self, block: Block, op: Op) -> None:
        w, lanes = self.w, self.lanes
        if block not in self.waits:
            if op.name == "exchange":
                write_exchange(lanes, op)
            return
        go_on, resume, stop = (self.name(kind, block) for kind in ("go_on", "resume", "stop"))
        mask = w.variable("i32")
        w.store("i32", lanes.mask, mask)
        if self.mode is Mode.BARRIERS:
            if lanes.mask != lanes.full:
                w.store("i32", lanes.mask, self._state("running"))
            w.store("i32", str(self.points[block]), self._state("resume"))
            w.store("i32", self.number, self.last_waiting)
            w.go(self._next_after(block))
        else:
            if op.name == "reconverge":
                ask = w.fresh("ask")
                w.branch(lanes.any(w.load("i32", self._state("waiting"))), ask, go_on)
                w.label(ask)
            w.branch(self._ask_scheduler(block, op), stop, go_on)
        w.label(stop)
        self.dispatch(self.divergence.others[block])
        w.label(resume)
        self.start_afresh()
        w.store("i32", w.load("i32", self.running), mask)
        w.go(go_on)
        w.label(go_on)
        self.start_afresh()
        lanes.mask = self.known_mask(block, w.load("i32", mask))
        if op.name == "exchange":
            receive(lanes, op.results, w.runtime("exchanged", self.number))
        elif op.name == "barrier_count":
            lanes.define(op.results[0], Forms([w.load("i32", self._state("votes"))]))

    def start_afresh(self) -> None:
        super().start_afresh()
        w, lanes = self.w, self.lanes
        self.number = w.load("i32", self.warp)
        lanes.thread = w(f"mul nuw nsw i32 {self.number}, {lanes.width}")
        if self.mode is Mode.STRAIGHT:
            lanes.spaces["local"] = "%locals"
            return
        index = w(f"zext nneg i32 {self.number} to i64")
        lanes.spaces["local"], self.state, lanes.frame = (
            w.offset(array, w(f"mul nuw nsw i64 {index}, {size}"))
            for array, size in (
                ("%locals", "%local_stride"),
                ("%warps", WARP_STATE_SIZE),
                ("%frames", "%frame_size"),
            )
        )

    @cached_property
    def _phases(self) -> dict[Block, Block | None]:
        """For each block, the last barrier on the likeliest way to it.

        In a small kernel a phase has its own loop over the warps, for as long as they agree.
        """
        phases: dict[Block, Block | None] = {}
        for block in 2 * self.flow.blocks if self.is_small else ():
            sources = [each for each, _ in self.flow.incoming[block] if each in phases]
            latest = max(sources, key=self.flow.rank.__getitem__, default=None)
            phases[block] = latest if latest in self.waits else latest and phases[latest]
        return phases

    def _next_after(self, block: Block) -> str:
        if block not in self._phases:
            return "next"
        phase = self._phases[block]
        return f"next_in{self.points[phase] if phase else 0}"

    def _resume(self) -> None:
        w = self.w
        running = w.load("i32", self._state("running"))
        w.store("i32", running, self.running)
        self.reset(running)

    def _count_on(self, label: str) -> None:
        w = self.w
        following = w(f"add nuw nsw i32 {w.load('i32', self.warp)}, 1")
        w.store("i32", following, self.warp)
        w.branch(w(f"icmp ule i32 {following}, {w.load('i32', self.last)}"), label, "end")

    def _write_phase(self, point: int, target: str) -> None:
        w, check, same = self.w, f"check_in{point}", f"stay_in{point}"
        w.label(f"next_in{point}")
        self._count_on(check)
        w.label(check)
        self.start_afresh()
        own = w.load("i32", self._state("resume"))
        w.branch(w(f"icmp eq i32 {own}, {point}"), same, "sweep", USUALLY)
        w.label(same)
        self._resume()
        w.go(target)

    def _start_warp(self) -> None:
        w, geometry = self.w, self.facts.geometry
        self.start_afresh()
        if self.mode is Mode.STRAIGHT:
            absent = w(f"and i32 {w('sub i32 0, %threads')}, {geometry.width - 1}")
            tail = self.lanes.full if self.starts_full else w(f"lshr i32 -1, {absent}")
            last = w(f"icmp eq i32 {self.number}, {w.load('i32', self.last)}")
            mask = w(f"select i1 {last}, i32 {tail}, i32 {self.lanes.full}")
            w.store("i32", mask, self.running)
            self.reset(mask)
            w.go("start")
            return
        self._resume()
        if self.mode is Mode.SCHEDULED:
            w.branch(self.lanes.any(self.lanes.mask), "run", "next")
            w.label("run")
            w.store("i32", "0", self._state("running"))
            w.store("i32", w.load("i32", self._state("live")), self.live)
        cases = " ".join(f"i32 {n}, label %{label}" for n, label in self._resumptions.items())
        w.do(f"switch i32 {w.load('i32', self._state('resume'))}, label %next [{cases}]")

    @property
    def _resumptions(self) -> dict[int, str]:
        return {0: "start"} | {n: self.name("resume", block) for block, n in self.points.items()}

    def _end_sweep(self) -> None:
        """The core must be told of each barrier only if it checks for races."""
        w = self.w
        last = w.load("i32", self.last_waiting)
        again = w(f"icmp sge i32 {last}, 0")
        is_watched = any(op.name == "note_barrier" for b in self.flow.blocks for op in b.ops)
        if self.mode is Mode.BARRIERS and not is_watched:
            w.store("i32", last, self.last)
            w.branch(again, "again", "return")
            w.label("return")
        w.do(f"ret i32 {w(f'zext i1 {again} to i32')}")

    def write(self) -> None:
        w, geometry = self.w, self.facts.geometry
        fixed = self.size is Size.FIXED
        threads = geometry.threads if fixed else w.load("i32", w.offset("%param", THREADS_OFFSET))
        w.do(f"%threads = add i32 {threads}, 0")
        w.do(f"%local_stride = load i64, ptr {w.offset('%launch', LAUNCH_FIELDS['local_stride'])}")
        w.store("i32", w(f"udiv i32 {w('sub i32 %threads, 1')}, {geometry.width}"), self.last)
        w.go("again")
        w.label("again")
        w.store("i32", "0", self.warp)
        w.store("i32", "-1", self.last_waiting)
        w.go("sweep")
        w.label("sweep")
        self._start_warp()
        w.label("start")
        self.lanes.mask = w.load("i32", self.running)
        self.enter()
        self.write_steps()
        w.label(DONE)
        self.start_afresh()
        if self.mode is Mode.SCHEDULED:
            w.store("i32", w.load("i32", self.live), self._state("live"))
        elif self.mode is Mode.BARRIERS:
            w.store("i32", str(_FINISHED), self._state("resume"))
        w.go("next")
        w.label("next")
        self._count_on("sweep")
        if self.mode is Mode.BARRIERS and self.is_small:
            for point, target in self._resumptions.items():
                self._write_phase(point, target)
        w.label("end")
        self._end_sweep()
        w.prologue.append(f"  %frame_size = add i64 {self.frame_size}, 0")
        w.finish(f"signext i32 @{ENTRY_NAME}({_ENTRY_PARAMS}) {_ATTRIBUTES}")
