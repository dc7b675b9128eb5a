"""General clean-up, and the driver for passes that replace operations."""

from collections.abc import Callable, Sequence

from ...ir import KIND, TRUE, Block, Builder, Const, Function, Kind, Op, Undefined, Value, undefined
from ...ir.cfg import Flow
from ...ir.ops import MEMORY_ACCESSES, REMOVABLE
from ...ir.peephole import assume

# Builds the replacement for an operation and returns its results, or None to keep it.
Replacement = Callable[[Builder, Op], Sequence[Value] | None]
Substitution = dict[Value, Value]


def resolve(substitution: Substitution, value: Value) -> Value:
    while value in substitution:
        value = substitution[value]
    return value


def rewrite(
    function: Function,
    replace: Replacement | None = None,
    substitution: Substitution | None = None,
) -> None:
    """Apply a replacement and a substitution, and simplify whatever depends on either."""
    substitution = {} if substitution is None else substitution
    function.blocks = Flow(function).blocks
    for block in function.blocks:
        ops, block.ops = block.ops, []
        b = Builder(block)
        for op in ops:
            b.address = op.address
            args = [resolve(substitution, arg) for arg in op.args]
            if op.name in MEMORY_ACCESSES and args[1] != TRUE:
                args = [arg if i == 1 else assume(arg, args[1]) for i, arg in enumerate(args)]
            changed, op.args = args != op.args, args
            results = replace(b, op) if replace else None
            if results is None and changed and KIND[op.name] is Kind.PURE:
                results = [b.make(op.name, op.results[0].type, *args, **op.attrs)]
            if results is None:
                block.ops.append(op)
            else:
                substitution.update(zip(op.results, results, strict=True))
    for block in function.blocks:
        for edge in block.edges:
            edge.args = [resolve(substitution, arg) for arg in edge.args]


def keep_params(block: Block, flow: Flow, keep: Callable[[Value], bool]) -> None:
    indices = [index for index, param in enumerate(block.params) if keep(param)]
    if len(indices) < len(block.params):
        block.params = [block.params[index] for index in indices]
        for _, edge in flow.incoming[block]:
            edge.args = [edge.args[index] for index in indices]


def remove_redundant_params(flow: Flow, blocks: Sequence[Block]) -> Substitution:
    """Drop the parameters of `blocks` that can hold only one value, and say which."""
    found: Substitution = {}
    count = -1
    while count != len(found):
        count = len(found)
        for block in blocks:
            edges = [edge for _, edge in flow.incoming[block]]
            for index, param in enumerate(block.params):
                values = {resolve(found, edge.args[index]) for edge in edges} - {param}
                defined = [value for value in values if not isinstance(value, Undefined)]
                if len(values) == 1 or (len(defined) == 1 and isinstance(defined[0], Const)):
                    found[param] = defined[0] if defined else undefined(param.type)
            keep_params(block, flow, lambda param: param not in found)
    return found


def remove_dead_code(function: Function) -> None:
    flow = Flow(function)
    function.blocks = flow.blocks
    sources = flow.sources()
    kept = {op for op in function.ops() if op.name not in REMOVABLE}
    work = [arg for op in kept for arg in op.args]
    live: set[Value] = set()
    while work:
        if (value := work.pop()) not in live:
            live.add(value)
            if value.op is None:
                work += sources.get(value, ())
            elif value.op not in kept:
                kept.add(value.op)
                work += value.op.args
    for block in flow.blocks:
        block.ops = [op for op in block.ops if op in kept]
    for block in flow.blocks[1:]:
        keep_params(block, flow, live.__contains__)


def _fold_branch(end: Op) -> bool:
    if end.name not in ("branch", "switch"):
        return False
    selector, first = end.args[0], end.edges[0]
    if isinstance(selector, Const):
        cases = end.attrs.get("cases", (1,))
        first = end.edges[cases.index(selector.bits) if selector.bits in cases else -1]
    elif any((edge.target, edge.args) != (first.target, first.args) for edge in end.edges):
        return False
    end.name, end.args, end.attrs, end.edges = "jump", [], {}, [first]
    return True


def _skip_empty_blocks(block: Block) -> None:
    for edge in block.edges:
        seen = {block}
        while (target := edge.target) not in seen and not target.params:
            if target.ops[0].name != "jump":
                break
            seen.add(target)
            edge.target, edge.args = target.edges[0].target, list(target.edges[0].args)


def _merge_chains(function: Function) -> None:
    flow = Flow(function)
    merged: set[Block] = set()
    for block in flow.blocks:
        while block not in merged and block.ops[-1].name == "jump":
            target = block.successors[0]
            if len(flow.incoming[target]) > 1 or target.params:
                break
            block.ops[-1:] = target.ops
            merged.add(target)
    function.blocks = [block for block in flow.blocks if block not in merged]


def simplify(function: Function) -> None:
    """Fold constants and branches, and remove redundant parameters, blocks and operations."""
    while True:
        folded = [block for block in function.blocks if _fold_branch(block.ops[-1])]
        flow = Flow(function)
        substitution = remove_redundant_params(flow, flow.blocks[1:])
        if not folded and not substitution:
            break
        rewrite(function, substitution=substitution)
    remove_dead_code(function)
    for block in function.blocks:
        _skip_empty_blocks(block)
    _merge_chains(function)
