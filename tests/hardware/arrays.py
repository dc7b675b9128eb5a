"""Arrays, textures and surfaces through the driver API, and the PTX that reads them."""

import struct
from array import array
from contextlib import contextmanager
from ctypes import byref, c_uint64, c_void_p

from .device import address

# The numbers of `CUarray_format`, by their letters in `struct`, and those of `CUaddress_mode`.
FORMATS = {"B": 1, "H": 2, "I": 3, "b": 8, "h": 9, "i": 10, "e": 0x10, "f": 0x20}
MODES = {"wrap": 0, "clamp": 1, "mirror": 2, "border": 3}
LAYERED, SURFACE, CUBE, GATHER = 1, 2, 4, 8
AS_INTEGER, NORMALIZED, SRGB, EXACT_TRILINEAR, SEAMLESS = 1, 2, 0x10, 0x20, 0x40
BORDER = 0.25, -0.75, 100.125, 1
# Those of `CUresourceViewFormat`, and the words in a block.
COMPRESSED = {"bc1": (0x19, 2), "bc2": (0x1A, 4), "bc3": (0x1B, 4), "bc4": (0x1C, 2)}
COMPRESSED |= {"bc4 signed": (0x1D, 2), "bc5": (0x1E, 4), "bc5 signed": (0x1F, 4)}
COMPRESSED |= {"bc6": (0x20, 4), "bc6 signed": (0x21, 4), "bc7": (0x22, 4)}
AXES = {"1d": 1, "a1d": 1, "2d": 2, "a2d": 2, "3d": 3, "cube": 3, "acube": 3}
TEXEL = "{%d0, %d1, %d2, %d3}"
_HOST, _ARRAY = 1, 3


def vector(first, count):
    """So many sources, from the one with that number on. PTX has no vectors of three."""
    numbers = [*range(first, first + count), *[first] * (count == 3)]
    return f"{{{', '.join(f'%a{each}' for each in numbers)}}}"


def tex(geometry, detail="", offset=False, types="v4.f32.f32", name="tex", texel=TEXEL):
    """Its sources are a layer and coordinates, then a "level" or two gradients, then offsets."""
    axes = AXES[geometry]
    at = axes + geometry.startswith("a")
    operands = [texel, f"[%handle, {vector(0, at)}]"]
    if detail == "level":
        operands.append(f"%a{at}")
    elif detail:
        operands += vector(at, axes), vector(at + axes, axes)
    at += {"": 0, "level": 1, "grad": 2 * axes}[detail]
    operands += [vector(at, axes)] * offset
    return f"{'.'.join(filter(None, (name, detail, geometry, types)))} {', '.join(operands)}"


def as_bytes(kind, numbers):
    return struct.pack(f"{len(numbers)}{kind}", *numbers)


class Array:
    """Each of its `levels` is bytes. With several, it is mipmapped. Leaving it frees it."""

    def __init__(self, device, kind, channels, extent, levels, flags=0, format=None):
        self.device, self.handle, self.is_mipmapped = device, c_void_p(), len(levels) > 1
        self.extent, self._flags = (*extent, 0, 0)[:3], flags
        self._texel_size = struct.calcsize(kind) * channels
        shape = struct.pack("3Q3I4x", *self.extent, format or FORMATS[kind], channels, flags)
        if self.is_mipmapped:
            device.call("cuMipmappedArrayCreate", byref(self.handle), shape, len(levels))
        else:
            device.call("cuArray3DCreate_v2", byref(self.handle), shape)
        for level, data in enumerate(levels):
            device.note(data)
            self._copy(level, array("B", data), is_read=False)

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if not error:
            name = "cuMipmappedArrayDestroy" if self.is_mipmapped else "cuArrayDestroy"
            self.device.call(name, self.handle)

    def _box(self, level):
        width, height, depth = (max(each >> level, 1) for each in self.extent)
        has_layers = self._flags & (LAYERED | CUBE)
        return width * self._texel_size, height, self.extent[2] if has_layers else depth

    def _copy(self, level, data, is_read):
        handle, (row, height, depth) = c_void_p(self.handle.value), self._box(level)
        if self.is_mipmapped:
            self.device.call("cuMipmappedArrayGetLevel", byref(handle), self.handle, level)
        assert len(data) == row * height * depth
        host = 0, 0, 0, 0, _HOST, address(data).value, 0, 0, 0, row, height
        inner = 0, 0, 0, 0, _ARRAY, 0, 0, handle.value, 0, 0, 0
        sides = (*inner, *host) if is_read else (*host, *inner)
        self.device.call("cuMemcpy3D_v2", struct.pack("25Q", *sides, row, height, depth))

    def content(self):
        row, height, depth = self._box(0)
        self._copy(0, data := array("B", bytes(row * height * depth)), is_read=True)
        return data.tobytes()

    @contextmanager
    def _object(self, family, *descriptions):
        handle, resource = c_uint64(), struct.pack("2Q128x", self.is_mipmapped, self.handle.value)
        self.device.call(f"cu{family}ObjectCreate", byref(handle), resource, *descriptions)
        yield handle.value
        self.device.call(f"cu{family}ObjectDestroy", handle)

    def surface(self):
        return self._object("Surf")

    def texture(
        self, mode="clamp", linear=False, flags=0, blends=False, bias=0, clamps=(0, 99),
        anisotropy=0, view=None,
    ):  # fmt: skip
        """A view is a format, three extents, and its first and last level and layer."""
        settings = *[MODES[mode]] * 3, linear, flags, anisotropy, blends, bias, *clamps, *BORDER
        self.device.note(sampler := struct.pack("7I7f48x", *settings))
        return self._object("Tex", sampler, view and struct.pack("I3Q4I64x", *view))

    def read(self, code, rows, **settings):
        """Four words for each row of sources."""
        with self.texture(**settings) as handle:
            return self.device.map(code, rows, 4, handle)


def decompressed(device, name, blocks):
    """The texels of a row of blocks, in the order of the blocks."""
    number, words = COMPRESSED[name]
    count = len(blocks) // words // 4
    rows = [(4 * n + at % 4 + 0.5, at // 4 + 0.5) for n in range(count) for at in range(16)]
    with Array(device, "I", words, (count, 1), [blocks]) as it:
        return it.read(tex("2d"), rows, view=(number, 4 * count, 4, 0, 0, 0, 0, 0))
