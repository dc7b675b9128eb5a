"""A kernel's own code in SSA form, with far calls. Its callees find their registers in cells.

A callee may read any register. To keep each alive until the call would give every block hundreds of
parameters, so a block that writes one also sets its cell.
"""

from collections import defaultdict

from ...fatbin import Kernel
from ...ir import Block, Function, Program, Value
from ...ir.cfg import Flow
from ..operands import TRUE, ZERO
from .banks import Banks
from .cells import cell_of
from .control import FunctionLifter, KernelLifter, code_of
from .machine import SassMachine, Slot, slot_type

_COUNTS = {"R": ZERO, "UR": ZERO, "P": TRUE, "UP": TRUE}
_REGISTERS = [(file, number) for file, count in _COUNTS.items() for number in range(count)]


class _Machine(SassMachine):
    def __init__(self, function: Function, banks: Banks, sm: int, is_callee: bool) -> None:
        super().__init__(function, banks, sm, is_callee)
        self.written_in = defaultdict[Block, set[Slot]](set)

    def put(self, slot: Slot, value: Value) -> None:
        super().put(slot, value)
        self.written_in[self.b.block].add(slot)


class _Caller(FunctionLifter):
    machine = _Machine
    m: _Machine

    def call_far(self, target: Value, back: int) -> None:
        """A callee may change any register. The reads that nothing needs are removed later."""
        b, variables = self.m.b, self.m.variables
        b.end("jump", [], [block := variables.side_block(b)])
        b.enter(block)
        super().call_far(target, back)
        for slot in _REGISTERS:
            variables.write(block, slot, b.append("get", [], [slot_type(slot)], **cell_of(slot))[0])

    def _seen_by_calls(self) -> dict[Block, set[Slot]]:
        """For each block, the registers that can keep their values from its end to a call."""
        flow, written = Flow(self.function), self.m.written_in
        every = {*self.m.written}.intersection(_REGISTERS)
        found, work = {block: set[Slot]() for block in flow.blocks}, list(flow.blocks)
        while work:
            block = work.pop()
            before = every if block.ops[0].name == "far_call" else found[block] - written[block]
            for source in (it for it, _ in flow.incoming[block] if not before <= found[it]):
                found[source] |= before
                work.append(source)
        return found

    def finish(self) -> None:
        m = self.m
        for block, seen in self._seen_by_calls().items():
            end = block.ops.pop()
            m.b.enter(block)
            m.b.address = end.address
            for slot in sorted(seen & m.written_in[block]):
                value = m.variables.read(block, slot, slot_type(slot))
                m.b.append("set", [value], (), **cell_of(slot))
            block.ops.append(end)
        super().finish()


class _AloneLifter(KernelLifter):
    def function_lifter(self, entry: int, is_callee: bool) -> FunctionLifter:
        return _Caller(self, entry, is_callee)


def lift_alone(kernel: Kernel) -> Program:
    return _AloneLifter(code_of(kernel, alone=kernel.symbol.value)).lift(is_callee=False)[0]
