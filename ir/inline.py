"""The inliner. Front ends make a function of each subroutine, and a back end says which stay."""

from collections import Counter
from collections.abc import Callable, Collection

from .cfg import Flow, reverse_postorder
from .nodes import Block, Edge, Function, Op, Program, Unsupported

MAX_INSTRUCTIONS = 500_000
TOO_LARGE = f"with its calls expanded it has over {MAX_INSTRUCTIONS} instructions"
# Whether a function that is called from so many places stays one.
Policy = Callable[[Function, int], bool]


class TooLarge(Unsupported):
    """Such a kernel can run only with far calls."""


def _callees(program: Program) -> dict[Function, list[Function]]:
    """For each function that the kernel reaches, one for each of its calls. Callees come first."""
    named = {each.name: each for each in program.functions[1:]}
    called = {
        function: [named[op.attrs["callee"]] for op in function.ops() if op.name == "call"]
        for function in program.functions
    }
    return {
        each: called[each] for each in reverse_postorder([program.kernel], called.__getitem__)[::-1]
    }


def plan(program: Program, keeps_call: Policy) -> list[Function]:
    """The callees that stay. Refuses a program that inlining the others would make too large."""
    callees = _callees(program)
    calls = Counter(callee for listed in callees.values() for callee in listed)
    kept = dict.fromkeys(each for each in calls if keeps_call(each, calls[each]))
    sizes: dict[Function, int] = {}
    for function, listed in callees.items():
        sizes[function] = function.size + sum(sizes[each] for each in listed if each not in kept)
    if sum(sizes[each] for each in (program.kernel, *kept)) > MAX_INSTRUCTIONS:
        raise TooLarge(TOO_LARGE)
    return list(kept)


def _splice(block: Block, call: Op, body: Function) -> Block:
    """End the block with a jump into the body. Returns the block that the body comes back to."""
    after = Block(call.results)
    for result in call.results:
        result.op = None
    block.ops.append(Op("jump", [], address=call.address, edges=[Edge(body.blocks[0], call.args)]))
    for end in (each.ops[-1] for each in body.blocks if each.ops[-1].name == "return"):
        end.name, end.args, end.edges = "jump", [], [Edge(after, end.args)]
    return after


def _inline_into(
    function: Function, names: Collection[str], take: Callable[[str], Function]
) -> None:
    for block in list(function.blocks):
        ops, block.ops = block.ops, []
        for op in ops:
            if op.name != "call" or op.attrs["callee"] not in names:
                block.ops.append(op)
                continue
            body = take(op.attrs["callee"])
            block = _splice(block, op, body)
            function.blocks += [*body.blocks, block]
            function.size += body.size
    function.blocks = Flow(function).blocks


def inline_calls(program: Program, keeps_call: Policy) -> None:
    """Arguments and results become the parameters of blocks, which a later pass removes."""
    kept, callees = plan(program, keeps_call), _callees(program)
    inlined = {
        each.name: each for each in callees if each is not program.kernel and each not in kept
    }
    uses = Counter(callee.name for listed in callees.values() for callee in listed)

    def take(name: str) -> Function:
        uses[name] -= 1
        return inlined[name].copy() if uses[name] else inlined[name]

    for function in (each for each, listed in callees.items() if listed):
        _inline_into(function, inlined, take)
    program.functions[1:] = kept
