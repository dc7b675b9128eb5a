"""`cvt`."""

import math
from fractions import Fraction
from functools import partial

from .case import case, combinations, dotted
from .numbers import FLOATS, bits_of, clamp, fields, integer, join, relu, saturate, split

INTEGERS, REALS = "s8 u8 s16 u16 s32 u32 s64 u64", "f16 bf16 f32 f64"
WHOLE = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}
BLACKWELL = (100, 103, 110, 120)

for to, source in combinations(INTEGERS, INTEGERS):
    case(f"cvt.{to}.{source}", to, source, lambda a: a)
    extremes = (clamp(source, limit) for limit in (-(2**64), 2**64))
    if any(clamp(to, each) != each for each in extremes):
        case(f"cvt.sat.{to}.{source}", to, source, partial(clamp, to))


def number(source, ftz, code):
    value = FLOATS[source].value(code)
    return FLOATS[source].flush(value) if ftz and source == "f32" else value


def to_integer(to, source, mode, ftz, code):
    value = number(source, ftz, code)
    if value != value:
        return 2 ** (bits_of(to) - 1) if source == "f64" or bits_of(to) == 64 else 0
    return clamp(to, WHOLE[mode](max(-(2.0**65), min(value, 2.0**65))))


for real, whole in combinations(REALS, INTEGERS):
    if real == "bf16" and bits_of(whole) == 8:
        continue
    first = 90 if real == "bf16" else 70
    for mode in WHOLE:
        from_integer = lambda a, it=FLOATS[real], mode=mode[:2]: it.code(Fraction(a), mode)  # noqa: E731
        case(f"cvt.{mode[:2]}.{real}.{whole}", real, whole, from_integer, first)
        ftz = "ftz" * (real == "f32" and mode == "rpi")
        model = partial(to_integer, whole, real, mode, ftz)
        case(dotted("cvt", mode, ftz, whole, real), whole, real, model, first)


def convert(words, to, source, code):
    # ptxas drops .ftz from a conversion to a half.
    value, it = number(source, "ftz" in words and to != "f16", code), FLOATS[to]
    mode = next((word for word in words if word in ("rn", "rz", "rm", "rp", "rna", *WHOLE)), "rn")
    if mode in WHOLE and math.isfinite(value):
        value, mode = math.copysign(WHOLE[mode](value), value), "rn"
    value = saturate(value) if "sat" in words else relu(value) if "relu" in words else value
    result = it.code(value, mode, "satfinite" in words)
    return it.code(it.flush(it.value(result))) if "ftz" in words and to == "f32" else result


def between(modifiers, to, source, sms=70):
    model = partial(convert, modifiers.split("."), to, source)
    case(dotted("cvt", modifiers, to, source), to, source, model, sms)


for to, source in combinations(REALS, REALS):
    narrows = bits_of(to) < bits_of(source) or {to, source} == {"f16", "bf16"}
    modes = " ".join(WHOLE) if to == source else "rn rz rm rp" if narrows else "_"
    brain = "bf16" in (to, source)
    for mode, ftz, sat in combinations(modes, "_ ftz" if "f32" in (to, source) else "_", "_ sat"):
        early = (to, source, ftz) == ("bf16", "f32", "") and mode in ("rn", "rz")
        if not (sat and (brain or mode not in ("", "rn", "rni"))):
            between(dotted(mode, ftz, sat), to, source, 80 if early else 90 if brain else 70)


def packed(words, to, source, *codes):
    element, count = split(source)
    each = fields(codes[0], bits_of(element), 2) if count > 1 else codes[::-1]
    return [[convert(words, split(to)[0], element, code) for code in each]]


def pair(modifiers, to, source, sms):
    model, code = (
        partial(packed, modifiers.split("."), to, source),
        dotted("cvt", modifiers, to, source),
    )
    if "e2m1" in to:
        code = f".reg .b8 %byte; {code} %byte, %a0, %a1; cvt.u16.u8 %d0, %byte"
    if "e2m1" in source:
        code = f".reg .b8 %byte; cvt.u8.u16 %byte, %a0; {code} %d0, %byte"
    case(code, to, source if "x" in source else f"{source} {source}", model, sms)


def tensor_float(words, code):
    return (
        convert(words, "tf32", "f32", code) << 13
        if number("f32", "", code) == number("f32", "", code)
        else None
    )


for mode, rectify, finite in combinations("rn rz", "_ relu", "_ satfinite"):
    modifiers = dotted(mode, rectify, finite)
    for (to,) in combinations("f16 bf16"):
        between(modifiers, to, "f32", 80 if rectify or finite or to == "bf16" else 70)
        pair(modifiers, f"{to}x2", "f32", 80)
    model = partial(tensor_float, modifiers.split("."))
    case(f"cvt.{modifiers}.tf32.f32", "f32", "f32", model, 100 if finite else 90)
for (modifiers,) in combinations("rna rna.satfinite"):
    # ptxas rounds with an addition, which leaves the unused bits as they fall.
    code = f"cvt.{modifiers}.tf32.f32 %t, %a0; and.b32 %d0, %t, 0xffffe000"
    case(code, "f32", "f32", partial(tensor_float, modifiers.split(".")), 80)

for small, rectify in combinations("e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2", "_ relu"):
    sms = 89 if FLOATS[small[:4]].bits == 8 else BLACKWELL
    pair(dotted("rn.satfinite", rectify), small, "f32", sms)
    pair(dotted("rn", rectify), "f16x2", small, sms)
    if sms == 89:
        pair(dotted("rn.satfinite", rectify), small, "f16x2", sms)


def stochastic(to, modifiers, code, noise):
    """`noise` is a fraction of the last place, which is added to the number's size."""
    it, value, finite = FLOATS[to], FLOATS["f32"].value(code), "satfinite" in modifiers
    value = relu(value) if "relu" in modifiers else value
    if math.isfinite(value):
        power = max(math.frexp(value)[1] - 1, it.least_power) if value else it.least_power
        unit = Fraction(2) ** (power - it.fraction)
        value = math.copysign(math.floor(abs(Fraction(value)) / unit + noise) * unit, value)
    return it.code(value, "rn", finite)


def stochastic_pair(to, modifiers, a, b, bits):
    width = 13 if to == "f16" else 16
    noises = [Fraction(each, 2**width) for each in fields(bits, 16, 2)]
    return [[stochastic(to, modifiers, *each) for each in zip((b, a), noises, strict=True)]]


def stochastic_four(to, modifiers, a, b, e, f, bits):
    """That the first of two numbers reads their bits backwards is NumSim's finding on a B200."""
    parts = fields(bits, 8, 4)
    shared = [parts[::2], parts[1::2]] if to == "e2m1" else [parts[:2], parts[2:]]
    words = (f"{join(each, 8):016b}" for each in shared)
    noises = [Fraction(int(word[::way], 2), 2**16) for word in words for way in (1, -1)]
    codes = (stochastic(to, modifiers, *each) for each in zip((f, e, b, a), noises, strict=True))
    return join(codes, 4 if to == "e2m1" else 8)


def thirteen_bits(columns, chance):
    return [*columns[:2], [chance.getrandbits(32) & 0x1FFF1FFF for _ in columns[2]]]


def any_noise(columns, chance):
    return [*columns[:-1], [chance.getrandbits(32) for _ in columns[-1]]]


for to, rectify, finite in combinations("f16 bf16", "_ relu", "_ satfinite"):
    model = partial(stochastic_pair, to, (rectify, finite))
    code, prepare = (
        dotted("cvt.rs", rectify, finite, f"{to}x2.f32"),
        {"f16": thirteen_bits}.get(to, any_noise),
    )
    case(code, f"{to}x2", "f32 f32 b32", model, (100, 103), prepare=prepare)
for to, rectify in combinations("e4m3 e5m2 e3m2 e2m3 e2m1", "_ relu"):
    code = dotted("cvt.rs", rectify, f"satfinite.{to}x4.f32") + " %d0, {%a0, %a1, %a2, %a3}, %a4"
    model, result = (
        partial(stochastic_four, to, (rectify, "satfinite")),
        "b16" if to == "e2m1" else "b32",
    )
    case(code, result, "f32 f32 f32 f32 b32", model, (100, 103), prepare=any_noise)


def scale(mode, finite, code):
    value = abs(FLOATS["f32"].value(code))
    if not math.isfinite(value):
        return 0xFE if finite and value == value else 0xFF
    digits, power = math.frexp(max(value, 2.0**-127))
    return min(power + 126 + (mode == "rp" and digits > 0.5), 0xFE if finite else 0xFF)


def scales(mode, finite, a, b):
    return scale(mode, finite, a) << 8 | scale(mode, finite, b)


for mode, finite in combinations("rz rp", "_ satfinite"):
    model = partial(scales, mode, finite)
    case(dotted("cvt", mode, finite, "ue8m0x2.f32"), "b16", "f32 f32", model, BLACKWELL)


def from_scales(code):
    return [
        [
            FLOATS["bf16"].code(math.nan if x == 255 else 2.0 ** (x - 127))
            for x in fields(code, 8, 2)
        ]
    ]


case("cvt.rn.bf16x2.ue8m0x2", "bf16x2", "u8x2", from_scales, BLACKWELL)


def pack(to, a, b, c=0):
    return join([clamp(to, b), clamp(to, a)], bits_of(to)) | c << 2 * bits_of(to)


for (to,) in combinations("u16 s16"):
    case(f"cvt.pack.sat.{to}.s32", "b32", "s32 s32", partial(pack, to), 72)
for (to,) in combinations("u8 s8 u4 s4 u2 s2"):
    case(f"cvt.pack.sat.{to}.s32.b32", "b32", "s32 s32 b32", partial(pack, to), 75)
for to, mode in combinations("u8 s8", "rni rzi"):
    # ptxas fuses these from sm_86 on.
    code = f".reg .b32 %u; cvt.{mode}.s32.f32 %t, %a0; cvt.{mode}.s32.f32 %u, %a1; "

    def fused_pack(a, b, c, to=to, mode=mode):
        return pack(to, *(integer("s32", to_integer("s32", "f32", mode, "", x)) for x in (a, b)), c)

    case(f"{code}cvt.pack.sat.{to}.s32.b32 %d0, %t, %u, %a2", "b32", "f32 f32 b32", fused_pack, 75)
