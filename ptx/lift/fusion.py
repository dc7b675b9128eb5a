"""Which products are fused into which sums.

Where no rounding mode is named, PTX leaves this open, and the last place of the result depends on
it. These are the rules that ptxas was seen to follow: a product is fused if it is used only by sums
in its own run, and of two the one with fewer uses wins, or else the first.
"""

from collections import Counter
from functools import lru_cache
from itertools import chain

from ..syntax import Instruction, Opcode, Register
from .graph import Graph

_ROLES = {"mul": "product", "div": "product", "add": "sum", "sub": "sum", "neg": "sign"}
_FORMS = {"product": {"ftz", "approx", "full"}, "sum": {"ftz", "sat"}, "sign": {"ftz"}}


@lru_cache(maxsize=1 << 14)
def _role(code: Opcode) -> str | None:
    role = _ROLES.get(code.name)
    real = len(code.kinds) == 1 and code.kind[0] not in "su"
    return role if role and real and code.modifiers <= _FORMS[role] else None


def _alike(first: Opcode, second: Opcode) -> bool:
    return first.kind == second.kind and ("ftz" in first.modifiers) == ("ftz" in second.modifiers)


def _fuse(run: list[Instruction], graph: Graph, mentions: Counter[object]) -> dict[int, int]:
    origins: dict[Register, Instruction] = {}
    unseen, uses = Counter[int](), Counter[int]()
    sums: list[tuple[Instruction, dict[int, int]]] = []
    for each in run:
        if each.opcode.name == "call":
            origins.clear()
        if not (role := _role(each.opcode)) or not each.operands:
            continue
        result, *sources = each.operands
        found = {
            index: origins[source]
            for index, source in enumerate(sources, 1)
            if source in origins and _alike(origins[source].opcode, each.opcode)
        }
        if role == "sum":
            products = {index: origin.at for index, origin in found.items()}
            sums.append((each, products))
            unseen.subtract(set(products.values()))
            uses.update(products.values())
            continue
        origin, plain = (
            each if role == "product" else found.get(1),
            result not in graph.body.grouped,
        )
        if origin and plain and result in graph.written_once and not each.guard:
            origins[result] = origin
            unseen[origin.at] += mentions[result] - 1 - (origin is not each)
    fused: dict[int, int] = {}
    for each, products in sums:
        if choices := [index for index, at in products.items() if not unseen[at]]:
            fused[each.at] = min(choices, key=lambda index: uses[products[index]])
            unseen.update(products[index] for index in choices if index != fused[each.at])
    return fused


def fusions(graph: Graph) -> dict[int, int]:
    """For each sum that takes a product whole, by its place in the text: which operand that is."""
    if not any(_role(each) == "product" for each in {each.opcode for each in graph.code}):
        return {}
    mentions = Counter[object](chain.from_iterable(each.operands for each in graph.code))
    runs = (_fuse(graph.run(start), graph, mentions) for start in graph.order)
    return {at: index for fused in runs for at, index in fused.items()}
