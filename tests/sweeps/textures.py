"""Each form of texture and surface instruction, against a model of the PTX ISA and of OpenGL.

Run it under `cubin-run`. Each way is `ptx`, or an architecture for which ptxas is to build, perhaps
with an option, as in `80:-O0`.
"""

import itertools
import math
import random
import re
import struct
import sys
from array import array
from functools import partial

import click

from hardware import arrays
from hardware.arrays import AXES, BORDER, CUBE, LAYERED, NORMALIZED, SURFACE, Array, as_bytes, tex
from hardware.device import DriverError
from support.assembled import Assembled

ROWS, LEVELS, LAYERS = 48, 4, 3
# For each face of a cube, the direction to a point that is `s` and `t` from its middle.
FACES = [
    lambda s, t: (1, -t, -s),
    lambda s, t: (-1, -t, s),
    lambda s, t: (s, 1, t),
    lambda s, t: (s, -1, -t),
    lambda s, t: (s, -t, 1),
    lambda s, t: (-s, -t, -1),
]


class Model:
    """A mipmap of four channels. A cube's faces count as layers."""

    def __init__(self, geometry):
        self.is_cube, self.is_layered = "cube" in geometry, geometry.startswith("a")
        self.extent = (8, 8) if self.is_cube else (12, 6, 5)[: AXES[geometry]]
        self.layers = (LAYERS if self.is_layered else 1) * (6 if self.is_cube else 1)

    def sizes(self, level):
        return [max(each >> level, 1) for each in self.extent]

    def texel(self, level, layer, place):
        seed = hash((level, layer, *place))
        return [seed >> 6 * channel & 63 for channel in range(4)]

    def array(self, device):
        def content(level):
            places = [
                each[::-1] for each in itertools.product(*map(range, self.sizes(level)[::-1]))
            ]
            texels = (self.texel(level, n, each) for n in range(self.layers) for each in places)
            return as_bytes("f", [channel for each in texels for channel in each])

        flags = CUBE * self.is_cube | LAYERED * self.is_layered
        extent = (*(*self.extent, 0)[:2], self.layers) if flags else self.extent
        return Array(device, "f", 4, extent, [*map(content, range(LEVELS))], flags)

    def addressed(self, level, layer, place, mode):
        sizes, inside = self.sizes(level), []
        for at, size in zip(place, sizes, strict=True):
            if mode == "border" and not 0 <= at < size:
                return BORDER
            mirrored = [*range(size), *reversed(range(size))][at % (2 * size)]
            inside.append(
                {"wrap": at % size, "mirror": mirrored}.get(mode, sorted([0, at, size - 1])[1])
            )
        return self.texel(level, layer, inside)

    def taps(self, level, at, offset, linear):
        """The places that a filter reads, and their weights. x changes slowest."""
        choices = []
        for part, size, step in zip(at, self.sizes(level), offset, strict=True):
            first, share = divmod(part * size - linear / 2, 1)
            first = int(first) + step
            choices.append([(first, 1 - share), (first + 1, share)] if linear else [(first, 1)])
        for each in itertools.product(*choices):
            places, weights = zip(*each, strict=True)
            yield places, math.prod(weights)

    def sample(self, layer, at, offset, detail, mode, linear, blends, bias, clamps):
        detail = sorted([0, sorted([*clamps, detail + bias])[1], LEVELS - 1])[1]
        first, share = divmod(detail, 1) if blends else (round(detail), 0)
        total = [0] * 4
        for level, factor in ((int(first), 1 - share), (int(first) + 1, share)):
            for place, weight in self.taps(level, at, offset, linear) if factor else ():
                for index, each in enumerate(self.addressed(level, layer, place, mode)):
                    total[index] += factor * weight * each
        return total


def floats(words):
    numbers = array("f", words.tobytes())
    return [[*numbers[at : at + 4]] for at in range(0, len(numbers), 4)]


def require_close(found, expected, error=1e-6):
    for index, (got, wanted) in enumerate(zip(found, expected, strict=True)):
        pairs = zip(got, wanted, strict=True)
        assert all(math.isclose(*each, rel_tol=error) for each in pairs), (index, got, wanted)


def scattered(code):
    """With a handle that ptxas cannot tell is uniform, in the lanes whose row ends with 0."""
    last = f"%a{max(map(int, re.findall(r'%a([0-9]+)', code))) + 1}"
    clear = " ".join(f"mov.b32 %d{index}, 0;" for index in range(4))
    return (
        f".reg .pred %q; {clear} mad.wide.u32 %handle, {last}, {last}, %handle; "
        f"ld.volatile.global.b32 %t, [%in+{4 * int(last[2:])}]; setp.ne.b32 %q, %t, 0; "
        f"@%q bra DONE; {code}; DONE: mov.b32 %t, 0"
    )


def gradients(chance, model, detail, face):
    """Two in any directions, of which the longer is `2 ** detail` texels."""
    found = []
    for length in chance.sample([2**detail, chance.random() * 2**detail], 2):
        parts = [chance.gauss(0, 1) for _ in model.extent]
        scale = length / math.hypot(*parts)
        step = [part * scale / size for part, size in zip(parts, model.extent, strict=True)]
        if model.is_cube:
            ends = zip(face(2 * step[0], 2 * step[1]), face(0, 0), strict=True)
            step = [2.0 * (far - near) for far, near in ends]
        found += step
    return found


def sampling(geometry, detail, moved, is_scattered, device):
    chance, model = random.Random(f"{geometry} {detail} {moved}"), Model(geometry)
    rows, lookups = [], []
    for _ in range(ROWS):
        layer, level = (
            chance.randrange(LAYERS) * model.is_layered,
            chance.randint(-3, 15) / 4 + 1 / 8,
        )
        at = [chance.randint(*(1, 15) if model.is_cube else (-20, 36)) / 16 for _ in model.extent]
        offset, face = [chance.randint(-8, 7) * moved for _ in at], chance.randrange(6)
        place = (
            [2.0 * n for n in FACES[face](2 * at[0] - 1, 2 * at[1] - 1)] if model.is_cube else at
        )
        steps = gradients(chance, model, level, FACES[face])
        extra = {"": [], "level": [level], "grad": steps}[detail]
        skips = [chance.random() < 0.4] * is_scattered
        rows.append([layer] * model.is_layered + place + extra + offset * moved + skips)
        layer = 6 * layer + face if model.is_cube else layer
        lookups.append(None if any(skips) else (layer, at, offset, level if detail else -math.inf))
    code = tex(geometry, detail, moved)
    with model.array(device) as it:
        for index, mode in enumerate(["clamp"] * 4 if model.is_cube else arrays.MODES):
            settings = {"mode": mode, "linear": index % 2, "blends": index // 2}
            settings |= {"bias": 0.5 * (index % 3), "clamps": (1.25, 2.75) if index > 2 else (0, 9)}
            found = it.read(
                scattered(code) if is_scattered else code, rows, flags=NORMALIZED, **settings
            )
            expected = [model.sample(*each, **settings) if each else [0] * 4 for each in lookups]
            require_close(floats(found), expected)


def halves(geometry, device):
    """They are the singles, rounded."""
    chance, code = random.Random(geometry), tex(geometry, "grad")
    rows = [
        [chance.random() / (1 + 3 * (n >= AXES[geometry])) for n in range(9)] for _ in range(ROWS)
    ]
    narrow = tex(geometry, "grad", types="v2.f16x2.f32", texel="{%d0, %d1}")
    with Model(geometry).array(device) as it:
        settings = {"flags": NORMALIZED, "linear": True, "blends": True}
        singles = floats(it.read(code, rows, **settings))
        found = it.read(f"{narrow}; mov.b32 %d2, 0; mov.b32 %d3, 0", rows, **settings)
    assert found.tobytes() == b"".join(struct.pack("4e8x", *each) for each in singles)


def fetching(geometry, detail, device):
    chance, model, rows, expected = random.Random(geometry), Model(geometry), [], []
    for _ in range(ROWS):
        layer, level = chance.randrange(model.layers), chance.randrange(LEVELS) * bool(detail)
        place = [chance.randrange(size) for size in model.sizes(level)]
        offset = [chance.randint(-8, 7) for _ in place]
        start = [at - step for at, step in zip(place, offset, strict=True)]
        rows.append([layer] * model.is_layered + start + [level] * bool(detail) + offset)
        expected.append(model.texel(level, layer, place))
    with model.array(device) as it:
        found = it.read(tex(geometry, detail, True, "v4.f32.s32"), rows, flags=NORMALIZED)
    require_close(floats(found), expected)


def gathering(device):
    chance, model, rows, expected = random.Random(1), Model("a2d"), [], []
    for _ in range(ROWS):
        layer, at = chance.randrange(LAYERS), [chance.randrange(16) / 16 for _ in range(2)]
        offset = [chance.randint(-8, 7) for _ in at]
        taps = [
            model.addressed(0, layer, each, "wrap")[2] for each, _ in model.taps(0, at, offset, 1)
        ]
        rows.append([layer, *at, *offset])
        expected.append([taps[index] for index in (1, 3, 2, 0)])
    with model.array(device) as it:
        found = it.read(tex("a2d", "", True, name="tld4.b"), rows, mode="wrap", flags=NORMALIZED)
    require_close(floats(found), expected)


def views(device):
    """Levels 1 and 2 of the last two layers, and their extents."""
    model, cases = Model("a2d"), [*itertools.product(range(3), range(3))]
    settings = {"flags": NORMALIZED, "view": (0, 12, 6, LAYERS, 1, 2, 1, 2)}
    rows = [[layer, 0.4, 0.7, float(level)] for layer, level in cases]
    extents = "; ".join(
        f"txq.level.{name}.b32 %d{index}, [%handle], %a0"
        for index, name in enumerate(["width", "height"] * 2)
    )
    with model.array(device) as it:
        found = it.read(tex("a2d", "level"), rows, **settings)
        assert [*it.read(extents, [[0], [1]], **settings)] == [6, 3, 6, 3, 3, 1, 3, 1]
    sample = partial(model.sample, mode="clamp", linear=0, blends=0, bias=1, clamps=(1, 2))
    require_close(floats(found), [sample(min(n + 1, 2), (0.4, 0.7), (0, 0), m) for n, m in cases])


def seamless(device):
    """On an edge or at a corner, a filter gives the mean of the texels that touch it."""
    model, touching = Model("cube"), {}
    for face, x, y in itertools.product(range(6), range(8), range(8)):
        across, down = ([n / 4 - 0.875, *{0: [-1], 7: [1]}.get(n, [])] for n in (x, y))
        for s, t in itertools.product(across, down):
            direction = tuple(map(float, FACES[face](s, t)))
            touching.setdefault(direction, []).append(model.texel(0, face, (x, y)))
    with model.array(device) as it:
        found = it.read(tex("cube"), [*touching], linear=True, flags=NORMALIZED | arrays.SEAMLESS)
    means = [[sum(n) / len(n) for n in zip(*each, strict=True)] for each in touching.values()]
    require_close(floats(found), means)


def formatted_stores(device):
    """The last row is outside, and is dropped."""
    whole = [[5, -1, 300, -40000], [127, 128, 2**31 - 1, 255]]
    fractions = [[0.25, -0.25, 1.5, math.nan], [1 / 3, -2.0, 1.0, 1e-3]]
    code = "sust.p.2d.v4.b32.zero [%handle, {%a0, %a1}], {%a2, %a3, %a4, %a5}; mov.b32 %d0, 0"
    for kind, format, values, expected in [
        ("B", 0, whole, [5, 255, 255, 255, 127, 128, 255, 255]),
        ("h", 0, whole, [5, -1, 300, -32768, 127, 128, 32767, 255]),
        ("B", 0xC2, fractions, [64, 0, 255, 0, 85, 0, 255, 0]),
        ("b", 0xC8, fractions, [32, -32, 127, 0, 42, -127, 127, 0]),
        ("e", 0, fractions[1:] * 2, fractions[1] * 2),
    ]:
        rows = [[0, 1, *values[0]], [1, 1, *values[1]], [2, 0, *values[0]]]
        empty = as_bytes(kind, [0] * 16)
        with Array(device, kind, 4, (2, 2), [empty], SURFACE, format) as it, it.surface() as handle:
            device.map(code, rows, handle=handle)
            assert it.content() == as_bytes(kind, [0] * 8 + expected), (kind, format)


def formatted_reductions(device):
    code = "sured.p.min.1d.b32.clamp [%handle, {%a0}], %a1; mov.b32 %d0, 0"
    for kind, expected in (("i", [3, -4, 1]), ("I", [3, 7, 1])):
        with Array(device, kind, 1, [3], [as_bytes(kind, [7] * 3)], SURFACE) as it:
            with it.surface() as handle:
                device.map(code, [[0, 3], [1, -4], [9, 1]], handle=handle)
            assert it.content() == as_bytes(kind, expected), kind


CHECKS = {
    " ".join(filter(None, (geometry, detail or "base", "offset" * moved, "scattered" * apart))): (
        partial(sampling, geometry, detail, moved, apart)
    )
    for geometry, detail, moved, apart in itertools.product(
        AXES, ("", "level", "grad"), *[(0, 1)] * 2
    )
    if not (moved and "cube" in geometry)
}
for each, detail in itertools.product(("1d", "a2d", "3d"), ("", "level")):
    CHECKS[f"fetch {each} {detail or 'base'}"] = partial(fetching, each, detail)
CHECKS |= {f"halves {each}": partial(halves, each) for each in ("2d", "3d")}
CHECKS |= {each.__name__: each for each in (gathering, views, seamless)}
CHECKS |= {"stores": formatted_stores, "reductions": formatted_reductions}


@click.command(help=__doc__)
@click.argument("ways", nargs=-1, required=True)
@click.option("--match", default="", help="Only the checks in which this pattern is found.")
def main(ways, match):
    names, failures = [*filter(re.compile(match).search, CHECKS)], 0
    for way in ways:
        device = Assembled(way)
        for name in names:
            try:
                CHECKS[name](device)
            except (AssertionError, DriverError) as error:
                print(f"{way}: {name}: {error}", flush=True)
                failures += 1
                device.reset()
    print(f"{len(ways) * len(names)} checks, {failures} failures")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
