"""Address spaces for generic accesses, where inlining has shown what a pointer is made of."""

from ...ir import Builder, Function, Op
from ...ir.idioms.places import in_window
from ...ir.ops import MEMORY_ACCESSES, SIGNATURES
from .simplify import rewrite


def _is_generic(op: Op) -> bool:
    return op.name in MEMORY_ACCESSES and op.attrs["space"] == "generic"


def _narrow(b: Builder, op: Op) -> None:
    found = in_window(b, op.args[0]) if _is_generic(op) else None
    if found and found[0] in SIGNATURES[op.name].attrs["space"]:
        op.attrs["space"], op.args[0] = found


def infer_spaces(function: Function) -> None:
    if any(map(_is_generic, function.ops())) and any(op.name == "window" for op in function.ops()):
        rewrite(function, _narrow)
