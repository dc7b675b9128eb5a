"""Integer arithmetic, logic and the video instructions."""

import operator
from functools import partial, reduce

from .case import case, combinations, dotted
from .numbers import bits_of, clamp, fields, integer, join

TYPES = "s16 u16 s32 u32 s64 u64"
TESTS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
SIMPLE = {"add": operator.add, "sub": operator.sub, "min": min, "max": max}


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def arithmetic(t):
    n, two, three = bits_of(t), f"{t} {t}", f"{t} {t} {t}"
    for name, model in {**SIMPLE, "mul.lo": operator.mul}.items():
        case(f"{name}.{t}", t, two, model)
    case(f"mul.hi.{t}", t, two, lambda a, b: a * b >> n)
    case(f"mad.lo.{t}", t, three, lambda a, b, c: a * b + c)
    case(f"mad.hi.{t}", t, three, lambda a, b, c: (a * b >> n) + c)
    case(f"div.{t}", t, two, lambda a, b: quotient(a, b) if b else None)
    case(f"rem.{t}", t, two, lambda a, b: a - b * quotient(a, b) if b else None)
    case(f"sad.{t}", t, three, lambda a, b, c: abs(a - b) + c)
    case(f"shr.{t}", t, f"{t} u32", lambda a, b: a >> min(b, n))
    case(f"selp.{t}", t, f"{two} pred", lambda a, b, c: a if c else b)
    case(f"slct.{t}.s32", t, f"{two} s32", lambda a, b, c: a if c >= 0 else b)
    case(f"add.{t} %d0, %a0, -77", t, t, lambda a: a - 77)
    case(f"div.{t} %d0, %a0, 7", t, t, lambda a: quotient(a, 7))
    case(f"max.{t} %d0, %a0, -256", t, t, lambda a: max(a, integer(t, -256)))
    case(f"setp.lt.{t} %d0, %a0, -256", "pred", t, lambda a: a < integer(t, -256))
    case(f"selp.{t} %d0, %a0, -5, %a1", t, f"{t} pred", lambda a, c: a if c else -5)
    if t[0] == "s":
        case(f"abs.{t}", t, t, abs)
        case(f"neg.{t}", t, t, operator.neg)
    if n < 64:
        wide = f"{t[0]}{2 * n}"
        case(f"mul.wide.{t}", wide, two, operator.mul)
        case(f"mad.wide.{t}", wide, f"{two} {wide}", lambda a, b, c: a * b + c)
    for name, test in TESTS.items():
        case(f"setp.{name}.{t}", "pred", two, test)
    case(f"set.lt.u32.{t}", "u32", two, lambda a, b: -(a < b))
    case(f"set.ge.f32.{t}", "f32", two, lambda a, b: 0x3F800000 * (a >= b))
    for name, logic in LOGIC.items():
        both = lambda a, b, c, f=logic: (f(a > b, not c), f(a <= b, not c))  # noqa: E731
        case(f"setp.gt.{name}.{t} %d0|%d1, %a0, %a1, !%a2", "pred pred", f"{two} pred", both)


def carries(t):
    n = bits_of(t)

    def chain(first, second, model):
        def words(*sources):
            return fields(model(*sources) % 2 ** (3 * n), n, 3)

        last = "subc" if "sub" in first else "addc"
        case(f"{first}; {second}; {last}.{t} %d2, 0, 0", f"{t} {t} {t}", f"{t} {t} {t} {t}", words)

    for name in ("add", "sub"):
        first, second = f"{name}.cc.{t} %d0, %a0, %a1", f"{name}c.cc.{t} %d1, %a2, %a3"
        chain(first, second, lambda a, b, c, d, f=SIMPLE[name]: f(join([a, c], n), join([b, d], n)))
    first, second = f"mad.lo.cc.{t} %d0, %a0, %a1, %a2", f"madc.hi.cc.{t} %d1, %a0, %a1, %a3"
    chain(first, second, lambda a, b, c, d: a * b % 2 ** (2 * n) + join([c, d], n))


def extract(t, a, start, length):
    n, start, length = bits_of(t), start % 256, length % 256
    if t[0] == "u" or not length:
        return a >> start & 2**length - 1
    return integer(f"s{length}", a >> min(start, n))


def insert(a, b, start, length):
    mask = 2 ** (length % 256) - 1 << start % 256
    return b & ~mask | a << start % 256 & mask


def small_fields(columns, chance):
    return [*columns[:-2], *([code % 80 for code in column] for column in columns[-2:])]


def bit_fields(t):
    def highest(a):
        return (~a if a < 0 else a).bit_length() - 1

    case(f"bfe.{t}", t, f"{t} u32 u32", partial(extract, t), prepare=small_fields)
    case(f"bfind.{t}", "u32", t, highest)
    case(
        f"bfind.shiftamt.{t}",
        "u32",
        t,
        lambda a: -1 if highest(a) < 0 else bits_of(t) - 1 - highest(a),
    )


def logic(t):
    n = bits_of(t)
    for name, model in LOGIC.items():
        case(f"{name}.{t}", t, f"{t} {t}", model)
    case(f"not.{t}", t, t, operator.invert)
    if n > 1:
        case(f"cnot.{t}", t, t, operator.not_)
        case(f"shl.{t}", t, f"{t} u32", lambda a, b: a << min(b, n))
    if n > 16:
        case(f"popc.{t}", "u32", t, int.bit_count)
        case(f"clz.{t}", "u32", t, lambda a: n - a.bit_length())
        case(f"brev.{t}", t, t, lambda a: int(f"{a:0{n}b}"[::-1], 2))
        case(f"bfi.{t}", t, f"{t} {t} u32 u32", insert, prepare=small_fields)


for (t,) in combinations(TYPES):
    arithmetic(t)
for (t,) in combinations("s32 u32 s64 u64"):
    carries(t)
    bit_fields(t)
for (t,) in combinations("pred b16 b32 b64"):
    logic(t)

WORDS = "b32 b32 b32"
case("add.sat.s32", "s32", "s32 s32", lambda a, b: clamp("s32", a + b))
case("sub.sat.s32", "s32", "s32 s32", lambda a, b: clamp("s32", a - b))
case("mad.hi.sat.s32", "s32", "s32 s32 s32", lambda a, b, c: clamp("s32", (a * b >> 32) + c))


def product_24(sign, half, a, b, c=0):
    return (integer(f"{sign}24", a) * integer(f"{sign}24", b) >> 16 * (half == "hi")) + c


for sign, half in combinations("s u", "lo hi"):
    case(f"mul24.{half}.{sign}32", "b32", "b32 b32", partial(product_24, sign, half))
    case(f"mad24.{half}.{sign}32", "b32", WORDS, partial(product_24, sign, half))


def look_up(table, *words):
    rows = (4 * a + 2 * b + c for a, b, c in zip(*(fields(w, 1, 32) for w in words), strict=True))
    return join([table >> row for row in rows], 1)


for table in (0x01, 0x16, 0x2B, 0x69, 0x96, 0xCA, 0xE8, 0xFE):
    case(f"lop3.b32 %d0, %a0, %a1, %a2, {table}", "b32", WORDS, partial(look_up, table))


def limited(mode, count):
    return min(count, 32) if mode == "clamp" else count % 32


for (mode,) in combinations("clamp wrap"):
    limit = partial(limited, mode)
    case(f"shf.l.{mode}.b32", "b32", WORDS, lambda a, b, c, f=limit: (b << 32 | a) << f(c) >> 32)
    case(f"shf.r.{mode}.b32", "b32", WORDS, lambda a, b, c, f=limit: (b << 32 | a) >> f(c))
    case(f"bmsk.{mode}.b32", "b32", "b32 b32", lambda a, b, f=limit: 2 ** f(b) - 1 << f(a))
    for (t,) in combinations("s32 u32"):
        extend = lambda a, b, f=limit, s=t[0]: f(b) and integer(f"{s}{f(b)}", a)  # noqa: E731
        case(f"szext.{mode}.{t}", t, "b32 b32", extend)

# For each mode of prmt, the byte that selector `s` gives result byte `i`.
PERMUTATIONS = {
    "f4e": lambda s, i: s + i,
    "b4e": lambda s, i: (s - i) % 8,
    "rc8": lambda s, i: s,
    "ecl": max,
    "ecr": min,
    "rc16": lambda s, i: s % 2 * 2 + i % 2,
}


def permute(mode, a, b, c):
    found = fields(b << 32 | a, 8, 8)
    picks = [PERMUTATIONS[mode](c % 4, i) for i in range(4)] if mode else fields(c, 4, 4)
    return join([-(found[at % 8] >> 7) if at > 7 else found[at] for at in picks], 8)


for mode in ("", *PERMUTATIONS):
    case(dotted("prmt.b32", mode), "b32", WORDS, partial(permute, mode))


def elements(t, word, bits):
    return [integer(f"{t[0]}{bits}", each) for each in fields(word, bits, 32 // bits)]


def dot(first, second, bits, skip, a, b, c):
    return c + sum(map(operator.mul, elements(first, a, bits), elements(second, b, 8)[skip:]))


for first, second in combinations("u32 s32", "u32 s32"):
    for name, bits, skip in (("dp4a", 8, 0), ("dp2a.lo", 16, 0), ("dp2a.hi", 16, 2)):
        case(f"{name}.{first}.{second}", "b32", WORDS, partial(dot, first, second, bits, skip))

VIDEO = {
    **SIMPLE,
    "absdiff": lambda a, b: abs(a - b),
    "avrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
}


def simd(name, bits, t, ending, a, b, c):
    results = [*map(VIDEO[name], elements(t, a, bits), elements(t, b, bits))]
    if ending == "add":
        return c + sum(results)
    return join([clamp(f"{t[0]}{bits}", each) if ending else each for each in results], bits)


for name, count, t, ending in combinations(" ".join(VIDEO), "2 4", "u32 s32", "_ sat add"):
    model = partial(simd, name, 32 // int(count), t, ending)
    case(dotted(f"v{name}{count}", t, t, t, ending), "b32", WORDS, model)
for name, count, t in combinations("eq lt ge", "2 4", "u32 s32"):

    def compare(a, b, c, test=TESTS[name], bits=32 // int(count), t=t):
        return join([*map(test, elements(t, a, bits), elements(t, b, bits))], bits)

    case(f"vset{count}.{t}.{t}.{name}", "b32", WORDS, compare)
for name, t in combinations("add sub absdiff min max", "u32 s32"):

    def scalar(a, b, c=0, f=VIDEO[name], t=t):
        return f(elements(t, a, 8)[1], elements(t, b, 16)[1]) + c

    case(f"v{name}.{t}.{t}.{t}.add %d0, %a0.b1, %a1.h1, %a2", t, WORDS, scalar)

    def saturated(a, b, f=VIDEO[name], t=t):
        """The code that ptxas writes for an unsigned sum does not clamp it from above."""
        return None if t == "u32" and f(a, b) >= 2**32 else clamp(t, f(a, b))

    case(f"v{name}.{t}.{t}.{t}.sat", t, f"{t} {t}", saturated)


def chained(t, names, relu, *words):
    """Each operation takes the result so far and the next source."""
    bits = bits_of(t.partition("x")[0])

    def one(first, *rest):
        step = lambda x, y: integer(f"{t[0]}{bits}", SIMPLE[y[0]](x, y[1]))  # noqa: E731
        result = reduce(step, zip(names, rest, strict=True), first)
        return max(result, 0) if relu else result

    return join([*map(one, *(elements(t, word, bits) for word in words))], bits)


# ptxas fuses these pairs from sm_90 on.
for first, name, t, relu in combinations("_ add same", "min max", "s32 u32 s16x2 u16x2", "_ relu"):
    if not relu or t[0] == "s":
        names = [name if first == "same" else first] * bool(first) + [name]
        code = f"{names[0]}.{t} %t, %a0, %a1; {dotted(name, t, relu)} %d0, %t, %a2"
        sources = " ".join([t] * (len(names) + 1))
        case(
            code if first else dotted(name, t, relu),
            t,
            sources,
            partial(chained, t, names, relu),
            90,
        )
for (t,) in combinations("s16x2 u16x2"):
    case(f"add.{t}", t, f"{t} {t}", partial(chained, t, ["add"], ""), 90)
for name, t in combinations("min max", "s16x2 u16x2"):
    code = f"{name}.{t} %d0, %a0, %a1; .reg .b16 %h<4>; mov.b32 {{%h0, %h1}}, %d0; "
    code += "mov.b32 {%h2, %h3}, %a0; "

    def with_choices(a, b, name=name, t=t):
        result = chained(t, [name], "", a, b)
        return result, *map(operator.eq, fields(result, 16, 2), fields(a, 16, 2))

    code += f"setp.eq.{t[:3]} %d1, %h0, %h2; setp.eq.{t[:3]} %d2, %h1, %h3"
    case(code, f"{t} pred pred", f"{t} {t}", with_choices, 90)


def nth_set(mask, base, count):
    places = range(base, 32) if count > 0 else range(base, -1, -1) if count else [base]
    found = [place for place in places if mask >> place & 1]
    return found[max(abs(count), 1) - 1] if len(found) >= max(abs(count), 1) else -1


def near_lanes(columns, chance):
    return [columns[0], [c % 32 for c in columns[1]], [(c % 25 - 12) % 2**32 for c in columns[2]]]


case("fns.b32", "b32", "b32 u32 s32", nth_set, prepare=near_lanes)
for name in ("and", "or"):

    def with_flag(a, b, c, d, f=LOGIC[name]):
        return look_up(0x80, a, b, c), f(look_up(0x80, a, b, c) != 0, d)

    case(
        f"lop3.{name}.b32 %d0|%d1, %a0, %a1, %a2, 0x80, %a3", "b32 pred", f"{WORDS} pred", with_flag
    )

for (t,) in combinations("u32 s32"):
    byte, half = (lambda a, t=t, n=n: elements(t, a, n)[1] for n in (8, 16))
    for mode in ("clamp", "wrap"):
        count = partial(limited, mode)
        shifted = lambda a, b, f=half, n=count: f(a) >> n(b)  # noqa: E731
        case(f"vshr.{t}.{t}.u32.{mode} %d0, %a0.h1, %a1", "b32", "b32 b32", shifted)
        shifted = lambda a, b, f=half, n=count: f(a) << n(b)  # noqa: E731
        case(f"vshl.{t}.{t}.u32.{mode} %d0, %a0.h1, %a1", "b32", "b32 b32", shifted)
    tested = lambda a, b, c, f=byte, g=half: (f(a) < g(b)) + c  # noqa: E731
    case(f"vset.{t}.{t}.lt.add %d0, %a0.b1, %a1.h1, %a2", "b32", WORDS, tested)
    merged = lambda a, b, c, f=byte, t=t: insert(f(a) - f(b), c, 16, 8)  # noqa: E731
    case(f"vsub.{t}.{t}.{t} %d0.b2, %a0.b1, %a1.b1, %a2", "b32", WORDS, merged)
    for ending, c_sign, one, shift in [("", "-", 0, 0), (".po", "", 1, 0), (".shr7", "", 0, 7)]:

        def scaled(a, b, c, f=byte, g=half, minus=bool(c_sign), one=one, shift=shift):
            return f(a) * g(b) + (-c if minus else c) + one >> shift

        code = f"vmad.{t}.{t}.{t}{ending} %d0, %a0.b1, %a1.h1, {c_sign}%a2"
        case(code, "b32", "b32 b32 s32", scaled)

    def picked(a, b, c, t=t):
        every = elements(t, a, 8) + elements(t, b, 8)
        return join([every[4] + every[2], c >> 8, every[1] + every[7], c >> 24], 8)

    case(f"vadd4.{t}.{t}.{t} %d0.b20, %a0.b0154, %a1.b6732, %a2", "b32", WORDS, picked)
