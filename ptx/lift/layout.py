"""What a kernel can reach, and where its parameters and its shared variables lie."""

from collections.abc import Container, Iterable
from functools import cached_property

from ...ir.cfg import reverse_postorder
from ...ir.idioms.launches import kernel_handle
from ...ir.idioms.places import RESERVED_SHARED
from ..module import PtxModule
from ..syntax import Function, Variable

# No function in machine code has such an address, so a pointer from there matches none of ours.
_FIRST_FUNCTION, _FUNCTION_STEP = 0x7000_0000, 16
_DYNAMIC_ALIGNMENT = 16


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def pack(variables: Iterable[Variable], start: int = 0) -> tuple[dict[Variable, int], int]:
    """Each variable's offset, and where the last one ends."""
    offsets: dict[Variable, int] = {}
    for each in variables:
        offsets[each] = aligned(start, each.alignment)
        start = offsets[each] + each.size
    return offsets, start


def function_address(module: PtxModule, function: Function) -> int:
    if function.is_kernel:
        return kernel_handle(function.name)
    return _FIRST_FUNCTION + _FUNCTION_STEP * module.functions.index(function)


class Layout:
    """Shared memory starts with the system's part. What is sized at launch comes last."""

    def __init__(self, module: PtxModule, kernel: Function, foreign: Container[str] = ()) -> None:
        self.module, self.kernel, self.foreign = module, kernel, foreign
        self.parameters, self.parameter_size = pack(kernel.parameters if kernel.is_kernel else ())

    def _named_by(self, symbol: Variable | Function) -> Iterable[Variable | Function]:
        if isinstance(symbol, Variable):
            return (self.module.symbols[pointer.target] for pointer in symbol.pointers)
        if not symbol.body or (symbol.is_kernel and symbol is not self.kernel):
            return ()
        through_pointers = self.module.address_taken if self.module.body(symbol).indirect else ()
        return (*self.module.body(symbol).symbols, *through_pointers)

    @cached_property
    def reached(self) -> list[Variable | Function]:
        """In the order of the text."""
        start: list[Variable | Function] = [self.kernel]
        return sorted(reverse_postorder(start, self._named_by), key=lambda each: each.at)

    def variables_in(self, *spaces: str) -> list[Variable]:
        return [v for v in self.reached if isinstance(v, Variable) and v.space in spaces]

    @cached_property
    def _shared(self) -> tuple[dict[Variable, int], int]:
        every = self.variables_in("shared")
        dynamic = [each for each in every if each.linkage == "extern" or not each.size]
        offsets, end = pack((each for each in every if each not in dynamic), RESERVED_SHARED)
        for each in dynamic:
            end = aligned(end, max(each.alignment, _DYNAMIC_ALIGNMENT))
        return offsets | dict.fromkeys(dynamic, end), end

    @property
    def shared(self) -> dict[Variable, int]:
        return self._shared[0]

    @property
    def shared_end(self) -> int:
        return self._shared[1]

    @property
    def uses_pointers(self) -> bool:
        """Whether it calls through a pointer, or can come by a function's address."""
        defined = (f for f in self.reached if isinstance(f, Function) and f.body)
        bodies = [self.module.body(f) for f in defined if f is self.kernel or not f.is_kernel]
        targets = (p.target for v in self.variables_in("global", "const") for p in v.pointers)
        named = [*map(self.module.symbols.get, targets), *(f for it in bodies for f in it.taken)]
        takes = any(isinstance(each, Function) and not each.is_kernel for each in named)
        return takes or any(body.indirect for body in bodies)
