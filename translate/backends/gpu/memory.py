"""Accesses as every GPU has them: one relaxed or weak word, in global, shared or private memory."""

from functools import partial

from ....ir import FALSE, I32, I64, Block, Builder, Const, Function, Op, Value
from ....ir.cfg import Flow
from ....ir.ops import MEMORY_ACCESSES, is_strong
from ...passes.simplify import rewrite
from .features import lacking

# Stand-ins for the generic addresses of the two spaces. No chip has global addresses so high.
_WINDOWS = {"shared": 1 << 56, "local": 2 << 56}
_SCOPES = {"thread": "block", "cluster": "block"}
# The scope of a fence that keeps a compiler from reordering what the lanes of a warp do in step.
WARP = "warp"


def is_global(b: Builder, address: Value) -> Value:
    return b.compare("ult", address, min(_WINDOWS.values()))


def _copy(b: Builder, op: Op, space: str, address: Value, guard: Value) -> list[Value]:
    args, types = [address, b("and", op.args[1], guard), *op.args[2:]], [v.type for v in op.results]
    return b.append(op.name, args, types, **{**op.attrs, "space": space})


def _resolve(windows: list[str], b: Builder, op: Op) -> list[Value] | None:
    space = op.attrs.get("space")
    if op.name == "window" and space in _WINDOWS:
        return [Const(I64, _WINDOWS[space])]
    if op.name not in MEMORY_ACCESSES or space != "generic":
        return None
    address = op.args[0]
    tests = {
        each: b.compare("eq", b.high(address), _WINDOWS[each] >> 32)
        for each in windows
        if each == "shared" or op.name in ("load", "store")
    }
    inside: Value = FALSE
    for test in tests.values():
        inside = b("or", inside, test)
    results = _copy(b, op, "global", address, b.invert(inside))
    for each, test in tests.items():
        found = _copy(b, op, each, b.low(address), test)
        results = [b.select(test, x, y) for x, y in zip(found, results, strict=True)]
    return results


def _words(b: Builder, op: Op) -> list[Value]:
    address, guard, *stored = op.args
    values, attrs = stored or op.results, op.attrs
    type = values[0].type
    if op.name not in ("load", "store") or len(values) == 1:
        return b.append(op.name, op.args, [each.type for each in op.results], **attrs)
    if is_strong(op) and (type, len(values)) == (I32, 2):
        both = b.append(op.name, [address, guard, *([b.pack(*stored)] if stored else [])],
                        [] if stored else [I64], **attrs)  # fmt: skip
        return [half(each) for each in both for half in (b.low, b.high)]
    if is_strong(op):
        raise lacking(f"volatile accesses of {len(values)} numbers of {type.bits} bits", op)
    results: list[Value] = []
    for index in range(len(values)):
        args = [b("add", address, index * type.size), guard, *stored[index : index + 1]]
        results += b.append(op.name, args, [] if stored else [type], **attrs)
    return results


def _simplify_access(b: Builder, op: Op) -> list[Value] | None:
    if "scope" in op.attrs:
        op.attrs["scope"] = _SCOPES.get(op.attrs["scope"], op.attrs["scope"])
    if op.name not in MEMORY_ACCESSES:
        return None
    space, order, scope = (op.attrs[key] for key in ("space", "order", "scope"))
    if space not in ("global", "shared", "local", "const", "param"):
        raise lacking(f"{space} memory", op)
    if op.name not in ("load", "store") and op.args[2].type.bits < 32:
        raise lacking("atomic operations on less than a word", op)
    if space not in ("global", "shared"):
        order = "weak"
    op.attrs["order"] = "weak" if order == "weak" else "relaxed"
    op.attrs["scope"] = "block" if space == "shared" else scope
    if order in ("release", "acq_rel", "seq_cst"):
        b.fence("seq_cst", scope)
    results = _words(b, op)
    if order in ("acquire", "acq_rel", "seq_cst"):
        b.fence("seq_cst", scope)
    return results


def lower_accesses(kernel: Function) -> None:
    windows = sorted(
        {op.attrs["space"] for op in kernel.ops() if op.name == "window"} & {*_WINDOWS}
    )
    rewrite(kernel, partial(_resolve, windows))
    rewrite(kernel, _simplify_access)


def _fence_block(block: Block, since: set[str], ops: list[Op]) -> set[str]:
    """`since` has the kinds of access since the last fence. `ops` gets the block, with fences."""
    for op in block.ops:
        if op.name in ("barrier", "barrier_count", "warp_sync", "fence") or op.attrs.get("shares"):
            since = set()
        elif op.name in MEMORY_ACCESSES and op.attrs["space"] == "shared":
            kind = op.name if op.name in ("load", "store") else "update"
            if since - {kind}:
                ops.append(Op("fence", [], {"order": "acq_rel", "scope": WARP}, op.address))
                since = set()
            since = since | {kind}
        ops.append(op)
    return since


def keep_shared_order(kernel: Function) -> None:
    """Machine code does not mark volatile accesses to shared memory, by which lanes may talk."""
    flow = Flow(kernel)
    before = {block: set[str]() for block in flow.blocks}
    work = flow.blocks[::-1]
    while work:
        after = _fence_block(block := work.pop(), before[block], [])
        for target in (each for each in block.successors if not after <= before[each]):
            before[target] = before[target] | after
            work.append(target)
    for block in flow.blocks:
        _fence_block(block, before[block], ops := [])
        block.ops = ops
