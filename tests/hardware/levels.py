"""Mipmaps: which levels a level of detail or two gradients lead to, and their weights."""

import math
from functools import partial
from random import Random

from .arrays import AXES, CUBE, EXACT_TRILINEAR, NORMALIZED, Array, as_bytes, tex

LEVELS, POINTS = 6, 4096
SIZE = 1 << LEVELS - 1
FILTERS = {
    "nearest": {},
    "linear": {"blends": True},
    "trilinear": {"blends": True, "linear": True},
    "exact trilinear": {"blends": True, "linear": True, "flags": NORMALIZED | EXACT_TRILINEAR},
    "biased": {"blends": True, "bias": 1.3, "clamps": (0.7, 4.2)},
    "anisotropic": {"blends": True, "linear": True, "anisotropy": 8},
}


def read(device, geometry, detail, rows, settings):
    """Every texel holds the number of its level, so a result is the level that was chosen."""
    is_cube = geometry == "cube"
    axes, faces = (2, 6) if is_cube else (AXES[geometry], 1)
    levels = [as_bytes("f", [n] * faces * (SIZE >> n) ** axes) for n in range(LEVELS)]
    with Array(device, "f", 1, [*[SIZE] * axes, *[6] * is_cube], levels, CUBE * is_cube) as it:
        return it.read(tex(geometry, detail), rows, **{"flags": NORMALIZED, **settings})[::4]


def given(settings, device):
    details = [step / 1024 for step in range(-1024, 1024 * (LEVELS + 1))]
    rows = [(0.5, 0.5, each) for each in (*details, -32.0, math.nan, math.inf, -math.inf)]
    return read(device, "2d", "level", rows, settings)


def gradients(name, geometry, settings, device):
    """The first half of the rows have one gradient along x. The others point anywhere."""
    chance, axes, rows = Random(name), AXES[geometry], []
    for index in range(2 * POINTS):
        place, length = [0.25, 0.375, 0.5][:axes], 2 ** (index % POINTS / 512 - 1) / SIZE
        parts = [length * chance.uniform(-1, 1) for _ in range(2 * axes)]
        rows.append(place + (parts if index >= POINTS else [length, *[0.0] * (2 * axes - 1)]))
    return read(device, geometry, "grad", rows, settings)


PROBES = {}
for filter, settings in FILTERS.items():
    PROBES[f"level given {filter}"] = partial(given, settings)
    for geometry in ("1d", "2d", "3d", "cube"):
        name = f"level by gradients {geometry} {filter}"
        PROBES[name] = partial(gradients, name, geometry, settings)
