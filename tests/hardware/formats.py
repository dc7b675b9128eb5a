"""The conversions of texels: sRGB, compressed blocks, and formatted stores to a surface."""

import struct
from array import array
from functools import partial
from random import Random

from .arrays import COMPRESSED, SRGB, SURFACE, Array, decompressed, tex
from .device import words_of

POINTS = 4096
# The letter of each for `struct`, and for a normalized one its `CUarray_format`.
STORED = {"u8": ("B", 0), "s16": ("h", 0), "f16": ("e", 0)}
STORED |= {"unorm8": ("B", 0xC2), "snorm16": ("h", 0xCB)}


def srgb(linear, device):
    texels = bytes(value for value in range(256) for _ in range(4))
    rows = [[0.5 + step / 16] for step in range(16 * 256)]
    with Array(device, "B", 4, [256], [texels]) as it:
        return it.read(tex("1d"), rows, linear=linear, flags=SRGB)


def compressed(name, device):
    return decompressed(device, name, Random(name).randbytes(4 * COMPRESSED[name][1] * 1024))


def stored(name, device):
    chance, (kind, format) = Random(name), STORED[name]

    def value():
        integer = chance.getrandbits(32) >> chance.randrange(32)
        return chance.choice([integer, -integer, chance.uniform(-1.1, 1.1)])

    rows = [(x, *words_of(value() for _ in range(4))) for x in range(POINTS)]
    code = "sust.p.1d.v4.b32.trap [%handle, {%a0}], {%a1, %a2, %a3, %a4}; mov.b32 %d0, 0"
    empty = bytes(4 * POINTS * struct.calcsize(kind))
    with Array(device, kind, 4, [POINTS], [empty], SURFACE, format) as it, it.surface() as handle:
        device.map(code, rows, handle=handle)
        return array("I", it.content())


PROBES = {
    "format srgb point": partial(srgb, False),
    "format srgb linear": partial(srgb, True),
    **{f"format {name}": partial(compressed, name) for name in COMPRESSED},
    **{f"format stored {name}": partial(stored, name) for name in STORED},
}
