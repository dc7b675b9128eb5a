"""Values that depend only on a thread's place in its block, worked out for every thread.

A table shows exactly how a value differs from lane to lane, however it was computed. It also takes
no register, and need not be saved at a barrier.
"""

from itertools import repeat

from ...ir import KIND, Builder, Const, Function, Kind, Op, Value, integers
from ..analysis.uniformity import Geometry
from .simplify import rewrite, simplify

Table = tuple[int, ...]


def _evaluate(op: Op, tables: dict[Value, Table], geometry: Geometry) -> Table | None:
    if op.name in ("thread_id", "lane_id"):
        divisor, modulus = geometry.coordinate(op)
        numbers = (thread // divisor for thread in range(geometry.vectors * geometry.width))
        return tuple(each % modulus if modulus else each for each in numbers)
    if op.name == "table":
        return op.attrs["values"]
    if KIND[op.name] is not Kind.PURE or op.results[0].type.is_float:
        return None
    known = [arg in tables for arg in op.args if not isinstance(arg, Const)]
    compute = integers.function(op.name, op.attrs, op.args[0].type, op.results[0].type)
    if not (known and all(known) and compute):
        return None
    columns = (repeat(arg.bits) if isinstance(arg, Const) else tables[arg] for arg in op.args)
    return tuple(map(compute, *columns))


def tabulate(kernel: Function, geometry: Geometry) -> None:
    tables: dict[Value, Table] = {}

    def replace(b: Builder, op: Op) -> list[Value] | None:
        if (table := _evaluate(op, tables, geometry)) is None:
            return None
        type = op.results[0].type
        if len(set(table[: geometry.threads])) == 1:
            return [Const(type, table[0])]
        if KIND[op.name] is Kind.LAUNCH:
            tables[op.results[0]] = table
            return None
        # Neighbouring accesses share what they add their constants to.
        if op.name == "add" and isinstance(op.args[1], Const):
            value = b("add", *op.args)
        else:
            value = b.make("table", type, values=table)
        tables[value] = table
        return [value]

    blocks = 0
    while blocks != len(kernel.blocks):
        blocks = len(kernel.blocks)
        rewrite(kernel, replace)
        simplify(kernel)
