"""Giving values their natural width: register pairs are fused, and pairs of words are split."""

from ...ir import I32, I64, Block, Builder, Function, Op, Value
from ...ir.cfg import Flow
from ...ir.ops import is_strong
from .simplify import Substitution, rewrite, simplify


def _computed_with(function: Function) -> set[Value]:
    """The values with a use other than as the data of a store."""
    return {
        value
        for op in function.ops()
        for value in (op.args[:2] if op.name == "store" else op.operands())
    }


def _fuse_params(function: Function) -> bool:
    flow = Flow(function)
    home = {param: block for block in flow.blocks[1:] for param in block.params}
    used = _computed_with(function)
    work = [op.results[0] for op in function.ops() if op.name == "pack" and op.results[0] in used]
    substitution: Substitution = {}
    while work:
        op = work.pop().made_by("pack")
        if op is None:
            continue
        low, high = op.args
        block = home.get(low)
        if block is None or block is not home.get(high) or low is high:
            continue
        del home[low], home[high]
        places = [block.params.index(low), block.params.index(high)]
        block.params.append(wide := Value(I64))
        for source, edge in flow.incoming[block]:
            end = source.ops.pop()
            b = Builder(source)
            b.address = end.address
            edge.args.append(b.pack(*(edge.args[place] for place in places)))
            source.ops.append(end)
            work.append(edge.args[-1])
        b = Builder(Block())
        b.address = block.ops[0].address
        substitution |= {low: b.low(wide), high: b.high(wide)}
        block.ops[:0] = b.block.ops
    if substitution:
        rewrite(function, substitution=substitution)
        simplify(function)
    return bool(substitution)


def _split_accesses(function: Function) -> None:
    whole = {v for op in function.ops() if op.name not in ("trunc", "high") for v in op.operands()}

    def split(b: Builder, op: Op) -> list[Value] | None:
        if is_strong(op):
            return None
        if op.name == "store" and len(op.args) == 3 and (pair := op.args[2].made_by("pack")):
            op.args[2:] = pair.args
        elif (
            op.name == "load"
            and [v.type for v in op.results] == [I64]
            and op.results[0] not in whole
        ):
            return [b.pack(*b.append("load", op.args, [I32, I32], **op.attrs))]
        return None

    rewrite(function, split)


def choose_widths(function: Function) -> None:
    while _fuse_params(function):
        pass
    _split_accesses(function)
    simplify(function)
