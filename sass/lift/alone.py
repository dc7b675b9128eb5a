"""A kernel's own code in SSA form, with far calls. Its callees find their registers in cells."""

from ...fatbin import Kernel
from ...ir import Block, Program, Undefined, Value
from ..operands import TRUE, ZERO
from .cells import cell_of
from .control import FunctionLifter, KernelLifter, code_of
from .machine import slot_type

_COUNTS = {"R": ZERO, "UR": ZERO, "P": TRUE, "UP": TRUE}
_REGISTERS = [(file, number) for file, count in _COUNTS.items() for number in range(count)]


class _Caller(FunctionLifter):
    def __init__(self, owner: KernelLifter, entry: int, is_callee: bool) -> None:
        super().__init__(owner, entry, is_callee)
        self._before_calls: list[Block] = []

    def call_far(self, target: Value, back: int) -> None:
        """A callee may change any register. The reads that nothing needs are removed later."""
        b, variables = self.m.b, self.m.variables
        self._before_calls.append(b.block)
        b.end("jump", [], [block := variables.side_block(b)])
        b.enter(block)
        super().call_far(target, back)
        for slot in _REGISTERS:
            variables.write(block, slot, b.append("get", [], [slot_type(slot)], **cell_of(slot))[0])

    def finish(self) -> None:
        """Only now is it known which registers the kernel writes. The others' cells are right."""
        m = self.m
        for block in self._before_calls:
            end = block.ops.pop()
            m.b.enter(block)
            m.b.address = end.address
            for slot in (each for each in m.written if each[0] in _COUNTS):
                if not isinstance(
                    value := m.variables.read(block, slot, slot_type(slot)), Undefined
                ):
                    m.b.append("set", [value], (), **cell_of(slot))
                    self.function.size += 1
            block.ops.append(end)
        super().finish()


class _AloneLifter(KernelLifter):
    def function_lifter(self, entry: int, is_callee: bool) -> FunctionLifter:
        return _Caller(self, entry, is_callee)


def lift_alone(kernel: Kernel) -> Program:
    return _AloneLifter(code_of(kernel, alone=kernel.symbol.value)).lift(is_callee=False)[0]
