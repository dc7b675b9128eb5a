"""Memory, other threads and the launch. Each writer fills the registers of the results."""

from collections.abc import Callable

from ....ir import F64, I1, I32, I64, TRUE, Const, Op, Unsupported, Value
from ....ir.idioms.launches import calls_runtime
from ....ir.idioms.places import host_function_address
from ....ir.matrices import NARROW_FLOATS, operand_words
from ....ir.ops import is_strong
from ....ir.peephole import with_constant
from .arithmetic import ROUNDINGS
from .masks import ALL
from .spaces import DYNAMIC, SHARED, STACK
from .writer import Writer, braced, register_class

_SPECIAL = {
    "thread_id": "%tid", "block_id": "%ctaid", "block_dim": "%ntid", "grid_dim": "%nctaid",
    "cluster_dim": "%cluster_nctaid", "cluster_rank": "%cluster_ctarank", "lane_id": "%laneid",
    "multiprocessor": "%smid", "multiprocessors": "%nsmid", "clock": "%globaltimer",
    "dynamic_shared_size": "%dynamic_smem_size",
}  # fmt: skip
_REDUCTIONS = {"add": "add.u{0}", "and": "and.b{0}", "or": "or.b{0}", "xor": "xor.b{0}"}
_REDUCTIONS |= {f"{s}{name}": f"{name}.{s}{{0}}" for s in "su" for name in ("min", "max")}
_ATOMICS = _REDUCTIONS | {"swap": "exch.b{0}", "increment": "inc.u{0}", "decrement": "dec.u{0}"}
_ATOMICS |= {"fadd": "add.f{0}", "fadd_flush": "add.f{0}", "compare_swap": "cas.b{0}"}
_ATOMICS |= {f"fadd_{pair}": f"add.noftz.{pair}" for pair in ("f16x2", "bf16x2")}
# The types of the results and of the parameters.
_DRIVER_FUNCTIONS = {
    "vprintf": ([I32], [I64, I64]),
    "__assertfail": ([], [I64, I64, I32, I64, I64]),
    "malloc": ([I64], [I64]),
    "free": ([], [I64]),
}
_SCOPES = {"block": "cta", "cluster": "cluster", "device": "gpu", "system": "sys"}
_NAMED_BARRIERS = 16
_MAX_DISPLACEMENT = 1 << 23
_OWN_SPACES = {SHARED: "shared", DYNAMIC: "shared", STACK: "local"}


def _special(w: Writer, op: Op) -> None:
    axis = f".{'xyz'[op.attrs['axis']]}" if "axis" in op.attrs else ""
    (result,) = op.results
    w.do(f"mov.u{result.type.bits}", w.register(result), _SPECIAL[op.name] + axis)


def _clustered(w: Writer, op: Op) -> None:
    w.do("selp.b32", w.register(op.results[0]), 1, 0, w(I1, "mov.pred", "%is_explicit_cluster"))


def _workspace(w: Writer, op: Op) -> None:
    halves = (w(I32, "mov.b32", f"%envreg{number}") for number in (2, 1))
    w.do("mov.b64", w.register(op.results[0]), braced(halves))


def _first_warp_slot(w: Writer, op: Op) -> None:
    thread = w(I32, "mov.u32", "%tid.z")
    for axis in "yx":
        size, own = (w(I32, "mov.u32", f"%{name}.{axis}") for name in ("ntid", "tid"))
        thread = w(I32, "mad.lo.u32", thread, size, own)
    slot, warp = w(I32, "mov.u32", "%warpid"), w(I32, "shr.u32", thread, 5)
    w.do("sub.u32", w.register(op.results[0]), slot, warp)


def _direct(op: Op) -> tuple[Value, int]:
    """An access's address, less what can be a displacement."""
    found = with_constant(op.args[0], "add")
    step = op.args[0].type.signed(found[1]) if found else _MAX_DISPLACEMENT
    return (found[0], step) if found and abs(step) < _MAX_DISPLACEMENT else (op.args[0], 0)


def _symbol(w: Writer, op: Op) -> None:
    name, (result,) = op.attrs["name"], op.results
    if name.startswith("generic("):
        name = name.removeprefix("generic(").removesuffix(")")
        space = _OWN_SPACES.get(name) or w.data.spaces[name]
        w.do(f"cvta.{space}.u64", w.register(result), name)
    else:
        w.do(f"mov.u{result.type.bits}", w.register(result), name)


def is_only_displaced(w: Writer, op: Op) -> bool:
    """Whether it is part of an address that every access writes out for itself."""
    if op.name not in ("symbol", "add"):
        return False
    result, users = op.results[0], w.users.get(op.results[0], [])
    if op.name == "symbol":
        plain = not op.attrs["name"].startswith("generic(")
        return plain and all(_only_address(u, result) or is_only_displaced(w, u) for u in users)
    return all(_only_address(user, result) and _direct(user)[0] is not result for user in users)


def _only_address(user: Op, value: Value) -> bool:
    return user.name in ("load", "store") and value not in user.args[1:]


def _place(w: Writer, op: Op) -> str:
    base, step = _direct(op)
    symbol = base.made_by("symbol")
    name = symbol.attrs["name"] if symbol else "generic("
    text = w.register(base) if name.startswith("generic(") else name
    return f"[{text}+{step}]" if step else f"[{text}]"


def _guard(w: Writer, op: Op) -> str:
    """Results get a value anyway, so that ptxas does not keep their registers from the start."""
    if op.args[1] is TRUE:
        return ""
    for result in op.results:
        w.do(f"mov.{register_class(result.type)}", w.register(result), 0)
    return w.register(op.args[1])


def _space(w: Writer, op: Op) -> str:
    """Machine code reads a constant's address as if it were global."""
    space = op.attrs["space"]
    anywhere = space == "global" and op.name == "load" and w.data.points_to_constants
    return "" if space == "generic" or anywhere else f".{space}"


def _strength(op: Op) -> str:
    """Machine code does not mark a volatile access to shared memory, so each is taken for one."""
    if op.attrs["space"] == "shared" or (op.attrs["order"], op.attrs["scope"]) == (
        "relaxed",
        "system",
    ):
        return ".volatile" * (op.attrs["space"] != "local")
    is_ordered = is_strong(op) and op.attrs["space"] != "local"
    return f".{op.attrs['order']}.{_SCOPES[op.attrs['scope']]}" if is_ordered else ""


def _access(w: Writer, op: Op) -> None:
    values = op.results or op.args[2:]
    registers, guard, place = [*map(w.register, values)], _guard(w, op), _place(w, op)
    data, count = (braced(registers), f".v{len(values)}") if values[1:] else (registers[0], "")
    words = f"{_strength(op)}{_space(w, op)}{count}.u{values[0].type.bits}"
    if op.name == "load":
        w.do(f"ld{words}", data, place, guard=guard)
    else:
        w.do(f"st{words}", place, data, guard=guard)


def _count_arrival(w: Writer, op: Op) -> None:
    """The barrier keeps the layout of sm_80, which `ir/memory.py` has, whatever the GPU."""
    old, place, again, done = w.register(op.results[0]), _place(w, op), w.new_label(), w.new_label()
    if guard := _guard(w, op):
        w.do("bra", done, guard=f"!{guard}")
    w.do("fence.acq_rel.cta")
    w.lines.append(f"{again}:")
    w.do(f"ld.volatile{_space(w, op)}.u64", old, place)
    low, high = w.temporary(I32), w.temporary(I32)
    w.do("mov.b64", braced([low, high]), old)
    high = w(I32, "add.u32", high, w(I32, "cvt.u32.u64", w.register(op.args[2])))
    complete = w(I1, "setp.eq.b32", w(I32, "shl.b32", high, 1), 0)
    renewed = w(I32, "add.u32", w(I32, "add.u32", high, low), 1 << 30)
    new = w(I64, "mov.b64", braced([low, w(I32, "selp.b32", renewed, high, complete)]))
    seen = w(I64, f"atom{_space(w, op)}.cas.b64", place, old, new)
    w.do("bra", again, guard=w(I1, "setp.ne.b64", seen, old))
    w.lines.append(f"{done}:")


def _atomic(w: Writer, op: Op) -> None:
    name, (result,) = op.attrs.get("operation", op.name), op.results
    if name == "count_arrival":
        return _count_arrival(w, op)
    if name not in _ATOMICS or (name, result.type) == ("fadd", I32):
        raise Unsupported(f"the atomic operation {name} has no PTX form")
    scope = f".{op.attrs['order']}.{_SCOPES[op.attrs['scope']]}"
    words = f"{scope}{_space(w, op)}.{_ATOMICS[name].format(result.type.bits)}"
    operands = _place(w, op), *map(w.register, op.args[2:])
    if result in w.users or name in ("swap", "compare_swap"):
        w.do(f"atom{words}", w.register(result), *operands, guard=_guard(w, op))
    else:
        w.do(f"red{words}", *operands, guard=_guard(w, op))


def _fence(w: Writer, op: Op) -> None:
    order = "sc" if op.attrs["order"] == "seq_cst" else "acq_rel"
    line = f"fence.{order}.{_SCOPES[op.attrs['scope']]}"
    if w.lines[-1].strip(" ;") not in (line, "fence.sc.sys"):
        w.do(line)


def _exchange(w: Writer, op: Op) -> None:
    (mask, value, lane), name, result = op.args, op.attrs["operation"], w.register(op.results[0])
    instruction, *rest = {
        "shuffle": ("shfl.sync.idx.b32", w.bits(lane), 31),
        "ballot": ("vote.sync.ballot.b32",),
        "match": (f"match.any.sync.b{value.type.bits}",),
    }.get(name) or (f"redux.sync.{_REDUCTIONS[name].format(32)}",)
    w.do(instruction, result, w.register(value), *rest, w.bits(mask))


def _barrier(w: Writer, op: Op) -> None:
    number, count, *vote = op.args
    highest = (with_constant(number, "and") or (number, getattr(number, "bits", ALL.bits)))[1]
    if highest >= _NAMED_BARRIERS:
        raise Unsupported("a wait for a warpgroup has no PTX form")
    operands = [w.bits(number), *([] if count is Const(I32, 0) else [w.bits(count)])]
    name = {"barrier": "sync", "arrive": "arrive", "barrier_count": "red.popc.u32"}[op.name]
    w.do(f"barrier.{name}", *map(w.register, op.results), *operands, *map(w.register, vote))


def _product(w: Writer, op: Op) -> None:
    it, words = op.attrs, [*map(w.register, op.args)]
    doubles = it["result"] == "f64"
    if {it["a_layout"], it["b_layout"]} != {"fragments"} or (it["negate"] and not doubles):
        raise Unsupported("this matrix product has no PTX form")
    if it.get("scales") or it["a"] in NARROW_FLOATS or it["b"] in NARROW_FLOATS:
        raise Unsupported("a product with scale factors or 6- or 4-bit floats has no PTX form")
    sparse = it.get("sparse", 0)
    words, metadata = (words[:-4], [words[-4], it["selector"]]) if sparse else (words, [])
    second = operand_words("fragments", it["a"], it["m"], it["k"] >> sparse)
    third, results = len(words) - len(op.results), [*map(w.register, op.results)]
    groups, outputs = [words[:second], words[second:third], words[third:]], results
    if doubles:
        pairs = ([*zip(each[::2], each[1::2], strict=True)] for each in groups)
        groups = [[w(F64, "mov.b64", braced(pair)) for pair in each] for each in pairs]
        groups[0] = [w(F64, "neg.f64", each) if it["negate"] else each for each in groups[0]]
        outputs = [w.temporary(F64) for _ in groups[2]]
    modifiers = [f"mma{'.sp' * sparse}.sync.aligned.m{it['m']}n{it['n']}k{it['k']}.row.col"]
    modifiers += ["satfinite"] * it["saturate"] + ([ROUNDINGS[it["round"]]] if doubles else [])
    modifiers += [it["result"], it["a"], it["b"], it["result"]]
    modifiers += ["xor.popc" if it.get("differences") else "and.popc"] * (it["a"] == "b1")
    w.do(".".join(modifiers), *map(braced, (outputs, *groups)), *metadata)
    for index, each in enumerate(outputs if doubles else ()):
        w.do("mov.b64", braced(results[2 * index : 2 * index + 2]), each)


def _host_call(w: Writer, op: Op) -> None:
    address = getattr(op.args[0], "bits", None)
    name = next((n for n in _DRIVER_FUNCTIONS if host_function_address(n) == address), None)
    if name is None:
        what = "dynamic parallelism" if calls_runtime(op) else "this call to the driver"
        raise Unsupported(f"{what} has no PTX form")
    results, parameters = (
        [f".param .b{type.bits} ${prefix}{n}" for n, type in enumerate(types)]
        for prefix, types in zip(("result", "argument"), _DRIVER_FUNCTIONS[name], strict=True)
    )
    returns = f"({results[0]}) " if results else ""
    w.data.declare(name, f".extern .func {returns}{name}({', '.join(parameters)});")
    w.lines += ["  {", *(f"  {each};" for each in (*results, *parameters))]
    for n, (type, value) in enumerate(zip(_DRIVER_FUNCTIONS[name][1], op.args[1:], strict=False)):
        word = w.register(value) if type is I64 else w(I32, "cvt.u32.u64", w.register(value))
        w.do(f"st.param.b{type.bits}", f"[$argument{n}]", word)
    arguments = f"({', '.join(each.split()[-1] for each in parameters)})"
    w.do("call", *["($result0)"] * len(results), name, arguments)
    w.do("mov.b64", w.register(op.results[0]), 0)
    for type in _DRIVER_FUNCTIONS[name][0]:
        w.do(f"ld.param.u{type.bits}", w.register(op.results[0]), "[$result0]")
    w.lines.append("  }")


EFFECTS: dict[str, Callable[[Writer, Op], None]] = {
    **dict.fromkeys(_SPECIAL, _special),
    **dict.fromkeys(("load", "store"), _access),
    **dict.fromkeys(("atomic", "compare_swap"), _atomic),
    **dict.fromkeys(("barrier", "arrive", "barrier_count"), _barrier),
    # A GPU takes turns by itself, and `masks.py` has named the lanes that must be together.
    **dict.fromkeys(("yield", "reconverge"), lambda w, op: None),
    "warp_sync": lambda w, op: w.do("bar.warp.sync", w.bits(op.args[0])),
    "clustered": _clustered,
    "grid_workspace": _workspace,
    "first_warp_slot": _first_warp_slot,
    "symbol": _symbol,
    "fence": _fence,
    "exchange": _exchange,
    "matrix_product": _product,
    "compressed_product": _product,
    "host_call": _host_call,
}
