"""Runs PTX through whatever `libcuda.so.1` is."""

import ctypes
import struct
import zlib
from array import array
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

BLOCK = 128
# Each thread has a row of sources at `%in` and a row of results at `%out`.
KERNEL = """
.visible .entry probe(.param .b64 sources, .param .b64 results, .param .b64 handle) {{
  .reg .b32 %t, %u, %a<{sources}>, %d<{results}>; .reg .b64 %in, %out, %handle;
  mov.u32 %t, %ctaid.x; mov.u32 %u, %tid.x; mad.lo.u32 %t, %t, {block}, %u;
  ld.param.b64 %in, [sources]; mad.wide.u32 %in, %t, 4 * {sources}, %in;
  ld.param.b64 %out, [results]; mad.wide.u32 %out, %t, 4 * {results}, %out;
  ld.param.b64 %handle, [handle];
  {loads} {{ {code}; }} {stores} ret;
}}"""


class DriverError(Exception):
    pass


class Unavailable(Exception):
    """The GPU is too old for a probe."""


def words_of(numbers):
    """Floats become singles."""
    parts = (
        struct.pack("f", each) if isinstance(each, float) else struct.pack("I", each % 2**32)
        for each in numbers
    )
    return array("I", b"".join(parts))


def address(buffer):
    return c_void_p(buffer.buffer_info()[0])


class Device:
    """Probes of a whole range take only `every` so many of its inputs."""

    def __init__(self, every=1):
        self.every, self.checksum = every, 0
        self._library, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        major, minor, version = c_int(), c_int(), c_int()
        self.call("cuDeviceComputeCapability", byref(major), byref(minor), 0)
        self.call("cuDriverGetVersion", byref(version))
        self.call("cuDeviceGetName", name, len(name), 0)
        self.sm, self.version = 10 * major.value + minor.value, version.value
        self.name = name.value.decode()
        self._open()

    def _open(self):
        self._context, self._modules = c_void_p(), {}
        self.call("cuCtxCreate_v2", byref(self._context), 0, 0)

    def reset(self):
        """After a fault, nothing more runs in a context."""
        self.call("cuCtxDestroy_v2", self._context)
        self._open()

    def call(self, function, *args):
        if code := getattr(self._library, function)(*args):
            raise DriverError(f"{function} returned {code}")

    def require(self, sm):
        if self.sm < sm:
            raise Unavailable(f"it needs sm_{sm}")

    def note(self, data):
        self.checksum = zlib.crc32(data, self.checksum)

    def image(self, text):
        """What the driver is given for some kernels: PTX of the newest version that it knows."""
        major, minor = divmod(self.version // 10, 100)
        version = f"{major - 4}.{minor - (major == 12 and minor > 5)}"
        target = f"sm_{self.sm}{'a' * (self.sm >= 90)}"
        return f".version {version}\n.target {target}\n.address_size 64\n{text}".encode()

    def module(self, text):
        self.note(text.encode())
        if text not in self._modules:
            self.call("cuModuleLoadData", byref(module := c_void_p()), self.image(text))
            self._modules[text] = module
        return self._modules[text]

    def launch(self, text, blocks, threads, buffers, *numbers):
        """Runs the kernel `probe` on copies of some arrays, and copies them back."""
        function, places = c_void_p(), [c_uint64() for _ in buffers]
        self.call("cuModuleGetFunction", byref(function), self.module(text), b"probe")
        copies = [(p, address(b), c_size_t(len(b) * b.itemsize)) for p, b in zip(places, buffers)]  # noqa: B905
        for buffer in buffers:
            self.note(buffer)
        for place, host, size in copies:
            self.call("cuMemAlloc_v2", byref(place), size)
            self.call("cuMemcpyHtoD_v2", place, host, size)
        values = [*places, *map(c_uint64, numbers)]
        parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call(
            "cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, None, parameters, None
        )
        for place, host, size in copies:
            self.call("cuMemcpyDtoH_v2", host, place, size)
            self.call("cuMemFree_v2", place)

    def map(self, code, sources, results=1, handle=0):
        """Runs `code` on each row. It reads `%a0`, `%a1`... and writes `%d0`, `%d1`...

        The sources are rows of numbers, or an array with a word for each row.
        """
        count, width = len(sources), 1 if isinstance(sources, array) else len(sources[0])
        words = sources if isinstance(sources, array) else words_of(n for r in sources for n in r)
        words = words + words[-width:] * (-count % BLOCK)
        found = array("I", bytes(4 * results * len(words) // width))
        text = KERNEL.format(
            block=BLOCK,
            code=code,
            sources=width,
            results=results,
            loads=" ".join(f"ld.global.b32 %a{i}, [%in+{4 * i}];" for i in range(width)),
            stores=" ".join(f"st.global.b32 [%out+{4 * i}], %d{i};" for i in range(results)),
        )
        self.launch(text, len(words) // width // BLOCK, BLOCK, [words, found], handle)
        return found[: count * results]
