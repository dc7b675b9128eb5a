"""Which calls stay calls on a CPU."""

from ....ir import Function


class CpuCalls:
    def keeps_call(self, callee: Function, calls: int) -> bool:
        return True
