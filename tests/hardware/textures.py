"""Texture filtering: the weights, each format's arithmetic, and the rounding of coordinates."""

from ctypes import byref, c_uint64, c_void_p
from functools import partial

import numpy as np

from .device import address, chance_for

POINTS = 4096
# The numbers of `CUarray_format` and of `CUaddress_mode`.
FORMATS = {"u1": 1, "u2": 2, "i1": 8, "i2": 9, "f2": 0x10, "f4": 0x20}
MODES = {"wrap": 0, "clamp": 1, "mirror": 2, "border": 3}
HOST, ARRAY, CUBE, NORMALIZED = 1, 3, 4, 2
COORDINATES = {"1d": "{%a0}", "2d": "{%a0, %a1}", "3d": "{%a0, %a1, %a2, %a2}"}
COORDINATES["cube"] = COORDINATES["3d"]


def read(device, texels, points, mode="clamp", linear=True, normalized=False, cube=False):
    """The last axis of `texels` is the channel, and the one before it is x."""
    texels = np.ascontiguousarray(texels)
    *sizes, channels = texels.shape
    extent = [*sizes[::-1], 0, 0][:3]
    array, handle = c_void_p(), c_uint64()
    # The structures of cuda.h, as arrays of words.
    shape = np.array([*extent, FORMATS[texels.dtype.str[1:]] | channels << 32, CUBE * cube], "u8")
    device.call("cuArray3DCreate_v2", byref(array), address(shape))
    row, height, depth = extent[0] * channels * texels.itemsize, *(n or 1 for n in extent[1:])
    source = 0, 0, 0, 0, HOST, texels.ctypes.data, 0, 0, 0, row, height
    target = 0, 0, 0, 0, ARRAY, 0, 0, array.value, 0, 0, 0
    device.call("cuMemcpy3D_v2", address(np.array([*source, *target, row, height, depth], "u8")))
    resource, sampler = np.zeros(18, "u8"), np.zeros(26, "u4")
    resource[1] = array.value
    sampler[:5] = *[MODES[mode]] * 3, linear, NORMALIZED * normalized
    sampler.view("f4")[10:14] = 0.3, -0.7, 100.1, 1
    device.call("cuTexObjectCreate", byref(handle), address(resource), address(sampler), None)
    geometry = "cube" if cube else f"{len(sizes)}d"
    code = f"tex.{geometry}.v4.f32.f32 {{%d0, %d1, %d2, %d3}}, [%handle, {COORDINATES[geometry]}]"
    found = device.map(code, points.astype("f4"), 4, handle.value)
    device.call("cuTexObjectDestroy", handle)
    device.call("cuArrayDestroy", array)
    return found[:, :channels]


def weights(axes, device):
    """Each channel is 1 at one corner, and so shows that corner's weight."""
    steps = chance_for("weights").randint(257, size=(16 * POINTS, axes))
    if axes < 3:
        steps = np.indices([257] * axes).reshape(axes, -1).T
    corners = np.eye(2**axes, dtype="f4").reshape(*[2] * axes, -1)
    textures = np.array_split(corners, 1 + (axes == 3), axis=-1)
    return np.hstack([read(device, each, 0.5 + steps / 256) for each in textures])


def texels_of(chance, kind, shape):
    if kind[0] in "ui":
        return chance.randint(2**16, size=shape).astype(kind)
    kind, numbers = kind.split()
    bits = chance.randint(2**32, size=shape, dtype="u8").astype(f"u{kind[1]}").view(kind)
    sized = chance.uniform(-1, 1, shape) * 2.0 ** chance.randint(-14, 15, shape)
    limits = np.finfo(kind)
    edges = [0, -0.0, np.inf, -np.inf, np.nan, 1, -1.5, limits.max, limits.tiny, limits.tiny / 4]
    choices = {
        "unit": chance.uniform(0, 1, shape),
        "sized": sized,
        "bits": bits,
        "tiny": sized * 2.0**-10 * float(limits.tiny),
        "edges": chance.choice(edges, shape),
    }
    return choices[numbers].astype(kind)


def blend(name, axes, kind, linear, device):
    chance, size = chance_for(name), {1: 1024, 2: 32, 3: 12}[axes]
    texels = texels_of(chance, kind, [*[size] * axes, 4])
    steps = chance.randint(-256, 256 * size + 256, (POINTS, axes))
    steps[chance.random_sample(steps.shape) < 0.1] &= ~127
    return read(device, texels, steps / 256, "border", linear)


def coordinates(name, size, mode, linear, normalized, device):
    """Each texel holds its index. Half of the points lie within a few floats of a step."""
    chance, scale = chance_for(name), size if normalized else 1
    anywhere = chance.uniform(-2 * size, 3 * size, POINTS) / scale
    steps = chance.randint(-1024 * size, 1536 * size, POINTS) >> chance.choice([0, 9], POINTS)
    steps <<= 9 * (abs(steps) <= 3 * size)
    near = (steps / 512 / scale).astype("f4").view("i4") + chance.randint(-2, 3, POINTS) * (
        steps != 0
    )
    far = [
        np.nan,
        np.inf,
        -np.inf,
        -0.0,
        *(sign * 1.3**n for n in range(-99, 150) for sign in (1, -1)),
    ]
    points = np.r_[anywhere, near.astype("i4").view("f4"), far]
    return read(device, np.arange(size, dtype="f4")[:, None], points, mode, linear, normalized)


def cubes(name, linear, device):
    chance = chance_for(name)
    points = np.r_[chance.uniform(-1, 1, (POINTS, 3)), chance.randint(-4, 5, (POINTS // 4, 3))]
    texels = np.moveaxis(np.indices([6, 10, 10, 1])[..., 0], 0, -1).astype("f4")
    return read(device, texels, points, "clamp", linear, normalized=True, cube=True)


FILTERS = {"point": False, "linear": True}
KINDS = ["u1", "u2", "i1", "i2"]
KINDS += [f"{f} {n}" for f in ("f2", "f4") for n in ("unit", "sized", "bits", "tiny", "edges")]
PROBES = {f"texture weights {axes}d": partial(weights, axes) for axes in (1, 2, 3)}
for filter, linear in FILTERS.items():
    name = f"texture cube {filter}"
    PROBES[name] = partial(cubes, name, linear)
    for kind in KINDS:
        for axes in (1, 2, 3) if linear else (1,):
            name = f"texture {filter} {axes}d {kind}"
            PROBES[name] = partial(blend, name, axes, kind, linear)
    for size in (7, 64, 1000, 30001):
        for mode, normalized in [*((each, True) for each in MODES), ("clamp", False)]:
            name = f"texture {filter} {mode}{' normalized' * normalized} of {size}"
            PROBES[name] = partial(coordinates, name, size, mode, linear, normalized)
