"""From a module's images to a back end's code. This is the only place that orders the steps."""

from typing import Any, TypeVar

from ..ir import Program, Unsupported
from ..ir.inline import TooLarge, inline_calls
from ..ir.ops import sees_other_threads
from ..ir.outline import Outline
from ..ir.reducible import make_reducible
from ..ir.verify import verify
from .backends.base import Backend, DeviceBackend, Job
from .modules.builds import Build
from .modules.choice import Choice, DeviceModule
from .passes.calls import trim_calls
from .passes.expand import expand_compounds
from .passes.pairs import choose_widths
from .passes.simplify import simplify
from .passes.spaces import infer_spaces
from .passes.spins import guess_yields, place_yields

Piece = TypeVar("Piece")


def optimize(program: Program, backend: Backend[Any]) -> None:
    """The passes that every back end wants."""
    for function in program.functions:
        expand_compounds(function, backend.keeps)
    has_calls = len(program.functions) > 1
    inline_calls(program, backend.keeps_call)
    for function in program.functions:
        make_reducible(function)
    if isinstance(program, Outline):
        return guess_yields(program.kernel)
    for function in program.functions:
        simplify(function)
        if has_calls:
            infer_spaces(function)
    trim_calls(program)
    for function in program.functions:
        choose_widths(function)
        # A callee that only reads plain memory gives way in the loop that calls it.
        if function is program.kernel or any(map(sees_other_threads, function.ops())):
            place_yields(function, program.spins_marked)


def translate(
    module: DeviceModule, name: str, backend: Backend[Piece], number: int = 0
) -> Choice[Piece]:
    """A kernel's code, from the first image that lifts and that the back end does not refuse.

    `number` tells the module from others whose code goes into the same file.
    """

    def finish(build: Build, program: Program) -> Piece:
        try:
            optimize(program, backend)
            if backend.verifies:
                verify(program)
            return backend.kernel(Job(program, build.info(name), build, module.main, number))
        except Unsupported as error:
            raise build.with_instruction(name, error) from None

    if not isinstance(backend, DeviceBackend):
        return module.choose(name, finish, backend.takes_outlines)
    if callee := backend.question.callee:
        return module.choose_function(name, callee, finish)
    # The first tier runs machine code of any size, so native code must not come from another image.
    choice = module.choose(name, finish, backend.takes_outlines, final=(TooLarge,))
    last = choice.failures[-1] if choice.failures and not choice.build else None
    is_too_large = last and last.build.source == "sass" and isinstance(last.error, TooLarge)
    if is_too_large and backend.calls_first_tier:
        return module.choose_alone(name, choice.failures, finish)
    return choice
