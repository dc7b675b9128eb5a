"""Whole kernels, with what a driver would run before their first instruction."""

from collections.abc import Container

from ...fatbin import Kernel
from ...ir import Program, Unsupported
from ...ir.idioms.places import RESERVED_SHARED
from ...ir.idioms.tensor_memory import begin_with_reset
from ...ir.outline import Outline
from .alone import lift_alone as lift_own_code
from .control import lift as lift_code
from .outliner import outline as outline_code

# A driver runs code of its own before a kernel that lists such a fragment. It sets up the words in
# which ptxas keeps track of allocations. Their layout changed with CUDA 13.
_EARLY_FRAGMENTS, _LATE_FRAGMENTS = {4, 5}, {6, 7}
_PREFIX = "__nv_reservedSMEM_"
_EARLY_BARRIER, _LATE_BARRIER, _LATE_PARITY = "tmem_allocation_pipeline_mbarrier", 8, 16


def _add_entry_code(kernel: Kernel, program: Program) -> None:
    fragments = set(kernel.entry_fragments)
    if not fragments & (_EARLY_FRAGMENTS | _LATE_FRAGMENTS):
        if kernel.uses_tensor_memory:
            begin_with_reset(program)
        return
    reserved = (each for each in kernel.cubin.elf.symbols if each.name.startswith(_PREFIX))
    words = {each.name.removeprefix(_PREFIX): each for each in reserved if each.size}
    late = words.get("tcgen05_partition")
    if not (late if fragments & _LATE_FRAGMENTS else words):
        raise Unsupported("it does not say where its tensor memory's allocations are recorded")
    start = min(each.value for each in words.values())
    span = range(start, max(each.value + each.size for each in words.values()))
    if span.stop > RESERVED_SHARED:
        raise Unsupported("its tensor memory's allocations are recorded in an unknown place")
    if late and fragments & _LATE_FRAGMENTS:
        places = [late.value + _LATE_BARRIER, late.value + _LATE_PARITY]
    else:
        names = _EARLY_BARRIER, f"{_EARLY_BARRIER}_parity"
        places = [words[name].value for name in names] if words.keys() >= {*names} else []
    begin_with_reset(program, span, *places)


def lift(kernel: Kernel, foreign: Container[str] = ()) -> Program:
    _add_entry_code(kernel, program := lift_code(kernel, foreign))
    return program


def lift_alone(kernel: Kernel) -> Program:
    """For a kernel that is too large with its calls expanded. They are far."""
    _add_entry_code(kernel, program := lift_own_code(kernel))
    return program


def outline(kernel: Kernel) -> Outline:
    _add_entry_code(kernel, program := outline_code(kernel))
    return program
