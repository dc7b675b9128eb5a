"""Two ways to run IR, with one signature: the reference interpreter, and native code."""

import ctypes
import os
from pathlib import Path

import numpy as np

from cubinkit.fatbin.elf.cubin import holds_data
from cubinkit.ir.interpret import interpret
from cubinkit.ir.memory import Memory
from cubinkit.runtime import core
from cubinkit.runtime.environment import core_settings
from cubinkit.sass.lift import lift
from cubinkit.translate import pipeline
from cubinkit.translate.backends.cpu.jit import CpuJit, compile_program
from cubinkit.translate.backends.interpreter import assemble
from cubinkit.translate.contract import (
    GRID_OFFSET,
    Description,
    KernelInfo,
    ModuleData,
    Question,
    Reply,
    Topic,
    Translation,
    Variant,
)
from cubinkit.translate.passes.arguments import fix_arguments
from cubinkit.translate.passes.expand import expand_compounds
from cubinkit.translate.passes.guards import Guards
from cubinkit.translate.record import encode
from cubinkit.translate.service import cache


def optimize(program):
    """As for the CPU."""
    pipeline.optimize(program, CpuJit(Question(Topic.KERNEL, "sm_80", "auto")))


def to_ir(kernel):
    optimize(program := lift(kernel))
    return program


def _parameters(args, address_of):
    packed = b""
    for arg in args:
        value = np.uint64(address_of(arg)) if isinstance(arg, np.ndarray) else arg
        packed += bytes(-len(packed) % value.nbytes) + value.tobytes()
    return packed


def interpreted(program, grid, block, *args, cubin=None):
    """`cubin` supplies the data that the program names."""
    memory, program = Memory(), program.copy()
    for function in program.functions:
        expand_compounds(function)
    for section in filter(holds_data, cubin.elf.sections) if cubin else ():
        content = cubin.elf.content(section).ljust(section.size, b"\0")
        memory.symbols[section.name] = memory.map(np.frombuffer(content, np.uint8).copy())
    for op in (op for op in program.ops() if op.name == "symbol" and "+" in op.attrs["name"]):
        section, offset = op.attrs["name"].split("+")
        memory.symbols[op.attrs["name"]] = memory.symbols[section] + int(offset)
    interpret(program, grid, block, _parameters(args, memory.map), memory)


def native(program, grid, block, *args, width=32, backend="cpu", known=()):
    """Hands the core a made-up module, by putting the translator's answers in its cache."""
    packed, shared = _parameters(args, lambda array: array.ctypes.data), program.shared_size
    image, folder = os.urandom(16), Path(core_settings()["CUBINKIT_CACHE_PATH"])
    parameters, no_shape, no_data = [(0, len(packed))], (0, 0, 0), ModuleData([], [], [])
    kernel = KernelInfo(
        "k", parameters, len(packed), shared, 0, 0, 32, 0, 80, 80, no_shape, no_shape, False, 0
    )
    variant, guards = Variant(block if backend == "cpu" else no_shape), Guards(shared, exact=False)
    program = program.copy()
    if backend == "cpu":
        if known:
            fix_arguments(program.kernel, known)
        code, _ = compile_program(program, variant, guards, width=width)
    else:
        expand_compounds(program.kernel)
        code, _ = assemble(program)
    translation = Translation(
        encode(code), [], no_data, [*guards.assumptions], shared, is_bytecode=backend != "cpu"
    )
    for question, answer in (
        (Question(Topic.MODULE, "sm_80", "auto"), Description(no_data, [], [kernel])),
        (Question(Topic.KERNEL, "sm_80", "auto", backend, "k", variant), translation),
    ):
        name = cache.entry_name(cache.digest(image), encode(question))
        cache.store(folder / name, encode(Reply(None, encode(answer))))
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    with core.in_context():
        core.call(
            "cubinkit_load", ctypes.byref(module), image, ctypes.c_size_t(len(image)), b"sm_80"
        )
    core.call("cuModuleGetFunction", ctypes.byref(function), module, b"k")
    core.launch(function, "k", (*grid, *block), 0, [packed])
    core.call_quietly("cuModuleUnload", module)


def specialised(program, grid, block, *args):
    """Native code for just these arguments, apart from the pointers."""
    words, plain = (
        np.frombuffer(_parameters(args, lambda _, bits=bits: bits), np.uint32).tolist()
        for bits in (0, 2**64 - 1)
    )
    known = [(4 * at, word) for at, word in enumerate(words) if word == plain[at]]
    known += ((GRID_OFFSET + 4 * axis, extent) for axis, extent in enumerate(grid))
    native(program, grid, block, *args, known=known)


def first_tier(program, grid, block, *args):
    native(program, grid, block, *args, backend="interpreter")


def one_lane(program, grid, block, *args):
    native(program, grid, block, *args, width=1)
