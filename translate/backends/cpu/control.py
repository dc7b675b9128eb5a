"""Control flow for a vector of lanes.

Each step of `Flow.order` has a variable with the lanes that wait for it. Taking an edge adds
lanes there and hands over their arguments; then control goes to the earliest step that may have
lanes, as `Divergence` has worked out. Where lanes cannot part, this folds to plain branches.
"""

from collections import Counter
from collections.abc import Callable

from ....ir import KIND, Block, Edge, Kind, Op, Undefined, Value
from ....ir.cfg import Loop, Step, reverse_postorder
from ....ir.ops import TRAPS
from ...analysis.divergence import ends_at_once
from ...analysis.uniformity import Uniformity, wait_of
from ...passes.structure import is_slow_path
from .arithmetic import write_pure
from .atomics import write_atomic
from .calls import COPY_MARKS
from .checks import write_check, write_guard
from .collective import COLLECTIVES, SERVICES, receive, send, write_call
from .lanes import Forms, Lanes
from .memory import write_access
from .neighbours import PASSED, join_neighbours, write_load_again
from .products import Products, has_fragments
from .quads import write_copy, write_load_matrices
from .spots import mark_spot
from .strips import Strip, arrange, write_strip
from .tiles.code import write_tile
from .writer import RARELY, LlvmModule, Writer, literal

DONE = "done"
_SMALL_KERNEL = 1500  # operations
_WRITERS: dict[str, Callable[[Lanes, Op], None]] = {
    "load": write_access,
    "store": write_access,
    "atomic": write_atomic,
    "compare_swap": write_atomic,
    "load_matrices": write_load_matrices,
    "copy_async": write_copy,
    "check_access": write_check,
    "guard_access": write_guard,
}


class BodyWriter:
    """Writes a function's blocks. Control leaves them for the label `DONE`."""

    def __init__(
        self, module: LlvmModule, facts: Uniformity, kept_across_waits: set[Value]
    ) -> None:
        self.w = w = Writer(module)
        self.facts, self.flow, self.divergence = facts, facts.flow, facts.divergence
        self.lanes = Lanes(w, facts, kept_across_waits)
        self.live = w.variable("i32")
        self.starts_full = facts.geometry.width == 1
        self.has_frames = False
        self._products = Products(self.lanes)
        self._uses = Counter(v for b in self.flow.blocks for op in b.ops for v in op.operands())
        self.is_small = sum(len(block.ops) for block in self.flow.blocks) <= _SMALL_KERNEL
        self._steps = [step for step in self.flow.order if step in self.divergence.others]
        blocks = [step for step in self._steps if isinstance(step, Block)]
        self._waiting = {block: w.variable("i32") for block in blocks}
        self._incoming = {p: self.lanes.new_slot(p) for block in blocks[1:] for p in block.params}
        losing = (
            block
            for block in blocks
            if (block in self.divergence.splitting or self.divergence.others[block])
            and any(end.ops[-1].name == "exit" for end in (block, *block.successors))
        )
        # Lanes that exit while others go on can be missing from whatever runs afterwards.
        roots = [target for block in losing for target in self._later(block)]
        self.thinned = set(reverse_postorder(roots, lambda block: block.successors))

    def _later(self, block: Block) -> list[Block]:
        steps = self.divergence.members(self.divergence.others[block])
        return [*block.successors, *map(_block_of, steps)]

    def name(self, kind: str, step: Step) -> str:
        return f"{kind}{self.flow.position[step]}"

    def reset(self, mask: str) -> None:
        """Set up for a run of the lanes in `mask`, which are the warp's live ones by default."""
        for variable in self._waiting.values():
            self.w.store("i32", "0", variable)
        for slot in self._incoming.values():
            self.lanes.forget(slot)
        self.w.store("i32", mask, self.live)
        self.lanes.mask = mask

    def enter(self) -> None:
        entry = self.flow.blocks[0]
        self.w.store("i32", self.lanes.mask, self._waiting[entry])
        self.w.go(self.name("body", entry))

    def write_steps(self) -> None:
        w = self.w
        for step in self._steps:
            block = _block_of(step)
            w.label(self.name("check", step))
            wanted = self.lanes.any(w.load("i32", self._waiting[block]))
            hint = RARELY if is_slow_path(block) else ""
            w.branch(wanted, self.name("body", block), self.name("skip", step), hint)
            w.label(self.name("skip", step))
            self._forget_arguments(block)
            self.dispatch(self.divergence.others[step])
            if isinstance(step, Block):
                self._write_block(step)

    def dispatch(self, steps: int, certain: int = 0) -> None:
        """Go to the earliest of `steps`. The one in `certain` is known to have lanes."""
        if not steps:
            self.w.go(DONE)
        elif steps & -steps == certain:
            self.w.go(self.name("body", _block_of(self.divergence.earliest(steps))))
        else:
            self.w.go(self.name("check", self.divergence.earliest(steps)))

    def _forget_arguments(self, block: Block) -> None:
        for param in block.params:
            if param in self._incoming:
                self.lanes.forget(self._incoming[param])

    def known_mask(self, block: Block, otherwise: str) -> str:
        """The running lanes, in the form that tells LLVM the most."""
        if self.lanes.width == 1:
            return self.lanes.full
        if self.divergence.others[block] or block in self.facts.independent:
            return otherwise
        if self.starts_full and block not in self.thinned:
            return self.lanes.full
        return self.w.load("i32", self.live)

    def start_afresh(self) -> None:
        """At a place that can be reached from elsewhere."""
        self.lanes.at_hand = {}

    def _write_block(self, block: Block) -> None:
        w, lanes = self.w, self.lanes
        w.label(self.name("body", block))
        self.start_afresh()
        lanes.mask = self.known_mask(block, w.load("i32", self._waiting[block]))
        w.store("i32", "0", self._waiting[block])
        if block is self.flow.blocks[0]:
            receive(lanes, block.params, "%exchange")
        else:
            for param in block.params:
                lanes.define(param, lanes.read(self._incoming[param], param))
        self._forget_arguments(block)
        self._products = Products(lanes)
        lanes.is_hot = self.is_small or block in self.flow.loop_of
        if wait := wait_of(block):
            mark_spot(lanes, wait, is_first=True)
            self.write_wait(block, wait)
        joins = lanes.is_hot and not w.module.traits.strict
        ops = join_neighbours(block.ops, self.facts) if joins else block.ops
        for index, it in enumerate(arrange(Block(block.params, ops), self.facts)):
            w.note_address(it.address)
            mark_spot(lanes, it, is_first=not index)
            if isinstance(it, Strip):
                write_strip(lanes, it)
            else:
                self._write_op(it)
        mark_spot(lanes, block.ops[-1], is_first=len(block.ops) == 1)
        w.note_address(block.ops[-1].address)
        self._write_end(block, block.ops[-1])

    def write_wait(self, block: Block, op: Op) -> None:
        """Only a kernel can suspend. In a callee the lanes have reconverged already."""

    def _write_op(self, op: Op) -> None:
        lanes = self.lanes
        if KIND[op.name] is Kind.PURE:
            write_pure(lanes, op)
        elif PASSED in op.attrs:
            write_load_again(lanes, op)
        elif op.name in _WRITERS:
            _WRITERS[op.name](lanes, op)
        elif op.name == "matrix_product" and has_fragments(op):
            self._products.write(op, all(self._uses[each] == 1 for each in op.args[-4:]))
        elif op.name == "tile":
            write_tile(lanes, op, self.has_frames)
        elif op.name in COLLECTIVES:
            lanes.define(op.results[0], COLLECTIVES[op.name](lanes, op))
        elif op.name in ("call", "host_call", *SERVICES):
            write_call(lanes, op)
        elif op.name == "live_lanes":
            lanes.define(op.results[0], Forms([self.w.load("i32", self.live)]))
        elif op.name == "fence":
            scope = ' syncscope("singlethread")' if op.attrs["scope"] == "block" else ""
            # Code that asks for less than seq_cst gets that from a GPU, and may count on it.
            order = op.attrs["order"] if op.attrs["order"] in ("acquire", "release") else "seq_cst"
            self.w.do(f"fence{scope} {order}")
        else:
            assert KIND[op.name] in (Kind.LAUNCH, Kind.WAIT) or op.name in COPY_MARKS, op.name

    def _finish_lanes(self, end: Op, mask: str) -> None:
        w = self.w
        if end.name == "trap":
            with w.only_if(self.lanes.any(mask), RARELY):
                w.runtime("trap", TRAPS.index(end.attrs["reason"]), end.address)
                w.do("unreachable")
                w.label(w.fresh("never"))
        elif end.name == "return":
            send(self.lanes, end.args, "%exchange")
        else:
            rest = w(f"and i32 {w.load('i32', self.live)}, {w(f'xor i32 {mask}, -1')}")
            w.store("i32", rest, self.live)

    def _take(self, edge: Edge, mask: str, merging: bool) -> None:
        w, lanes, target = self.w, self.lanes, edge.target
        if ends_at_once(target):
            self._finish_lanes(target.ops[0], mask)
            return
        at_hand = lanes.at_hand
        lanes.at_hand = {value: Forms(**vars(forms)) for value, forms in at_hand.items()}
        for param, arg in zip(target.params, edge.args, strict=True):
            if not isinstance(arg, Undefined):
                lanes.write(self._incoming[param], param, arg, mask if merging else None)
        lanes.at_hand = at_hand
        if merging:
            mask = w(f"or i32 {w.load('i32', self._waiting[target])}, {mask}")
        w.store("i32", mask, self._waiting[target])

    def _edge_masks(self, end: Op) -> list[str]:
        w, lanes, selector = self.w, self.lanes, end.args[0]
        if end.name == "branch":
            masks = [lanes.where(selector)]
        else:
            kind, vector = lanes.vector_type(selector.type), lanes.vector(selector)
            cases = (literal(selector.type, case) for case in end.attrs["cases"])
            tests = (w(f"icmp eq {kind} {vector}, splat (i32 {case})") for case in cases)
            masks = [lanes.both(lanes.mask, lanes.compress(test)) for test in tests]
        rest = lanes.mask
        for mask in masks:
            rest = w(f"xor i32 {rest}, {mask}")
        return [*masks, rest]

    def _write_end(self, block: Block, end: Op) -> None:
        w, lanes, steps = self.w, self.lanes, self.divergence.others[block]
        merging = set(self.divergence.merging_edges(block))
        if not end.edges:
            self._finish_lanes(end, lanes.mask)
            self.dispatch(steps)
        elif block in self.divergence.splitting:
            for edge, mask in zip(end.edges, self._edge_masks(end), strict=True):
                if edge in merging and edge.args:
                    with w.only_if(lanes.any(mask)):
                        self._take(edge, mask, merging=True)
                else:
                    self._take(edge, mask, edge in merging)
                steps |= self.divergence.edge_bit(block, edge)
            self.dispatch(steps)
        else:
            labels = [w.fresh("edge") for _ in end.edges]
            self._choose(end, labels)
            for label, edge in zip(labels, end.edges, strict=True):
                w.label(label)
                self._take(edge, lanes.mask, edge in merging)
                bit = self.divergence.edge_bit(block, edge)
                self.dispatch(steps | bit, certain=bit)

    def _choose(self, end: Op, labels: list[str]) -> None:
        if end.name == "jump":
            self.w.go(labels[0])
        elif end.name == "branch":
            self.w.branch(self.lanes.scalar(end.args[0]), *labels)
        else:
            selector, pairs = end.args[0], zip(end.attrs["cases"], labels, strict=False)
            cases = " ".join(
                f"i32 {literal(selector.type, n)}, label %{label}" for n, label in pairs
            )
            self.w.do(f"switch i32 {self.lanes.scalar(selector)}, label %{labels[-1]} [{cases}]")


def _block_of(step: Step) -> Block:
    return step.header if isinstance(step, Loop) else step
