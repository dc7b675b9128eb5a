"""Special registers."""

from collections.abc import Callable

from ...ir import I32, I64, Builder, Const, Unsupported, Value
from ...ir.idioms import lanes, places
from .layout import Layout

Reader = Callable[[Builder], Value]


def _launch(name: str, **attrs: int) -> Reader:
    return lambda b: b.make(name, I32, **attrs)


def _fixed(number: int) -> Reader:
    return lambda b: Const(I32, number)


def _axis(name: str) -> Callable[[Builder, int], Value]:
    return lambda b, axis: b.make(name, I32, axis=axis)


def _by_cluster(name: str) -> Callable[[Builder, int], Value]:
    return lambda b, axis: b(name, _axis("block_id")(b, axis), _axis("cluster_dim")(b, axis))


_VECTORS = {
    "tid": _axis("thread_id"),
    "ntid": _axis("block_dim"),
    "ctaid": _axis("block_id"),
    "nctaid": _axis("grid_dim"),
    "clusterid": _by_cluster("udiv"),
    "nclusterid": places.cluster_count,
    "cluster_ctaid": _by_cluster("urem"),
    "cluster_nctaid": _axis("cluster_dim"),
}
_READERS: dict[str, Reader] = {
    **{
        f"{name}.{letter}": lambda b, read=read, axis=axis: read(b, axis)
        for name, read in _VECTORS.items()
        for axis, letter in enumerate("xyz")
    },
    **{f"{name}.w": _fixed(0) for name in _VECTORS},
    **{f"lanemask_{test}": mask for test, mask in lanes.LANE_MASKS.items()},
    **dict.fromkeys(("clock", "clock64"), lambda b: b.make("clock", I64)),
    **dict.fromkeys(("globaltimer", "globaltimer_lo"), lambda b: b.make("clock", I64)),
    **dict.fromkeys(("clock_hi", "globaltimer_hi"), lambda b: b.high(b.make("clock", I64))),
    "laneid": lanes.lane_of,
    "warpid": lanes.warp_slot,
    "nwarpid": _fixed(lanes.WARP_SLOTS),
    "smid": _launch("multiprocessor"),
    "nsmid": _launch("multiprocessors"),
    "is_explicit_cluster": lambda b: b.compare("ne", b.make("clustered", I32), 0),
    "cluster_ctarank": _launch("cluster_rank"),
    "cluster_nctarank": places.cluster_size,
    "dynamic_smem_size": _launch("dynamic_shared_size"),
    "envreg1": lambda b: b.high(b.make("grid_workspace", I64)),
    "envreg2": lambda b: b.low(b.make("grid_workspace", I64)),
    "reserved_smem_offset_begin": _fixed(0),
    "reserved_smem_offset_0": _fixed(0),
    "reserved_smem_offset_1": _fixed(places.SECOND_RESERVED_AREA),
    "reserved_smem_offset_end": _fixed(places.RESERVED_SHARED),
    "reserved_smem_offset_cap": _fixed(places.RESERVED_SHARED),
    "current_graph_exec": lambda b: Const(I64, 0),
}


def special_register(b: Builder, name: str, layout: Layout) -> Value:
    if name in ("%total_smem_size", "%aggr_smem_size"):
        own = layout.shared_end - places.RESERVED_SHARED * (name == "%total_smem_size")
        used = b("add", b.make("dynamic_shared_size", I32), own + places.SHARED_UNIT - 1)
        return b("and", used, -places.SHARED_UNIT)
    if name[1:] not in _READERS:
        raise Unsupported(f"the special register {name} is not supported")
    return _READERS[name[1:]](b)
