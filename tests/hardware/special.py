"""The special-function unit: on all of a function's reduced range, and across all floats."""

from array import array
from functools import partial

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


def inputs(device, first, last, step=1):
    return array("I", range(first, last, step * device.every))


def reduced(function, device):
    device.require(75 if function == "tanh" else 0)
    first, last = (ONE + power * BINADE for power in REDUCED[function])
    return device.map(code_of(function), inputs(device, first, last))


def spread(code, device):
    """Every sign and exponent, with the least and the greatest mantissa and a thousand others."""
    device.require(75 if "tanh" in code else 0)
    ends = array("I", (start + end for start in range(0, 2**32, BINADE) for end in (0, BINADE - 1)))
    return device.map(code, ends + inputs(device, 0, 2**32, 8191))


def upper_word(function):
    """The estimates for doubles see and give only the upper word."""
    return (
        f".reg .b64 %x; mov.b64 %x, {{%a0, %a0}}; {function}.approx.ftz.f64 %x, %x; "
        "mov.b64 {%t, %d0}, %x"
    )


def doubles(function, device):
    return device.map(upper_word(function), inputs(device, 0x3FF00000, 0x40100000))


def halves(instruction, device):
    device.require(90 if "bf16" in instruction else 75)
    code = f".reg .b16 %x; cvt.u16.u32 %x, %a0; {instruction} %x, %x; cvt.u32.u16 %d0, %x"
    return device.map(code, inputs(device, 0, 1 << 16))


PROBES = {
    **{f"special {each} reduced": partial(reduced, each) for each in REDUCED},
    **{f"special {each} spread": partial(spread, code_of(each)) for each in REDUCED},
    **{f"special {each}.f64 reduced": partial(doubles, each) for each in ("rcp", "rsqrt")},
    **{
        f"special {each}.f64 spread": partial(spread, upper_word(each)) for each in ("rcp", "rsqrt")
    },
    **{f"special {each}": partial(halves, each) for each in HALVES},
}
