"""Values that depend only on a thread's place in its block, worked out for every thread.

A table shows exactly how a value differs from lane to lane, however it was computed. It also takes
no register, and need not be saved at a barrier.
"""

from collections.abc import Hashable
from itertools import repeat

from ...ir import I32, KIND, Builder, Const, Function, Kind, Op, Value, integers
from ..analysis.uniformity import Geometry
from .pairs import choose_widths
from .simplify import rewrite, simplify

Table = tuple[int, ...]
_Form = tuple[Table, dict[Hashable, int]]
_LINEAR, _MOST_TERMS = ("add", "mul", "shl", "trunc", "pack", "zext", "sext"), 8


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


class _LowWords:
    """The low 32 bits of values, each as a table plus multiples of other values."""

    def __init__(self, tables: dict[Value, Table], count: int) -> None:
        self._tables, self._zeros = tables, (0,) * count
        self._forms: dict[Value, _Form] = {}

    def of(self, value: Value) -> _Form:
        if isinstance(value, Const):
            return (value.bits & I32.mask,) * len(self._zeros), {}
        if value in self._tables:
            return tuple(each & I32.mask for each in self._tables[value]), {}
        param = value.made_by("param")
        return self._forms.get(value) or (
            self._zeros,
            {param.attrs["offset"] if param else value: 1},
        )

    def _sum(self, *parts: tuple[Value, int]) -> _Form:
        table, terms = self._zeros, dict[Hashable, int]()
        for value, factor in parts:
            own, more = self.of(value)
            table = tuple(x + y * factor & I32.mask for x, y in zip(table, own, strict=True))
            terms |= {key: terms.get(key, 0) + n * factor & I32.mask for key, n in more.items()}
        return table, terms

    def note(self, op: Op) -> None:
        (value,), first, last = op.results, op.args[0], op.args[-1]
        if op.name not in _LINEAR or min(value.type.bits, first.type.bits) < I32.bits:
            return
        if op.name == "add":
            form = self._sum((first, 1), (last, 1))
        elif op.name not in ("mul", "shl"):
            form = self.of(first)
        elif isinstance(last, Const):
            form = self._sum(
                (first, last.bits if op.name == "mul" else 1 << last.bits % value.type.bits)
            )
        else:
            return
        if len(form[1]) <= _MOST_TERMS:
            self._forms[value] = form


def _rejoin_pairs(kernel: Function, tables: dict[Value, Table], count: int) -> None:
    """A pointer's two halves may have been computed in ways that only tables show to agree."""
    words = _LowWords(tables, count)

    def rejoin(b: Builder, op: Op) -> list[Value] | None:
        high = op.args[1].made_by("high") if op.name == "pack" else None
        if high and words.of(op.args[0]) == words.of(high.args[0]):
            return high.args
        # Building it here, as `rewrite` would later, gives the value that its users will have.
        made = [b.make(op.name, op.results[0].type, *op.args)] if op.name in _LINEAR else None
        if made and made[0].made_by(*_LINEAR) and made[0].op:
            words.note(made[0].op)
        return made

    if any(op.name == "pack" and op.args[1].made_by("high") for op in kernel.ops()):
        rewrite(kernel, rejoin)
        choose_widths(kernel)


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
    _rejoin_pairs(kernel, tables, geometry.vectors * geometry.width)
