"""Runs PTX through whatever `libcuda.so.1` is."""

import ctypes
import zlib
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

BLOCK = 128
# Each thread has a row of sources at `%in` and a row of results at `%out`.
KERNEL = """.version 8.7
.target sm_{sm}
.address_size 64
.visible .entry probe(.param .b64 sources, .param .b64 results, .param .b64 handle) {{
  .reg .b32 %t, %u, %a<{sources}>, %d<{results}>; .reg .b64 %in, %out, %handle;
  mov.u32 %t, %ctaid.x; mov.u32 %u, %tid.x; mad.lo.u32 %t, %t, {block}, %u;
  ld.param.b64 %in, [sources]; mad.wide.u32 %in, %t, 4 * {sources}, %in;
  ld.param.b64 %out, [results]; mad.wide.u32 %out, %t, 4 * {results}, %out;
  ld.param.b64 %handle, [handle];
  {loads} {{ {code}; }} {stores} ret;
}}"""


def chance_for(name):
    """numpy promises that this generator's numbers never change."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def address(array):
    return array.ctypes.data_as(c_void_p)


class Device:
    def __init__(self):
        self._library, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.call("cuDeviceComputeCapability", byref(major), byref(minor), 0)
        self.sm = 10 * major.value + minor.value

    def call(self, function, *args):
        if code := getattr(self._library, function)(*args):
            raise RuntimeError(f"{function} returned {code}")

    def image(self, text):
        """What the driver is given for some PTX."""
        return text.encode()

    def map(self, code, sources, results=1, handle=0):
        """Run `code` on each row of words. It reads `%a0`, `%a1`... and writes `%d0`, `%d1`..."""
        count = len(sources)
        rows = np.ascontiguousarray(sources).view(np.uint32).reshape(count, -1)
        rows = np.pad(rows, [(0, -count % BLOCK), (0, 0)])
        found = np.zeros((len(rows), results), np.uint32)
        text = KERNEL.format(
            sm=self.sm,
            block=BLOCK,
            code=code,
            sources=rows.shape[1],
            results=results,
            loads=" ".join(f"ld.global.b32 %a{i}, [%in+{4 * i}];" for i in range(rows.shape[1])),
            stores=" ".join(f"st.global.b32 [%out+{4 * i}], %d{i};" for i in range(results)),
        )
        module, function = c_void_p(), c_void_p()
        self.call("cuModuleLoadData", byref(module), self.image(text))
        self.call("cuModuleGetFunction", byref(function), module, b"probe")
        values = [c_uint64(), c_uint64(), c_uint64(handle)]
        for value, array in zip(values, (rows, found), strict=False):
            self.call("cuMemAlloc_v2", byref(value), c_size_t(array.nbytes))
        self.call("cuMemcpyHtoD_v2", values[0], address(rows), c_size_t(rows.nbytes))
        parameters = (c_void_p * 3)(*map(ctypes.addressof, values))
        shape = len(rows) // BLOCK, 1, 1, BLOCK, 1, 1
        self.call("cuLaunchKernel", function, *shape, 0, None, parameters, None)
        self.call("cuMemcpyDtoH_v2", address(found), values[1], c_size_t(found.nbytes))
        for value in values[:2]:
            self.call("cuMemFree_v2", value)
        self.call("cuModuleUnload", module)
        return found[:count]
