"""The special-function unit: on all of a function's reduced range, and across all floats."""

from functools import partial

import numpy as np

ONE, BINADE = 0x3F800000, 1 << 23
# The powers of two between which a function is tried on every float.
REDUCED = {
    "rcp": (0, 1),
    "rsqrt": (0, 2),
    "sqrt": (0, 2),
    "ex2": (0, 1),
    "lg2": (-1, 1),
    "sin": (0, 3),
    "cos": (0, 3),
    "tanh": (-2, 3),
}
HALVES = ("ex2.approx.f16", "ex2.approx.ftz.bf16", "tanh.approx.f16", "tanh.approx.bf16")


def code_of(function):
    return f"{function}.approx{'.ftz' * (function != 'tanh')}.f32 %d0, %a0"


def reduced(function, device):
    first, last = (ONE + power * BINADE for power in REDUCED[function])
    return device.map(code_of(function), np.arange(first, last, dtype=np.uint32))


def spread(code, device):
    """Every sign and exponent, with the least and the greatest mantissa and a thousand others."""
    starts = np.arange(512, dtype=np.uint32) * BINADE
    return device.map(code, np.r_[starts, starts - 1, np.arange(0, 2**32, 8191).astype(np.uint32)])


def upper_word(function):
    """The estimates for doubles see and give only the upper word."""
    return (
        f".reg .b64 %x; mov.b64 %x, {{%a0, %a0}}; {function}.approx.ftz.f64 %x, %x; "
        "mov.b64 {%t, %d0}, %x"
    )


def doubles(function, device):
    return device.map(upper_word(function), np.arange(0x3FF00000, 0x40100000, dtype=np.uint32))


def halves(instruction, device):
    code = f".reg .b16 %x; cvt.u16.u32 %x, %a0; {instruction} %x, %x; cvt.u32.u16 %d0, %x"
    return device.map(code, np.arange(1 << 16, dtype=np.uint32))


PROBES = {
    **{f"special {each} reduced": partial(reduced, each) for each in REDUCED},
    **{f"special {each} spread": partial(spread, code_of(each)) for each in REDUCED},
    **{f"special {each}.f64 reduced": partial(doubles, each) for each in ("rcp", "rsqrt")},
    **{
        f"special {each}.f64 spread": partial(spread, upper_word(each)) for each in ("rcp", "rsqrt")
    },
    **{f"special {each}": partial(halves, each) for each in HALVES},
}
