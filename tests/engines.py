"""Two ways to run IR, with one signature: the reference interpreter, and native code."""

import ctypes
import hashlib
import os
from pathlib import Path

import numpy as np

from cubinkit.fatbin.elf.cubin import holds_data
from cubinkit.ir.interpret import interpret
from cubinkit.ir.memory import Memory
from cubinkit.runtime import core
from cubinkit.runtime.environment import core_settings
from cubinkit.translate.kernel import to_native
from cubinkit.translate.passes.guards import Guards
from cubinkit.translate.service import cache
from cubinkit.translate.service.record import encode


def _parameters(args, address_of):
    packed = b""
    for arg in args:
        value = np.uint64(address_of(arg)) if isinstance(arg, np.ndarray) else arg
        packed += bytes(-len(packed) % value.nbytes) + value.tobytes()
    return packed


def interpreted(program, grid, block, *args, cubin=None):
    """`cubin` supplies the data that the program names."""
    memory = Memory()
    for section in filter(holds_data, cubin.elf.sections) if cubin else ():
        content = cubin.elf.content(section).ljust(section.size, b"\0")
        memory.symbols[section.name] = memory.map(np.frombuffer(content, np.uint8).copy())
    for op in (op for op in program.ops() if op.name == "symbol" and "+" in op.attrs["name"]):
        section, offset = op.attrs["name"].split("+")
        memory.symbols[op.attrs["name"]] = memory.symbols[section] + int(offset)
    interpret(program, grid, block, _parameters(args, memory.map), memory)


def _digest(data):
    return hashlib.blake2b(data, digest_size=20).hexdigest()


def native(program, grid, block, *args, width=32, quick=False, any_shape=False):
    """Hands the core a made-up module, by putting the translator's answers in its cache."""
    packed = _parameters(args, lambda array: array.ctypes.data)
    image, folder = os.urandom(16), Path(core_settings()["CUBINKIT_CACHE_PATH"])
    kernel = (
        "k",
        [(0, len(packed))],
        len(packed),
        program.shared_size,
        0,
        0,
        32,
        0,
        80,
        80,
        *[(0, 0, 0)] * 2,
        False,
        0,
    )
    shape, guards = (0, 0, 0) if any_shape else block, Guards(program.shared_size, exact=False)
    code = to_native(program.copy(), shape, width, quick=quick, guards=guards)
    answers = {
        "module": ([], [], [], [], [kernel]),
        "kernel {} {} {} 0 k".format(*block): ("", 0, 0, program.shared_size, code),
    }
    for request, answer in answers.items():
        cache.store(
            folder / _digest(f"{_digest(image)} sm_80  {request}".encode()), encode((0, answer))
        )
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    with core.in_context():
        core.call(
            "cubinkit_load", ctypes.byref(module), image, ctypes.c_size_t(len(image)), b"sm_80"
        )
    core.call("cuModuleGetFunction", ctypes.byref(function), module, b"k")
    core.launch(function, "k", (*grid, *block), 0, [packed])
    core.call_quietly("cuModuleUnload", module)


def quick(program, grid, block, *args):
    native(program, grid, block, *args, quick=True)


def any_shape(program, grid, block, *args):
    native(program, grid, block, *args, width=None, quick=True, any_shape=True)


def one_lane(program, grid, block, *args):
    native(program, grid, block, *args, width=1)
