"""The interpreter's instructions for memory, the launch, other lanes and waits."""

from collections.abc import Callable

from ....ir import Op, Value
from ....ir.ops import EXCHANGES, ROUNDINGS, SIGNATURES, SPACES, UPDATES
from ....ir.outline import PARAMETER, TAG_BITS
from ...contract import SERVICES, Number, Opcode, Wait
from ..cpu.offsets import LAUNCH_FIELDS
from ..cpu.sizes import EXTENTS_OFFSET
from .selection import ONES, ZERO, Rows, Selector, Symbols
from .steps import Step, cell_word

_DIRECTED = ("ffma", "fdiv", "fsqrt")
_WAITS = {
    "barrier": Wait.BARRIER,
    "barrier_count": Wait.BARRIER,
    "arrive": Wait.ARRIVE,
    "reconverge": Wait.RECONVERGE,
    "cluster_arrive": Wait.CLUSTER_ARRIVE,
    "cluster_wait": Wait.CLUSTER_WAIT,
}


class EffectSelector(Selector):
    def __init__(self, symbols: Symbols) -> None:
        super().__init__()
        self.symbols = symbols

    def all_rows(self, values: list[Value]) -> Rows:
        return [row for value in values for row in self.rows_of(value)]

    def define(self, op: Op) -> Rows:
        """New rows for each of its results."""
        self.rows.update((each, self.fresh(each.type)) for each in op.results)
        return self.all_rows(op.results)

    def plain(self, operation: Opcode, op: Op, *numbers: int) -> None:
        self.add(operation, self.define(op), self.all_rows(op.args), *numbers)

    def wait(self, kind: Wait, sources: Rows, first: int = 0, second: int = 0) -> None:
        self.add(Opcode.WAIT, [], sources, kind, first, second)


def _get(s: EffectSelector, op: Op) -> None:
    s.rows[op.results[0]] = s.read_cell(cell_word(op.attrs["cell"], op.attrs["hole"]))


def _set(s: EffectSelector, op: Op) -> None:
    s.write_cell(cell_word(op.attrs["cell"], op.attrs["hole"]), *s.rows_of(op.args[0]))


def _instances(s: EffectSelector, op: Op) -> None:
    s.steps.append(Step(None, Number.I32, [], [], op.attrs["words"]))
    s.copies = {}


def _parameter(s: EffectSelector, op: Op) -> None:
    (result,), offset = op.results, op.attrs["offset"]
    if offset % 4 == 0 and result.type.size >= 4:
        words = range(offset // 4, offset // 4 + result.type.size // 4)
        s.rows[result] = [each << TAG_BITS | PARAMETER for each in words]
        return
    places = range(offset, offset + result.type.size, 4)
    rows = [s.add(Opcode.PARAMETER, s.fresh(), [], place)[0] for place in places]
    s.rows[result] = s.narrowed(rows, result.type)


def _launch_value(s: EffectSelector, op: Op) -> None:
    start = LAUNCH_FIELDS[op.name] + 4 * op.attrs.get("axis", 0)
    for index, row in enumerate(s.define(op)):
        s.add(Opcode.LAUNCH_WORD, [row], [], start + 4 * index)


def _access(s: EffectSelector, op: Op) -> None:
    """It reads the address in two rows, the guard, and then the data."""
    address, guard, *data = op.args
    sources = [*[*s.rows_of(address), ZERO][:2], *s.rows_of(guard), *s.all_rows(data)]
    values, space = op.results or data, SPACES.index(op.attrs["space"])
    numbers = [space, min(values[0].type.size, 4), len(values) * values[0].type.size]
    if op.name in ("load", "store"):
        s.add(Opcode[op.name.upper()], s.define(op), sources, *numbers)
    else:
        update = UPDATES.index(op.attrs["operation"]) if op.name == "atomic" else len(UPDATES)
        s.add(Opcode.ATOMIC, s.define(op), sources, *numbers, update)


def _call_core(s: EffectSelector, op: Op, operation: Opcode, *numbers: int) -> None:
    """The first numbers count the arguments of 64 bits, which lead, and the results."""
    wide = [sum(each.type.bits == 64 for each in values) for values in (op.args, op.results)]
    assert all(each.type.bits == 64 for each in op.args[: wide[0]])
    s.plain(operation, op, *wide, *numbers)


def _service(s: EffectSelector, op: Op) -> None:
    attributes = [
        allowed.index(value) if isinstance(value := op.attrs[name], str) else value
        for name, allowed in SIGNATURES[op.name].attrs.items()
    ]
    _call_core(s, op, Opcode.SERVICE, SERVICES.index(op.name), *attributes)


def is_directed(op: Op) -> bool:
    return op.name in _DIRECTED and op.attrs["round"] != "nearest"


def directed(s: EffectSelector, op: Op) -> None:
    _call_core(s, op, Opcode.DIRECTED, _DIRECTED.index(op.name), ROUNDINGS.index(op.attrs["round"]))


def _exchanged(s: EffectSelector, mask: int, value: Value, lane: int) -> Rows:
    return [mask, lane, *[*s.widened(value), ZERO][:2]]


def _among_running(s: EffectSelector, op: Op) -> None:
    name = op.attrs.get("operation", op.name)
    s.add(
        Opcode.EXCHANGE,
        s.define(op),
        _exchanged(s, ONES, op.args[0], ZERO),
        EXCHANGES.index(name),
    )


def _exchange(s: EffectSelector, op: Op) -> None:
    (mask,), value, (lane,) = s.rows_of(op.args[0]), op.args[1], s.rows_of(op.args[2])
    s.wait(Wait.EXCHANGE, _exchanged(s, mask, value, lane), EXCHANGES.index(op.attrs["operation"]))
    s.add(Opcode.EXCHANGED, s.define(op), [])


def _wait(s: EffectSelector, op: Op) -> None:
    s.wait(_WAITS[op.name], [*s.all_rows(op.args), ZERO][:3] if op.args else [])
    if op.results:
        s.add(Opcode.VOTES, s.define(op), [])


def _yield(s: EffectSelector, op: Op) -> None:
    if op.name == "yield_rarely":
        s.add(Opcode.RARELY, [], [])
    s.wait(Wait.YIELD, [], op.attrs["to_lanes"])


def _symbol(s: EffectSelector, op: Op) -> None:
    s.plain(Opcode.SYMBOL, op, s.symbols.setdefault(op.attrs["name"], len(s.symbols)))


def _fence(s: EffectSelector, op: Op) -> None:
    """A block runs on one host thread, and the interpreter does everything in order."""
    if op.attrs["scope"] != "block":
        s.add(Opcode.FENCE, [], [])


EFFECTS: dict[str, Callable[[EffectSelector, Op], None]] = {
    **dict.fromkeys(LAUNCH_FIELDS, _launch_value),
    **dict.fromkeys(("load", "store", "atomic", "compare_swap"), _access),
    **dict.fromkeys(SERVICES, _service),
    **dict.fromkeys(_WAITS, _wait),
    **dict.fromkeys(("yield", "yield_rarely"), _yield),
    **dict.fromkeys(("match", "reduce"), _among_running),
    **dict.fromkeys(
        ("lane_id", "clock", "ballot", "live_lanes", "shuffle", "first"),
        lambda s, op: s.plain(Opcode[op.name.upper()], op),
    ),
    "get": _get,
    "set": _set,
    "instances": _instances,
    "param": _parameter,
    "block_dim": lambda s, op: s.plain(Opcode.PARAMETER, op, EXTENTS_OFFSET + 4 * op.attrs["axis"]),
    "thread_id": lambda s, op: s.plain(Opcode.THREAD_ID, op, op.attrs["axis"]),
    "window": lambda s, op: s.plain(Opcode.WINDOW, op, SPACES.index(op.attrs["space"])),
    "symbol": _symbol,
    "fence": _fence,
    "host_call": lambda s, op: _call_core(s, op, Opcode.HOST_CALL),
    "exchange": _exchange,
    "pause": lambda s, op: s.wait(Wait.YIELD, [], 0, 1),
    "whole_warp": lambda s, op: s.wait(Wait.WARP_SYNC, [ONES], 1),
    "warp_sync": lambda s, op: s.wait(
        Wait.WARP_SYNC, s.rows_of(op.args[0]), op.attrs["together"], op.attrs["exclusive"]
    ),
}
