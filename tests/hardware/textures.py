"""Texture filtering: the weights, each format's arithmetic, and the rounding of coordinates."""

import itertools
import math
import struct
from array import array
from functools import partial
from random import Random

from .arrays import CUBE, MODES, NORMALIZED, SEAMLESS, Array, as_bytes, tex
from .device import words_of

POINTS = 4096
# The least normal number and the largest one.
LIMITS = {"e": (2.0**-14, 65504.0), "f": (2.0**-126, (2 - 2.0**-23) * 2.0**127)}


def weights(axes, device):
    """Each channel is 1 at one corner, and so shows that corner's weight."""
    chance, found = Random("weights"), array("I")
    steps = itertools.product(range(257), repeat=axes)
    if axes == 3:
        steps = ([chance.randrange(257) for _ in range(axes)] for _ in range(16 * POINTS))
    rows = [[0.5 + step / 256 for step in each] for each in steps]
    for first in range(0, 2**axes, 4):
        texels = [corner == first + channel for corner in range(2**axes) for channel in range(4)]
        with Array(device, "f", 4, [2] * axes, [as_bytes("f", texels)]) as it:
            found += it.read(tex(f"{axes}d"), rows, linear=True)
    return found


def texels_of(chance, kind, spread, count):
    if spread == "bits":
        return chance.randbytes(count * struct.calcsize(kind))
    least, most = LIMITS[kind]
    edges = [0, -0.0, math.inf, -math.inf, math.nan, 1, -1.5, most, least, least / 4]
    pick = {
        "unit": chance.random,
        "sized": lambda: chance.uniform(-1, 1) * 2.0 ** chance.randint(-14, 14),
        "tiny": lambda: chance.uniform(-1, 1) * 2.0 ** chance.randint(-24, 4) * least,
        "edges": lambda: chance.choice(edges),
    }[spread]
    return as_bytes(kind, [pick() for _ in range(count)])


def blend(name, axes, kind, spread, linear, device):
    chance, size = Random(name), {1: 1024, 2: 32, 3: 12}[axes]
    texels = texels_of(chance, kind, spread, 4 * size**axes)

    def coordinate():
        step = chance.randrange(-256, 256 * size + 256)
        return (step & ~127 if chance.random() < 0.1 else step) / 256

    rows = [[coordinate() for _ in range(axes)] for _ in range(POINTS)]
    with Array(device, kind, 4, [size] * axes, [texels]) as it:
        return it.read(tex(f"{axes}d"), rows, mode="border", linear=linear)


def coordinates(name, size, mode, linear, normalized, device):
    """Each texel holds its index. Half of the points lie within a few floats of a step."""
    chance, scale = Random(name), size if normalized else 1
    anywhere = [chance.uniform(-2 * size, 3 * size) / scale for _ in range(POINTS)]
    steps = [
        chance.randrange(-1024 * size, 1536 * size) & chance.choice([-1, -512]) for _ in anywhere
    ]
    exact = words_of(step / 512 / scale for step in steps)
    near = [word and word + chance.randint(-2, 2) for word in exact]
    far = [sign * 1.3**n for n in range(-99, 150) for sign in (1, -1)]
    points = words_of([*anywhere, *near, math.nan, math.inf, -math.inf, -0.0, *far])
    with Array(device, "f", 1, [size], [as_bytes("f", range(size))]) as it:
        return it.read(tex("1d"), points, mode=mode, linear=linear, flags=NORMALIZED * normalized)


def cubes(name, linear, flags, device):
    """Each texel holds its place and its face."""
    chance = Random(name)
    rows = [[chance.uniform(-1, 1) for _ in range(3)] for _ in range(POINTS)]
    rows += itertools.product(map(float, range(-4, 5)), repeat=3)
    places = itertools.product(range(6), range(10), range(10), [0])
    with Array(device, "f", 4, (10, 10, 6), [as_bytes("f", sum(places, ()))], CUBE) as it:
        return it.read(tex("cube"), rows, linear=linear, flags=NORMALIZED | flags)


KINDS = {"u8": "B", "u16": "H", "s8": "b", "s16": "h", "f16": "e", "f32": "f"}
PROBES = {f"texture weights {axes}d": partial(weights, axes) for axes in (1, 2, 3)}
for filter, linear in (("point", False), ("linear", True)):
    for seams, flags in (("cube", 0), ("seamless cube", SEAMLESS)):
        name = f"texture {filter} {seams}"
        PROBES[name] = partial(cubes, name, linear, flags)
    for type, kind in KINDS.items():
        for spread in ("bits", "unit", "sized", "tiny", "edges") if kind in LIMITS else ("bits",):
            for axes in (1, 2, 3) if linear else (1,):
                name = f"texture {filter} {axes}d {type} {spread}"
                PROBES[name] = partial(blend, name, axes, kind, spread, linear)
    for size in (7, 64, 1000, 30001):
        for mode, normalized in [*((each, True) for each in MODES), ("clamp", False)]:
            name = f"texture {filter} {mode}{' normalized' * normalized} of {size}"
            PROBES[name] = partial(coordinates, name, size, mode, linear, normalized)
