"""For `cubin-run --hotspots`: code that says where it is, and the words for what it does there."""

from ....ir import KIND, Kind, Op, Value
from ....ir.ops import MEMORY_ACCESSES
from ...contract import Spot
from .lanes import Lanes
from .memory import Access
from .offsets import LAUNCH_FIELDS
from .strips import Strip

_NAMES = {
    "copy_async": "a copy into shared memory",
    "guard_access": "a test for a bad access",
    "load_matrices": "a load of matrices",
    "matrix_product": "a tensor-core product",
    "compressed_product": "a tensor-core product",
    "tensor_product": "a tensor-core product",
    "tile": "register tiles, one thread at a time",
}


def _cause(lanes: Lanes, value: Value) -> str:
    """Why a value has no pattern across the lanes."""
    while op := value.op:
        if KIND[op.name] is not Kind.PURE:
            if KIND[op.name] is Kind.LAUNCH:
                return "each warp's threads have another pattern"
            return f"it comes from the {op.name} at {op.address:#x}"
        if not (varying := [arg for arg in op.args if not lanes.shape(arg)]):
            return f"the {op.name} at {op.address:#x} leaves it without a known pattern"
        value = varying[0]
    return "lanes or turns of a loop that come different ways bring different patterns"


def _how(lanes: Lanes, it: Op | Strip) -> str:
    if isinstance(it, Strip):
        return "arithmetic, on a part of the warp at a time"
    if it.name not in MEMORY_ACCESSES:
        if KIND[it.name] in (Kind.PURE, Kind.LAUNCH, Kind.TERMINATOR):
            return "arithmetic and branches"
        return _NAMES.get(it.name, it.name.replace("_", " "))
    way = Access(lanes, it).way()
    if lanes.shape(it.args[0]) or it.name not in ("load", "store"):
        return f"{it.attrs['space']} {it.name}: {way}"
    return f"{it.attrs['space']} {it.name}: {way}, as {_cause(lanes, it.args[0])}"


def mark_spot(lanes: Lanes, it: Op | Strip, is_first: bool = False) -> None:
    """`is_first` in its block."""
    w, spots = lanes.w, lanes.w.module.spots
    if spots is None:
        return
    how = _how(lanes, it)
    if lanes.width == 1:
        how += "; one thread at a time, as scattered accesses outweigh the rest"
    if is_first or how != spots[-1].how or (isinstance(it, Op) and it.name in MEMORY_ACCESSES):
        spots.append(Spot(it.address, how))
        place = w.load("ptr", w.offset("%launch", LAUNCH_FIELDS["spot"]))
        w.store("i32", str(len(spots) - 1), place, volatile=True)
