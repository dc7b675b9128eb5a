"""Does what nvcc's host code does, with the CUDA runtime and the fatbin that are given."""

import struct
import sys
from ctypes import CDLL, Structure, addressof, byref, c_int, c_size_t, c_void_p
from ctypes import create_string_buffer as buffer
from pathlib import Path


class Dim3(Structure):
    _fields_ = (("x", c_int), ("y", c_int), ("z", c_int))


runtime, image = CDLL(sys.argv[1]), buffer(Path(sys.argv[2]).read_bytes())
register, function, variable, end = (
    runtime[f"__cudaRegister{name}"] for name in ("FatBinary", "Function", "Var", "FatBinaryEnd")
)
register.restype = c_void_p
wrapper = buffer(struct.pack("<IIQQ", 0x466243B1, 1, addressof(image), 0))
module, kernel, step = c_void_p(register(wrapper)), buffer(1), c_int()
function(module, kernel, b"advance", b"advance", -1, *[None] * 5)
variable(module, byref(step), b"step", b"step", 0, c_size_t(4), 0, 0)
end(module)

for _ in range(2):
    data, stream, found, size = c_void_p(), c_void_p(), (c_int * 4)(), c_size_t(16)
    arguments, shape = (c_void_p * 1)(addressof(data)), (Dim3(1, 1, 1), Dim3(4, 1, 1))
    assert not runtime.cudaMalloc(byref(data), size)
    assert not runtime.cudaStreamCreate(byref(stream))
    assert not runtime.cudaLaunchKernel(kernel, *shape, arguments, c_size_t(0), stream)
    assert not runtime.cudaMemcpy(found, data, size, 2)
    assert not runtime.cudaMemcpyFromSymbol(byref(step), byref(step), c_size_t(4), None, 2)
    print(*found, step.value)
    assert not runtime.cudaDeviceReset()
