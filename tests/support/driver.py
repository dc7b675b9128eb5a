"""The driver's calls for loading and linking, as a program makes them."""

from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p, cast, create_string_buffer, string_at

import numpy as np

from cubinkit.runtime import CudaError, core

HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
CUBIN, PTX, FATBIN, OBJECT, LIBRARY = range(5)


class Log:
    """The options that ask for an error log."""

    def __init__(self, room=500):
        self.buffer = create_string_buffer(b"?" * room)
        self.keys, self.values = (
            (c_int * 2)(5, 6),
            (c_void_p * 2)(cast(self.buffer, c_void_p), room),
        )

    @property
    def text(self):
        assert len(self.buffer.value) == (self.values[1] or 0)
        return self.buffer.value.decode()


def call(name, *args):
    """The error code."""
    try:
        with core.in_context():
            core.call(name, *args)
    except CudaError as error:
        return error.code
    return 0


def load(image):
    log, module = Log(), c_void_p()
    assert call("cuModuleLoadDataEx", byref(module), image, 2, log.keys, log.values) == 0, log.text
    return module


def launch(module, name, threads, *args):
    """Arrays are passed as pointers."""
    function = c_void_p()
    core.call("cuModuleGetFunction", byref(function), module, name.encode())
    values = [np.uint64(each.ctypes.data) if each.ndim else each for each in args]
    core.launch(function, name, (1, 1, 1, threads, 1, 1), 256, [v.tobytes() for v in values])


def link(*inputs):
    """The error code, and the image or the log. Each input is a type and a path."""
    log, state, image, size = Log(), c_void_p(), c_void_p(), c_size_t()
    assert call("cuLinkCreate_v2", 2, log.keys, log.values, byref(state)) == 0
    code = 0
    for index, (type, path) in enumerate(inputs):
        data = path.read_bytes()
        given = (data, c_size_t(len(data)), c_char_p(path.name.encode()))
        name, args = ("AddFile", [bytes(path)]) if index % 2 else ("AddData", given)
        code = code or call(f"cuLink{name}_v2", state, type, *args, 0, None, None)
    code = code or call("cuLinkComplete", state, byref(image), byref(size))
    result = log.text if code else string_at(image, size.value)
    assert call("cuLinkDestroy", state) == 0
    return code, result
