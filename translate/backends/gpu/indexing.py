"""Addresses as an array and an index, in which a compiler can see that lanes lie side by side.

Machine code adds a thread's offset to a pointer once, and then moves the pointer on. Here what
depends on the thread becomes the index, and the rest is added up apart from it.
"""

from collections.abc import Callable

from ....ir import I64, KIND, Builder, Const, Function, Kind, Op, Value
from ....ir.cfg import Flow, reverse_postorder
from ....ir.ops import is_strong
from ....ir.peephole import base_and_offset
from ...analysis.values import Values
from ...contract import MAX_BLOCK_THREADS
from ...passes.simplify import simplify

# An access with this attribute has one more argument, which counts elements from its address.
INDEXED = "indexed"
# Terms this small cannot make an offset into shared memory wrap.
_SMALL, _MOST_TERMS = 1 << 24, 4
Terms = dict[Value, int]  # each with its factor


def _linear(op: Op | None) -> list[tuple[Value, int]]:
    """Its result as a sum of multiples of its arguments, if it is one."""
    if op and op.name in ("add", "sub"):
        return [(op.args[0], 1), (op.args[1], 1 if op.name == "add" else -1)]
    if op and op.name in ("mul", "shl") and isinstance(y := op.args[1], Const):
        return [(op.args[0], y.bits if op.name == "mul" else 1 << y.bits % y.type.bits)]
    return []


def _varying(flow: Flow) -> set[Value]:
    """Those made from a thread's coordinates. It is only a guide."""
    users: dict[Value, list[Value]] = {}
    ops = [op for block in flow.blocks for op in block.ops]
    made = [(op.results, op.args) for op in ops if KIND[op.name] is Kind.PURE or op.name == "load"]
    for results, args in [*made, *(([param], args) for param, args in flow.sources().items())]:
        for arg in args:
            users.setdefault(arg, []).extend(results)
    roots = [op.results[0] for op in ops if op.name in ("thread_id", "lane_id")]
    return set(reverse_postorder(roots, lambda value: users.get(value, ())))


class _Splitter:
    def __init__(self, flow: Flow, addresses: list[Value]) -> None:
        self._sources, self._varying = flow.sources(), _varying(flow)
        needed = {*reverse_postorder(addresses, self._inputs)} & self._varying
        self._values = [
            value
            for block in flow.blocks
            for value in (*block.params, *(each for op in block.ops for each in op.results))
            if value in needed
        ]
        most = MAX_BLOCK_THREADS
        self._facts = Values(flow, (most, most, most), self._values)
        self._whole = {each for each in self._values if not self._inputs(each)}
        self.terms: dict[Value, Terms] = {}
        self._rests: dict[Value, Value] = {}
        while not self._find_terms():
            self.terms = {}

    def _inputs(self, value: Value) -> list[Value]:
        return [each for each, _ in _linear(value.op)] or self._sources.get(value, [])

    def _fits(self, value: Value, terms: Terms) -> bool:
        size = sum(abs(factor) * self._facts[each].most for each, factor in terms.items())
        return len(terms) <= _MOST_TERMS and (value.type is I64 or size < _SMALL)

    def _find_terms(self) -> bool:
        """A parameter has the terms of the first value that it is given, if all the others do."""
        for value in self._values:
            terms: Terms = {value: 1} if value in self._whole else {}
            for arg, factor in () if terms else _linear(value.op) or [(self._sources[value][0], 1)]:
                for each, inner in self.terms.get(arg, {}).items():
                    terms[each] = value.type.signed(terms.get(each, 0) + factor * inner)
            self.terms[value] = terms if self._fits(value, terms) else {}
        mixed = {
            param
            for param in self.terms.keys() & self._sources.keys() - self._whole
            if any(self.terms.get(each, {}) != self.terms[param] for each in self._sources[param])
        }
        self._whole |= mixed
        return not mixed

    def may_hold_pointer(self, terms: Terms) -> bool:
        return any(factor == 1 and self._facts[each].root for each, factor in terms.items())

    def rest(self, value: Value) -> Value:
        """The value less its terms."""
        if not self.terms.get(value):
            return value
        return Const(value.type, 0) if value in self._whole else self._rests[value]

    def rebuild(self, flow: Flow, visit: Callable[[Builder, Op], None]) -> None:
        """Computes each rest beside its value."""

        def is_split(value: Value) -> bool:
            return bool(self.terms.get(value)) and value not in self._whole

        split = {block: [*map(is_split, block.params)] for block in flow.blocks}
        for block in flow.blocks:
            rests = {param: Value(param.type) for param in block.params if is_split(param)}
            self._rests |= rests
            ops, block.ops, b = block.ops, [], Builder(block)
            block.params += rests.values()
            for op in ops:
                b.address = op.address
                visit(b, op)
                block.ops.append(op)
                for result in filter(is_split, op.results):
                    self._rests[result] = b(op.name, *map(self.rest, op.args))
            for edge in block.edges:
                pairs = zip(edge.args, split[edge.target], strict=True)
                edge.args = edge.args + [self.rest(arg) for arg, is_so in pairs if is_so]


def _is_plain(op: Op) -> bool:
    in_reach = op.name in ("load", "store") and op.attrs["space"] in ("global", "shared")
    return in_reach and not is_strong(op)


def index_accesses(kernel: Function) -> None:
    flow = Flow(kernel)
    splitter = _Splitter(flow, [op.args[0] for op in kernel.ops() if _is_plain(op)])

    def index(b: Builder, op: Op) -> None:
        terms = splitter.terms.get(op.args[0]) if _is_plain(op) else None
        size = (op.results or op.args[2:])[0].type.size if terms else 1
        if not terms or any(factor % size for factor in terms.values()):
            return
        if op.attrs["space"] == "global" and splitter.may_hold_pointer(terms):
            return
        base, offset = base_and_offset(rest := splitter.rest(op.args[0]))
        if isinstance(rest, Const) and op.attrs["space"] == "shared":
            base, offset = Const(rest.type, 0), rest.type.signed(rest.bits)
        base, offset = (rest, 0) if offset % size else (base, offset)
        total: Value = Const(I64, 0)
        for each, factor in terms.items():
            total = b("add", total, b("mul", b.resize(each, I64), factor // size))
        op.args = [base, *op.args[1:], b("add", total, offset // size)]
        op.attrs[INDEXED] = 1

    splitter.rebuild(flow, index)
    simplify(kernel)
