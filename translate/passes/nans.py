"""Giving NaN results their promised bits, only where the bits can be seen."""

import math

from ...ir import F16, F32, F64, Block, Builder, Const, Edge, Function, Op, Type, Undefined, Value
from ...ir.cfg import Flow
from ...ir.floats import to_float

_ARITHMETIC = {"fadd", "fmul", "ffma", "fdiv", "fsqrt", "fmin", "fmax", "fround", "fconvert"}
_ARITHMETIC |= {"estimate"}
_BLIND = _ARITHMETIC | {"fcmp", "ftoi", "canonical"}
# Their result is an argument's bits, or differs only for numbers.
_MOVES = {"bitcast": slice(1), "flush": slice(1), "select": slice(1, 3), "shuffle": slice(1)}
_FLOAT_OF_WIDTH = {16: F16, 32: F32}


def _moved_from(function: Function) -> dict[Value, list[Value]]:
    flow = Flow(function)
    sources = flow.sources()
    for op in function.ops():
        if op.name in _MOVES:
            sources[op.results[0]] = op.args[_MOVES[op.name]]
    return sources


def _is_no_nan(value: Value, type: Type) -> bool:
    if isinstance(value, Const):
        return not math.isnan(to_float(type, value.bits))
    return isinstance(value, Undefined)


def _closure(seeds: set[Value], edges: dict[Value, list[Value]]) -> set[Value]:
    work = list(seeds)
    while work:
        fresh = [value for value in edges.get(work.pop(), ()) if value not in seeds]
        seeds.update(fresh)
        work += fresh
    return seeds


def _unfixed(function: Function, sources: dict[Value, list[Value]]) -> set[Value]:
    """The values that, whenever they are a NaN, are an arithmetic result."""
    narrow = {value for value in sources if value.type.bits in _FLOAT_OF_WIDTH}
    results = {op.results[0] for op in function.ops() if op.name in _ARITHMETIC}
    results = {value for value in results if value.type.bits in _FLOAT_OF_WIDTH}
    moved_to: dict[Value, list[Value]] = {}
    for value in narrow:
        for source in sources[value]:
            moved_to.setdefault(source, []).append(value)
    foreign = {
        value
        for value in moved_to.keys() - narrow - results
        if not _is_no_nan(value, _FLOAT_OF_WIDTH[value.type.bits])
    }
    return _closure(results, moved_to) - _closure(foreign, moved_to)


def canonicalize_nans(function: Function) -> None:
    """After this, a back end may let arithmetic give any NaN."""
    sources = _moved_from(function)
    unfixed = _unfixed(function, sources)
    sources = {value: moved for value, moved in sources.items() if value not in unfixed}
    sources |= {op.results[0]: op.args for op in function.ops() if op.name in ("fneg", "fabs")}

    def looks_at_bits(op: Op) -> bool:
        if op.name == "fconvert":
            return op.results[0].type is F64  # a double keeps the payload
        return op.name not in _BLIND and op.name not in _MOVES and op.name not in ("fneg", "fabs")

    def looked_at(op: Op) -> list[Value]:
        return op.args if looks_at_bits(op) else op.args[1:] if op.name == "shuffle" else []

    seen = _closure({arg for op in function.ops() for arg in looked_at(op)}, sources)
    seen -= unfixed

    def fixed(b: Builder, value: Value) -> Value:
        if value not in unfixed:
            return value
        return b.cast(b("canonical", b.cast(value, _FLOAT_OF_WIDTH[value.type.bits])), value.type)

    def fix_edge(edge: Edge, address: int) -> None:
        """It gets a block of its own, so that a loop does not pay in each turn for its exit."""
        b = Builder(Block())
        b.address = address
        pairs = zip(edge.args, edge.target.params, strict=True)
        args = [fixed(b, arg) if param in seen else arg for arg, param in pairs]
        if b.block.ops:
            b.block.ops.append(Op("jump", [], {}, address, edges=[Edge(edge.target, args)]))
            function.blocks.append(b.block)
            edge.target, edge.args = b.block, []

    for block in [*function.blocks]:
        b = Builder(Block())
        for op in block.ops:
            b.address = op.address
            if looks_at_bits(op) or (op.name not in _BLIND and op.results[0] in seen):
                op.args = [fixed(b, arg) for arg in op.args]
            elif op.name == "shuffle":
                op.args[1] = fixed(b, op.args[1])
            for edge in op.edges:
                fix_edge(edge, op.address)
            b.block.ops.append(op)
        block.ops = b.block.ops
