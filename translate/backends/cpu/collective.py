"""Operations across the lanes of a warp, and calls, which pass whole vectors through memory."""

from collections.abc import Callable, Sequence

from ....ir import I1, I32, I64, Op, Value
from ....ir.ops import EXCHANGES, SIGNATURES
from ...contract import SERVICES, WARP_SIZE
from .lanes import Forms, Lanes
from .writer import vector_literal

CALLEE_PARAMS = "ptr %launch, ptr %param, ptr %shared, ptr {local}, i32 {thread}"
_PLACE_SIZE = 8 * WARP_SIZE
_NEUTRAL = {"and": -1, "umin": -1, "smin": (1 << 31) - 1, "smax": 1 << 31}


def _shuffle(lanes: Lanes, op: Op) -> Forms:
    w, (value, source), kind = lanes.w, op.args, lanes.vector_type(I32)
    if lanes.facts.is_uniform(value):
        return Forms([lanes.scalar(value)])
    if shape := lanes.shape(op.results[0]):
        return Forms([lanes.extract(value, lanes.scalar(source, at)) for at in shape.firsts])
    if (picks := lanes.shape(source)) and picks.is_constant:
        chosen = (lane % WARP_SIZE for lane in picks.lanes)
        return Forms(vector=w.shuffle(kind, lanes.vector(value), "poison", chosen))
    places = w.offset(lanes.scratch, 4 * WARP_SIZE)
    w.store(kind, lanes.vector(value), lanes.scratch)
    w.store(kind, lanes.vector(source), places)
    w.runtime("shuffle", lanes.scratch, places)
    return Forms(vector=w.load(kind, places))


def _store_widened(lanes: Lanes, value: Value, place: str) -> None:
    vector, wide = lanes.vector(value), lanes.vector_type(I64)
    if value.type is not I64:
        vector = lanes.w(f"zext {lanes.vector_type(value.type)} {vector} to {wide}")
    lanes.w.store(wide, vector, place)


def _match(lanes: Lanes, op: Op) -> Forms:
    w = lanes.w
    _store_widened(lanes, op.args[0], lanes.scratch)
    w.runtime("match", lanes.scratch, lanes.mask)
    return Forms(vector=w.load(lanes.vector_type(I32), lanes.scratch))


def _reduce(lanes: Lanes, op: Op) -> Forms:
    name, kind = op.attrs["operation"], lanes.vector_type(I32)
    neutral = vector_literal(I32, [_NEUTRAL.get(name, 0)])
    running = f"{lanes.vector_type(I1)} {lanes.expand(lanes.mask)}"
    values = lanes.w(f"select {running}, {kind} {lanes.vector(op.args[0])}, {kind} {neutral}")
    return Forms([lanes.w.intrinsic(f"vector.reduce.{name}", "i32", (kind, values))])


def send(lanes: Lanes, values: Sequence[Value], buffer: str) -> None:
    for index, value in enumerate(values):
        place = lanes.w.offset(buffer, _PLACE_SIZE * index)
        if value.type is I1:
            lanes.w.store("i32", lanes.bits(value), place)
        else:
            lanes.w.store(lanes.vector_type(value.type), lanes.vector(value), place)


def receive(lanes: Lanes, values: Sequence[Value], buffer: str) -> None:
    for index, value in enumerate(values):
        place = lanes.w.offset(buffer, _PLACE_SIZE * index)
        if value.type is I1:
            lanes.define(value, Forms(bits=lanes.w.load("i32", place)))
        else:
            lanes.define(value, Forms(vector=lanes.w.load(lanes.vector_type(value.type), place)))


def settings_of(op: Op) -> str:
    """The attributes in their declared order, each word as its place among the allowed ones."""
    numbers = [
        allowed.index(value) if isinstance(value := op.attrs[name], str) else value
        for name, allowed in SIGNATURES[op.name].attrs.items()
    ]
    return f"[{len(numbers)} x i32] [{', '.join(f'i32 {number}' for number in numbers)}]"


def send_exchange(lanes: Lanes, op: Op) -> int:
    """Put the masks, the values as i64 and the source lanes in the scratch buffer."""
    mask, value, source = op.args
    send(lanes, [mask, source], lanes.scratch)
    _store_widened(lanes, value, lanes.w.offset(lanes.scratch, 2 * _PLACE_SIZE))
    return EXCHANGES.index(op.attrs["operation"])


def write_exchange(lanes: Lanes, op: Op) -> None:
    """For lanes that are all here already."""
    (mask, value, source), name = op.args, op.attrs["operation"]
    if name == "shuffle" or lanes.facts.is_uniform(mask):
        plain = Op(name, [value, source], op.attrs, op.address, op.results)
        lanes.define(op.results[0], COLLECTIVES.get(name, _reduce)(lanes, plain))
    else:
        lanes.w.runtime("exchange", lanes.scratch, send_exchange(lanes, op), lanes.mask)
        receive(lanes, op.results, lanes.scratch)


def write_call(lanes: Lanes, op: Op) -> None:
    w, buffer = lanes.w, lanes.buffer(_PLACE_SIZE * max(len(op.args), len(op.results)))
    send(lanes, op.args, buffer)
    if op.name in SERVICES:
        table = w.module.table(settings_of(op))
        w.runtime(f"service.{op.name}", buffer, table, "%shared", lanes.mask, lanes.thread)
    elif op.name == "host_call":
        w.runtime("host_call", buffer, lanes.spaces["local"], lanes.width, lanes.mask)
    else:
        callee = w.module.callee(op.attrs["callee"])
        # A result with a shape is read from the first lane, whether it runs or not.
        mask = lanes.full if any(map(lanes.shape, op.results)) else lanes.mask
        context = CALLEE_PARAMS.format(local=lanes.spaces["local"], thread=lanes.thread)
        w.do(f"call void {callee}({context}, ptr {buffer}, i32 {mask})")
    receive(lanes, op.results, buffer)


COLLECTIVES: dict[str, Callable[[Lanes, Op], Forms]] = {
    "ballot": lambda lanes, op: Forms([lanes.where(op.args[0])]),
    "clock": lambda lanes, op: Forms([lanes.w.runtime("clock")]),
    "first": lambda lanes, op: Forms([lanes.first(op.args[0])]),
    "shuffle": _shuffle,
    "match": _match,
    "reduce": _reduce,
}
