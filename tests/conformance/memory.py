"""Loads, stores, atomics and copies. Each thread works on memory of its own."""

import operator
from functools import partial

from .case import case, combinations, dotted
from .floating import extreme, on_numbers
from .numbers import bits_of, fields, fused, integer, join

# For each space: what sets `%p` to the thread's memory, and the instructions' modifier.
SPACES = {
    "global": (".reg .b64 %p; mov.b64 %p, %g", "global"),
    "shared": (".reg .b32 %p; mov.b32 %p, %s", "shared"),
    "local": (
        ".local .align 16 .b8 mine[96]; .reg .b64 %p; and.b32 %t, %thread, 32; "
        "cvt.u64.u32 %p, %t; .reg .b64 %q; mov.b64 %q, mine; add.u64 %p, %p, %q",
        "local",
    ),
    # Neighbouring lanes have generic addresses in different spaces.
    "generic": (
        ".reg .b64 %p; .reg .pred %odd; cvt.u64.u32 %p, %s; cvta.shared.u64 %p, %p; "
        "and.b32 %t, %thread, 1; setp.eq.b32 %odd, %t, 1; selp.b64 %p, %p, %g, %odd",
        "",
    ),
}
APART = "bar.sync 0"  # keeps ptxas from forwarding a stored value


def listed(prefix, count):
    return "{" + ", ".join(f"%{prefix}{index}" for index in range(count)) + "}"


for setup, word in SPACES.values():
    store, load = dotted("st", word), dotted("ld", word)
    for (t,) in combinations("s8 u8 s16 u16 s32 u32"):
        size = bits_of(t) // 8
        code = f"{setup}; {store}.b64 [%p], %a0; {store}.b{8 * size} [%p], %a1; {APART}; "
        code += f"{load}.{t} %d0, [%p+{size}]; {load}.b64 %d1, [%p]"

        def narrow(a, b, t=t, n=8 * size):
            return integer(t, a >> n), a >> n << n | b % 2**n

        case(code, "b64 b64", "b64 b32", narrow)
    for t, count in combinations("b16 b32 b64", "2 4 8"):
        total, count = bits_of(t) * int(count), int(count)
        if (total <= 128 and count < 8) or (total == 256 and word == "global"):
            types, ones = (
                " ".join([t] * count),
                [f"[%p+{i * bits_of(t) // 8}]" for i in range(count)],
            )
            whole, sms = f"v{count}.{t}", 100 if total > 128 else 70
            # Volatile accesses are not merged.
            stores = "; ".join(
                f"{dotted('st', 'volatile' * (word != 'local'), word, t)} {at}, %a{i}"
                for i, at in enumerate(ones)
            )
            loads = "; ".join(
                f"{dotted('ld', 'volatile' * (word != 'local'), word, t)} %d{i}, {at}"
                for i, at in enumerate(ones)
            )
            for first, second in [
                (stores, f"{load}.{whole} {listed('d', count)}, [%p]"),
                (f"{store}.{whole} [%p], {listed('a', count)}", loads),
            ]:
                case(f"{setup}; {first}; {APART}; {second}", types, types, lambda *a: a, sms)

for (order,) in combinations(
    "relaxed.cta relaxed.gpu acquire.sys volatile cg cs lu cv L1::no_allocate"
):
    ending = f"{order}.global" if "." in order or order == "volatile" else f"global.{order}"
    code = f"st.release.gpu.global.b32 [%g], %a0; fence.sc.sys; ld.{ending}.b32 %d0, [%g]"
    case(code, "b32", "b32", lambda a: a)

UPDATES = {
    "and": (operator.and_, "b32 b64"),
    "or": (operator.or_, "b32 b64"),
    "xor": (operator.xor, "b32 b64"),
    "exch": (lambda old, new: new, "b32 b64"),
    "add": (operator.add, "u32 s32 u64"),
    "min": (min, "u32 s32 u64 s64"),
    "max": (max, "u32 s32 u64 s64"),
    "inc": (lambda old, limit: 0 if old >= limit else old + 1, "u32"),
    "dec": (lambda old, limit: limit if old == 0 or old > limit else old - 1, "u32"),
}


def atomic(space, operation, t, update, sms=70, count=2):
    (setup, word), raw = SPACES[space], f"b{bits_of(t)}"
    place = "[%p+2]" if raw == "b16" else "[%p]"
    before = f"{setup}; {dotted('st', word, raw)} {place}, %a0; {APART}"
    after = f"{APART}; {dotted('ld', word, raw)} %d0, {place}"
    operands, sources = ", ".join(f"%a{i}" for i in range(1, count)), " ".join([t] * count)
    code = f"{before}; {dotted('atom', word, operation, t)} %d1, {place}, {operands}; {after}"
    case(code, f"{t} {raw}", sources, lambda a, *rest: (update(a, *rest), a), sms)
    if operation not in ("exch", "cas") and space == "global":
        code = f"{before}; red.relaxed.sys.global.{operation}.{t} {place}, %a1; {after}"
        case(code, t, sources, lambda a, b: (update(a, b),), sms)


def add(t, ftz, a, b):
    return on_numbers(t, ftz, lambda x, y: fused(x, 1.0, y, "rn"), a, b)[0]


def add_singles(space, a, b):
    """Global memory flushes subnormals, and shared memory does not."""
    flushed, kept = add("f32", True, a, b), add("f32", False, a, b)
    return {"global": flushed, "shared": kept}.get(space, kept if kept == flushed else None)


for (space,) in combinations("global shared generic"):
    for operation, (update, types) in UPDATES.items():
        for t in types.split():
            atomic(space, operation, t, update)
    for (t,) in combinations("b16 b32 b64"):
        atomic(space, "cas", t, lambda a, b, c: c if a == b else a, count=3)
    atomic(space, "add", "f32", partial(add_singles, space))
    atomic(space, "add", "f64", partial(add, "f64", False))
    for (t,) in combinations("f16 f16x2 bf16 bf16x2"):
        atomic(space, "add.noftz", t, partial(add, t, False), 90 if "b" in t else 70)

for operation, t, count in combinations("add min max", "f32 f16x2 bf16x2", "2 4"):
    if t != "f32" or operation == "add":
        count, vector = int(count), f"v{count}.b32"
        operands = "{" + ", ".join(f"%a{count + i}" for i in range(count)) + "}"
        code = f"st.global.{vector} [%g], {listed('a', count)}; {APART}; "
        code += f"{dotted('red.global', operation, 'noftz' * (t != 'f32'), f'v{count}', t)} "
        code += f"[%g], {operands}; "
        code += f"{APART}; ld.global.{vector} {listed('d', count)}, [%g]"

        def update(*codes, t=t, operation=operation, count=count):
            def one(a, b):
                if operation == "add":
                    return add(t, t == "f32", a, b)
                return on_numbers(t, False, partial(extreme, operation, "", ""), a, b)[0]

            return [*map(one, codes[:count], codes[count:])]

        case(code, " ".join([t] * count), " ".join([t] * 2 * count), update, 90)

for kind, size, partly in combinations("ca cg", "4 8 16", "_ size ignore"):
    if kind == "ca" or size == "16":
        size, extra = int(size), {"": "", "size": ", %t", "ignore": ", %a3"}[partly]
        code = f"st.global.v2.b64 [%g], {{%a0, %a1}}; st.shared.v2.b64 [%s], {{-1, -1}}; {APART}; "
        code += f"rem.u32 %t, %a2, {size + 1}; "
        code += f"cp.async.{kind}.shared.global [%s], [%g], {size}{extra}; "
        code += "cp.async.wait_all; ld.shared.v2.b64 {%d0, %d1}, [%s]"

        def copied(a, b, count, ignore, size=size, partly=partly):
            count = {"": size, "size": count % (size + 1), "ignore": 0 if ignore else size}[partly]
            data = fields(b << 64 | a, 8, count) + [0] * (size - count) + [255] * (16 - size)
            return fields(join(data, 8), 64, 2)

        case(code, "b64 b64", "b64 b64 u32 pred", copied, 80)

# The barrier expects `count` arrivals, and gets two. The results say which phases are complete.
for (second,) in combinations("arrive arrive_drop"):
    code = "rem.u32 %t, %a0, 3; add.u32 %t, %t, 1; mbarrier.init.shared.b64 [%s], %t; "
    code += ".reg .b64 %state; "
    code += (
        "mbarrier.arrive.shared.b64 %state, [%s]; mbarrier.test_wait.shared.b64 %d0, [%s], %state; "
    )
    code += f"@!%d0 mbarrier.{second}.shared.b64 %state, [%s]; "
    code += "mbarrier.test_wait.parity.shared.b64 %d1, [%s], 0; "
    code += (
        "mbarrier.arrive.shared.b64 %state, [%s]; mbarrier.test_wait.shared.b64 %d2, [%s], %state"
    )

    def phases(a, drops=second == "arrive_drop"):
        return a % 3 == 0, a % 3 < 2, a % 3 != 1 or drops

    case(code, "pred pred pred", "u32", phases, 80)
code = (
    "rem.u32 %t, %a0, 100; add.u32 %t, %t, 7; mbarrier.init.shared.b64 [%s], %t; .reg .b64 %state; "
)
code += "mbarrier.arrive.noComplete.shared.b64 %state, [%s], 3; " * 2
case(
    f"{code}mbarrier.pending_count.b64 %d0, %state",
    "u32",
    "u32",
    lambda a: a % 100 + 4,
    80,
)
code = "mbarrier.init.shared.b64 [%s], 1; .reg .b64 %state; rem.u32 %t, %a0, 3; "
code += "mbarrier.arrive.expect_tx.shared.b64 %state, [%s], 2; "
code += "mbarrier.complete_tx.shared.b64 [%s], %t; "
case(
    f"{code}mbarrier.test_wait.shared.b64 %d0, [%s], %state",
    "pred",
    "u32",
    lambda a: a % 3 == 2,
    90,
)

# A grid of one block has no other that could be cancelled.
code = (
    "add.u32 %t, %s, 16; mbarrier.init.shared.b64 [%t], 1; .reg .b64 %state; .reg .b128 %answer; "
)
code += (
    "mbarrier.arrive.expect_tx.shared.b64 %state, [%t], 16; clusterlaunchcontrol.try_cancel.async"
)
code += ".shared::cta.mbarrier::complete_tx::bytes.b128 [%s], [%t]; "
code += "WAIT: mbarrier.try_wait.shared.b64 %d0, [%t], %state; @!%d0 bra WAIT; "
code += "ld.shared.b128 %answer, [%s]; "
code += "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %d0, %answer"
case(code, "pred", "b32", lambda _: False, 100)

for space, operation in combinations("global shared generic", "exch cas"):
    (setup, word), operands = SPACES[space], "%y" if operation == "exch" else "%x, %y"
    code = f"{setup}; .reg .b128 %x, %y; mov.b128 %x, {{%a0, %a2}}; mov.b128 %y, {{%a2, %a0}}; "
    code += f"{dotted('st', word)}.v2.b64 [%p], {{%a0, %a1}}; {APART}; "
    code += (
        f"{dotted('atom', word, operation)}.b128 %x, [%p], {operands}; mov.b128 {{%d0, %d1}}, %x; "
    )
    code += f"{APART}; {dotted('ld', word)}.v2.b64 {{%d2, %d3}}, [%p]"

    def swap(a, b, c, always=operation == "exch"):
        return (a, b, c, a) if always or b == c else (a, b, a, b)

    case(code, "b64 b64 b64 b64", "b64 b64 b64", swap, 90)
