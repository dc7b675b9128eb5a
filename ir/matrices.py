"""What `matrix_product` and `compressed_product` compute: where a warp keeps each element, and
how they are summed.

The fused dot product is the model of tensor cores in Microsoft's MMA-Sim.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from . import floats
from .nodes import F16, F32, F64

Words = Sequence[Sequence[int]]  # by register, then by lane
Number = tuple[float, int]
_ZERO_EXPONENT, _NO_EXPONENT = -126, -1000
_GROUP = 16  # so many products of packed 4-bit floats are summed before they are cut


class Format(NamedTuple):
    """`size` bits of storage. A float's `fraction` bits are followed by `padding` ones."""

    size: int
    exponent: int = 0
    fraction: int = 0
    padding: int = 0


FORMATS = {
    "f16": Format(16, 5, 10),
    "bf16": Format(16, 8, 7),
    "tf32": Format(32, 8, 10, 13),
    "f32": Format(32, 8, 23),
    "f64": Format(64, 11, 52),
    "e4m3": Format(8, 4, 3),
    "e5m2": Format(8, 5, 2),
    **{f"{sign}{size}": Format(size) for size in (32, 8, 4) for sign in "su"},
    "b1": Format(1),
    "e3m2": Format(8, 3, 2),
    "e2m3": Format(8, 2, 3),
    "e2m1": Format(8, 2, 1, 2),
    "e2m1_packed": Format(4, 2, 1),
}
# Only `compressed_product` has these. They have no infinities and no NaN.
NARROW_FLOATS = ("e3m2", "e2m3", "e2m1", "e2m1_packed")


def _number(kind: str, bits: int) -> tuple[float, int]:
    """An element's value, and the exponent by which it is aligned."""
    size, exponent, fraction, padding = FORMATS[kind]
    if not exponent:
        return bits - (bits >> size - 1 << size) * (kind[0] == "s"), 0
    top = exponent + fraction + padding
    sign, bias = -1.0 if bits >> top & 1 else 1.0, (1 << exponent - 1) - 1
    field, digits = divmod((bits & (1 << top) - 1) >> padding, 1 << fraction)
    if field == 2 * bias + 1 and (kind != "e4m3" or digits == 7) and kind not in NARROW_FLOATS:
        return sign * (math.nan if digits else math.inf), 0
    power = max(field, 1) - bias
    value = sign * math.ldexp(digits | bool(field) << fraction, power - fraction)
    return value, power if value else _ZERO_EXPONENT


def _scaled(number: Number, kind: str, scale: str, bits: int) -> Number:
    """The exponent of a packed 4-bit float is its scale factor's alone."""
    if scale == "none":
        return number
    power_of_two = (math.nan if bits == 0xFF else 2.0 ** (bits - 127)), bits - 127
    factor, power = power_of_two if scale == "ue8m0" else _number("e4m3", bits & 0x7F)
    value = number[0] * factor
    return value, power + number[1] * (kind != "e2m1_packed") if value else _NO_EXPONENT


def _fused(attrs: Mapping[str, Any], products: Sequence[Number], bits: int) -> int:
    """Each term is cut to a fixed point below the largest exponent, and the sum is exact."""
    kind, kept = attrs["result"], attrs["kept_bits"]
    terms, type = [*products, _number(kind, bits)], F16 if kind == "f16" else F32
    if not all(math.isfinite(value) for value, _ in terms):
        return floats.to_bits(type, sum(value for value, _ in terms))
    unit = Fraction(2) ** (max(power for _, power in terms) - kept)
    total = float(sum(math.trunc(Fraction(value) / unit) for value, _ in terms) * unit)
    if type is F16 or abs(total) >= 2.0**128:
        return floats.to_bits(type, total)
    cut = floats.function("fconvert", {"round": "zero"}, F64, F32)(floats.to_bits(F64, total))
    return cut & -1 << max(23 - kept, 0)


def _dot(attrs: Mapping[str, Any], row: list[int], column: list[int], bits: int) -> int:
    if attrs["result"] == "f64":
        fma = floats.function("ffma", attrs, F64, F64)
        for x, y in zip(row, column, strict=True):
            bits = fma(x ^ attrs["negate"] << 63, y, bits)
        return bits
    left, right = ([_number(attrs[s], x) for x in line] for s, line in (("a", row), ("b", column)))
    return _sum(attrs, [*zip(left, right, strict=True)], bits)


def _sum(attrs: Mapping[str, Any], pairs: list[tuple[Number, Number]], bits: int) -> int:
    if attrs["result"] == "s32":
        terms = (x != y if attrs.get("differences") else x * y for (x, _), (y, _) in pairs)
        total = int(sum(terms) + _number("s32", bits)[0])
        return (max(min(total, 2**31 - 1), -(2**31)) if attrs["saturate"] else total) & 0xFFFFFFFF
    products = [(x * y * (-1) ** attrs["negate"], i + j) for (x, i), (y, j) in pairs]
    if attrs["a"] == "e2m1_packed":
        groups = (products[start : start + _GROUP] for start in range(0, len(products), _GROUP))
        products = [(sum(x for x, _ in each), max(i for _, i in each)) for each in groups]
    for start in range(0, len(products), attrs["fused"]):
        bits = _fused(attrs, products[start : start + attrs["fused"]], bits)
    return bits


def _element(words: Words, lane: int, index: int, size: int) -> int:
    first = index * size // 32
    both = words[first][lane] | (words[first + 1][lane] << 32 if size == 64 else 0)
    return both >> index * size % 32 & (1 << size) - 1


def _sparse_depths(attrs: Mapping[str, Any], metadata: Sequence[int], row: int) -> list[int]:
    """Where a row's stored elements belong. It keeps two of each group of four slots. A slot is an
    element, but half of one of 32 bits, and two of 4 bits."""
    size, depths = FORMATS[attrs["a"]].size, list[int]()
    slot = max(min(size, 16), 8)
    first = 4 * (row % 8) + attrs["selector"] * attrs["k"] * size // slot // 16
    for start in range(0, attrs["k"] // 2 * size, size):
        group, second = divmod(start // slot, 2)
        if size >= 16:
            lane, nibble = first + group // 4, row // 8 * 4 + group % 4
        else:
            lane, nibble = first + group // 8 * 2 + row // 8, group % 8
        index = metadata[lane % 32] >> 4 * nibble + 2 * second & 3
        depths.append(((4 * group + index) * slot + start % slot) // size)
    return depths


def _compressed_dot(
    attrs: Mapping[str, Any],
    lines: list[list[int]],
    place: tuple[int, int],
    extras: Words,
    bits: int,
) -> int:
    """The last word has A's byte in bits 0-1 and pair of lanes in 2, and B's in 3-4 and 5-6."""
    (row, column), (metadata, *scales, (picks, *_)), numbers = place, extras, list[list[Number]]()
    lanes = 4 * (row % 8) + (picks >> 1 & 2) + row // 8, 4 * (column % 8) + (picks >> 5 & 3)
    for side, line in enumerate(lines):
        kind, factors = attrs["ab"[side]], scales[side][lanes[side]].to_bytes(4, "little")
        chosen = (
            (picks >> 3 * side) + at * attrs["scales"] // len(line) & 3 for at in range(len(line))
        )
        pairs = zip(line, chosen, strict=True)
        numbers.append(
            [_scaled(_number(kind, x), kind, attrs["scale"], factors[at]) for x, at in pairs]
        )
    depths = _sparse_depths(attrs, metadata, row) if attrs["sparse"] else range(attrs["k"])
    return _sum(
        attrs, [(x, numbers[1][at]) for x, at in zip(numbers[0], depths, strict=True)], bits
    )


def _shared_address(descriptor: int, layout: str, row: int, depth: int, size: int) -> int:
    start, leading, stride = (16 * (descriptor >> low & 0x3FFF) for low in (0, 16, 32))
    span = (16, 128, 64, 32)[descriptor >> 62]
    if layout == "shared":
        along, across, step, far = depth * size, row, stride, leading
    else:
        along, across = row * size, depth
        step, far = (leading, stride) if span == 16 else (stride, leading)
    address = start + across % 8 * span + across // 8 * step + along % span + along // span * far
    return address ^ ((address >> 7) - (descriptor >> 49 & 7) & span // 16 - 1) << 4


def operand_words(layout: str, kind: str, rows: int, depth: int) -> int:
    """How many registers hold an operand, or its descriptor."""
    return max(rows * depth * FORMATS[kind].size // 1024, 1) if layout == "fragments" else 2


def matrix_product(
    attrs: Mapping[str, Any], words: Words, warp: int, shared: Callable[[int, int], int]
) -> list[list[int]]:
    """`shared` reads some bytes at an offset in shared memory."""
    m, n, k, size = attrs["m"], attrs["n"], attrs["k"], FORMATS[attrs["result"]].size
    depths = {"a": k >> attrs.get("sparse", 0), "b": k}
    words, extras = (words[:-4], words[-4:]) if "sparse" in attrs else (words, ())
    first = operand_words(attrs["a_layout"], attrs["a"], m, depths["a"])
    second = first + operand_words(attrs["b_layout"], attrs["b"], n, k)

    def line(side: str, held: Words, row: int, quad: int) -> list[int]:
        layout, bits = attrs[f"{side}_layout"], FORMATS[attrs[side]].size
        k = depths[side]
        if layout.startswith("shared"):
            row, descriptor = row + 16 * (warp % 4) * (side == "a"), _element(held, 0, 0, 64)
            places = (_shared_address(descriptor, layout, row, at, bits // 8) for at in range(k))
            return [shared(place, bits // 8) for place in places]
        if layout.startswith("quads"):
            lane = 4 * quad + 16 * (row // 4)
            cells = [
                (lane + row % 4, at) if layout == "quads" else (lane + at, row % 4)
                for at in range(k)
            ]
        else:
            each, halves = max(32 // bits, 1), m // 8 if side == "a" else 1
            cells = [
                (
                    4 * (row % 8) + at // each % 4,
                    (at // each // 4 * halves + row // 8) * each + at % each,
                )
                for at in range(k)
            ]
        return [_element(held, lane, index, bits) for lane, index in cells]

    results = [[0] * 32 for _ in words[second:]]
    count = 32 * len(results) // size
    for lane in range(32):
        for index in range(count):
            row, column = lane // 4 + 4 * (index & 2), 2 * (lane % 4 + index // 4 * 4) + index % 2
            if attrs["a_layout"].startswith("quads"):
                at = attrs["step"] * count + index
                row, column = (
                    (lane & 3, at) if size == 16 else (lane & 1 | at & 2, lane & 2 | at & 5)
                )
                row += lane // 16 * 4
            a = line("a", words[:first], row, lane // 4 % 4)
            b = line("b", words[first:second], column, lane // 4 % 4)
            bits = _element(words[second:], lane, index, size)
            if extras:
                bits = _compressed_dot(attrs, [a, b], (row, column), extras, bits)
            else:
                bits = _dot(attrs, a, b, bits)
            for extra, word in enumerate((bits & 0xFFFFFFFF, bits >> 32)[: max(size // 32, 1)]):
                results[index * size // 32 + extra][lane] |= word << index * size % 32
    return results
