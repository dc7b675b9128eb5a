"""Finding the errors in a whole module, as a driver does when it is given text."""

from ..ir import Unsupported
from .lift.registry import is_in_isa, lifter_for
from .module import PtxModule

# In a later version, an instruction that we have not heard of may well be valid.
NEWEST_VERSION = (9, 0)


def check(module: PtxModule) -> None:
    """Raise `PtxError` for the first. What is valid but cannot be lifted is no error."""
    for function in module.functions:
        instructions = module.body(function).instructions
        forms = {(each.opcode, len(each.operands)): each.at for each in reversed(instructions)}
        for (code, count), at in sorted(forms.items(), key=lambda item: item[1]):
            if module.version > NEWEST_VERSION and not is_in_isa(code):
                continue
            if not is_in_isa(code):
                raise module.source.error(at, f"{code.name} is not an instruction")
            try:
                counts = lifter_for(code).counts
            except Unsupported:
                continue
            if count not in counts:
                raise module.source.error(at, f"{code.text} cannot have {count} operands")
