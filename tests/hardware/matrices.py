"""Tensor cores on numbers of every size: sums that cancel, underflow and overflow, and NaNs."""

from functools import partial
from random import Random

THREADS = 32 * 64
# The bits of the exponent, of the mantissa, and in all.
FORMATS = {
    "f32": (8, 23, 32),
    "tf32": (8, 23, 32),
    "f16": (5, 10, 16),
    "bf16": (8, 7, 16),
    "e4m3": (4, 3, 8),
    "e5m2": (5, 2, 8),
}
PRODUCTS = [
    ("m16n8k16", "f16", "f32"),
    ("m16n8k16", "f16", "f16"),
    ("m16n8k16", "bf16", "f32"),
    ("m16n8k8", "tf32", "f32"),
    ("m16n8k32", "e4m3", "f32"),
    ("m16n8k32", "e5m2", "f32"),
]
# Where in their range the factors' and the addend's exponents lie, and the share of zeros.
SIZES = {
    "ordinary": ((0.45, 0.55), (0.45, 0.55), 0.1),
    "wide": ((0.2, 0.75), (0.1, 0.9), 0.5),
    "subnormal": ((0, 0.1), (0, 0.05), 0.5),
    "underflow": ((0.17, 0.27), (0, 0.02), 0.7),
    "extreme": ((0, 1), (0, 1), 0.8),
}


def words(chance, kind, count, span, zeros):
    exponent, mantissa, bits = FORMATS[kind]
    low, high = (round(each * (2**exponent - 1)) for each in span)

    def code():
        size = chance.randint(low, high) << mantissa | chance.getrandbits(mantissa)
        return chance.getrandbits(1) << bits - 1 | (chance.random() >= zeros) * size

    return [sum(code() << at for at in range(0, 32, bits)) for _ in range(count)]


def product(name, shape, factor, total, size, device):
    device.require(89 if FORMATS[factor][2] == 8 else 80)
    chance, (factors, addends, zeros) = Random(name), SIZES[size]
    count = FORMATS[total][2] // 8
    rows = [
        words(chance, factor, 6, factors, zeros) + words(chance, total, count, addends, zeros)
        for _ in range(THREADS)
    ]
    d, c = (", ".join(f"%{letter}{first + i}" for i in range(count)) for letter, first in ORDER)
    code = f"mma.sync.aligned.{shape}.row.col.{total}.{factor}.{factor}.{total} "
    code += f"{{{d}}}, {{%a0, %a1, %a2, %a3}}, {{%a4, %a5}}, {{{c}}}"
    return device.map(code, rows, count)


ORDER = ("d", 0), ("a", 6)
PROBES = {
    (name := f"product {factor} {total} {size}"): partial(product, name, shape, factor, total, size)
    for shape, factor, total in PRODUCTS
    for size in SIZES
}
