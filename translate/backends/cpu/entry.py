"""Whole functions: the kernel's sweep over a block's warps, with its waits, and callees.

A warp that must wait returns to the sweep, and is resumed after that operation in a later one.
The values that it still needs live in its frame.
"""

from ....ir import FALSE, I32, Block, Const, Op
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
from .writer import LlvmModule

ENTRY_NAME = "kernel"
_ENTRY_PARAMS = (
    f"ptr noalias readonly dereferenceable({LAUNCH_INFO_SIZE}) %launch, "
    f"ptr noalias readonly %param, "
    "ptr %shared, ptr %locals, ptr %warps, ptr noalias align 64 %frames"
)
_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512" "probe-stack"="inline-asm"'
_WITHIN_WARP = ("warp_sync", "whole_warp", "exchange", "reconverge")
_WAITS = {
    "barrier": Wait.BARRIER,
    "barrier_count": Wait.BARRIER,
    "arrive": Wait.ARRIVE,
    "warp_sync": Wait.WARP_SYNC,
    "whole_warp": Wait.WARP_SYNC,
    "reconverge": Wait.RECONVERGE,
    "yield": Wait.YIELD,
    "exchange": Wait.EXCHANGE,
    "cluster_arrive": Wait.CLUSTER_ARRIVE,
    "cluster_wait": Wait.CLUSTER_WAIT,
}


def write_callee(module: LlvmModule, name: str, facts: Uniformity) -> None:
    body = BodyWriter(module, facts, set())
    body.reset("%mask")
    body.enter()
    body.write_steps()
    body.w.label(DONE)
    body.w.do("ret void")
    params = f"{CALLEE_PARAMS}, ptr noalias %exchange, i32 %mask"
    body.w.finish(f"internal void {module.callee(name)}({params}) noinline {_ATTRIBUTES}")


def _is_plain_barrier(op: Op) -> bool:
    return op.name == "barrier" and op.args == [Const(I32, 0)] * 2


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
        self.again = self.w.variable("i32")
        if not self.waits:
            self.mode = Mode.STRAIGHT
        elif facts.independent or not all(map(_is_plain_barrier, self.waits.values())):
            self.mode = Mode.SCHEDULED
        else:
            self.mode = Mode.BARRIERS

    @property
    def frame_size(self) -> int:
        return self.lanes.frame_size + -self.lanes.frame_size % FRAME_ALIGNMENT

    def _state(self, field: str) -> str:
        return self.w.offset("%state", WARP_FIELDS[field])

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
        elif op.name == "yield":
            details[0] = op.attrs["to_lanes"]
        elif op.args:
            number, count, votes = (*op.args, FALSE)[:3]
            details = [lanes.first(number), lanes.first(count), lanes.where(votes)]
        point, kind = self.points[block], _WAITS[op.name].value
        return lanes.any(
            w.runtime("wait", "%warp", lanes.mask, point, kind, *details, lanes.scratch)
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
            w.store("i32", lanes.mask, self._state("running"))
            w.store("i32", str(self.points[block]), self._state("resume"))
            w.store("i32", "1", self.again)
            w.go(stop)
        else:
            if op.name == "reconverge":
                ask = w.fresh("ask")
                w.branch(lanes.any(w.load("i32", self._state("waiting"))), ask, go_on)
                w.label(ask)
            w.branch(self._ask_scheduler(block, op), stop, go_on)
        w.label(stop)
        self.dispatch(self.divergence.others[block])
        w.label(resume)
        w.store("i32", "%running", mask)
        w.go(go_on)
        w.label(go_on)
        lanes.at_hand = {}
        lanes.mask = self.known_mask(block, w.load("i32", mask))
        if op.name == "exchange":
            receive(lanes, op.results, w.runtime("exchanged", "%warp"))
        elif op.name == "barrier_count":
            lanes.define(op.results[0], Forms([w.load("i32", self._state("votes"))]))

    def _start_warp(self) -> None:
        w, geometry = self.w, self.facts.geometry
        w.do(f"%thread = mul nuw nsw i32 %warp, {geometry.width}")
        w.do("%index = zext i32 %warp to i64")
        if self.mode is Mode.STRAIGHT:
            absent = w(f"and i32 {w('sub i32 0, %threads')}, {geometry.width - 1}")
            tail = self.lanes.full if self.starts_full else w(f"lshr i32 -1, {absent}")
            last = w("icmp eq i32 %warp, %last")
            w.do("%local = getelementptr i8, ptr %locals, i64 0")
            self.reset(w(f"select i1 {last}, i32 {tail}, i32 {self.lanes.full}"))
            return
        stride = w.load("i64", w.offset("%launch", LAUNCH_FIELDS["local_stride"]))
        for name, array, size in (
            ("local", "locals", stride),
            ("state", "warps", WARP_STATE_SIZE),
            ("frame", "frames", "%frame_size"),
        ):
            w.do(f"%{name} = getelementptr i8, ptr %{array}, i64 {w(f'mul i64 %index, {size}')}")
        w.do(f"%running = load i32, ptr {self._state('running')}")
        w.branch(self.lanes.any("%running"), "run", "next")
        w.label("run")
        w.store("i32", "0", self._state("running"))
        self.reset("%running")
        if self.mode is Mode.SCHEDULED:
            w.store("i32", w.load("i32", self._state("live")), self.live)
        cases = " ".join(
            f"i32 {n}, label %{self.name('resume', b)}" for b, n in self.points.items()
        )
        w.do(f"switch i32 {w.load('i32', self._state('resume'))}, label %start [{cases}]")
        w.label("start")

    def write(self) -> None:
        w, geometry = self.w, self.facts.geometry
        fixed = self.size is Size.FIXED
        threads = geometry.threads if fixed else w.load("i32", w.offset("%param", THREADS_OFFSET))
        w.do(f"%threads = add i32 {threads}, 0")
        w.do(f"%last = udiv i32 {w('sub i32 %threads, 1')}, {geometry.width}")
        w.store("i32", "0", self.again)
        w.go("sweep")
        w.label("sweep")
        w.do("%warp = phi i32 [0, %entry], [%following, %next]")
        self._start_warp()
        self.enter()
        self.write_steps()
        w.label(DONE)
        if self.mode is Mode.SCHEDULED:
            w.store("i32", w.load("i32", self.live), self._state("live"))
        w.go("next")
        w.label("next")
        w.do("%following = add nuw nsw i32 %warp, 1")
        w.branch(w("icmp ule i32 %following, %last"), "sweep", "end")
        w.label("end")
        w.do(f"ret i32 {w.load('i32', self.again)}")
        w.prologue.append(f"  %frame_size = add i64 {self.frame_size}, 0")
        w.finish(f"signext i32 @{ENTRY_NAME}({_ENTRY_PARAMS}) {_ATTRIBUTES}")
