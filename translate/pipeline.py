"""The passes that every target wants."""

from ..ir import Program
from ..ir.reducible import make_reducible
from .passes.calls import trim_calls
from .passes.pairs import choose_widths
from .passes.simplify import simplify
from .passes.spins import place_yields


def optimize(program: Program) -> None:
    for function in program.functions:
        make_reducible(function)
        simplify(function)
    trim_calls(program)
    for function in program.functions:
        choose_widths(function)
    place_yields(program.kernel, program.spins_marked)
