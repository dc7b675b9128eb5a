"""Ways to run a binary's kernels after `cubin-translate`, all with one `launch`."""

import fcntl
import os
import platform
import shlex
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

from support.opencl import GPUS, open_on_opencl
from support.toolkit import FIXTURES, SCRIPTS, carried, succeed

CPUS = ("x86_64", "aarch64", "riscv64")
# PTX as it is, and through ptxas for two newer GPUs.
CARRIED = {"ptx": None, "sm_90": 90, "sm_120": 120}
QEMU_FLAGS = {"riscv64": ("-cpu", "rv64,v=true,vlen=128,vext_spec=v1.0")}
VALUE, BUFFER, VARIABLE = range(3)


def emulator(cpu):
    if cpu == platform.machine():
        return []
    libc = Path(succeed(f"{cpu}-linux-gnu-gcc", "-print-file-name=libc.so.6").strip()).resolve()
    return [f"qemu-{cpu}", "-L", libc.parent.parent, *QEMU_FLAGS.get(cpu, ())]


class Toolchain:
    """Builds the core and the launcher in `folder`, once. zig first takes a minute for libc++."""

    def __init__(self, cpu, folder, zig=False, optimization="-O0"):
        self.cpu, self.core = cpu, folder / f"core-{cpu}{'-zig' * zig}"
        ziglang, target = [sys.executable, "-m", "ziglang"], ["-target", f"{cpu}-linux-gnu.2.31"]
        cc, self.cxx, ar = (
            ([*ziglang, "cc", *target], [*ziglang, "c++", *target], [*ziglang, "ar"])
            if zig
            else ([f"{cpu}-linux-gnu-{tool}"] for tool in ("gcc", "g++", "ar"))
        )
        with self.core.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (self.core / "launcher.o").exists():
                return
            succeed(SCRIPTS / "cubin-translate", "--target", cpu, "--core", self.core)
            strict = (optimization, "-Wall", "-Wextra", *(["-w"] if zig else ["-Werror"]))
            tools = {"CXX": self.cxx, "AR": ar, "CXXFLAGS": strict}
            settings = (f"{name}={shlex.join(words)}" for name, words in tools.items())
            succeed("make", f"-j{os.cpu_count()}", "-C", self.core, *settings, timeout=900)
            source = FIXTURES / "launcher.c"
            succeed(*cc, *strict, f"-I{self.core}", "-c", source, "-o", self.core / "launcher.o")

    def link(self, program, *objects):
        parts = self.core / "launcher.o", *objects, self.core / "libcubinkit.a"
        succeed(*self.cxx, *parts, "-pthread", "-o", program, timeout=900)
        return Launcher(self.cpu, program)

    def open(self, binary, *options):
        output = binary.with_suffix(f".{self.cpu}.o")
        command = binary, "--target", self.cpu, "--jobs", 1, "-o", output, *options
        succeed(SCRIPTS / "cubin-translate", *command, timeout=900)
        return self.link(output.with_suffix(""), output)


class LaunchError(Exception):
    """Its arguments are the status and the message."""


def _sized(data):
    return struct.pack("<Q", len(data)) + data


class Launcher:
    """`fixtures/launcher.c`, under qemu unless it is for this machine."""

    def __init__(self, cpu, program):
        ours, theirs = os.pipe()
        command = [*emulator(cpu), program, str(theirs)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs])
        self.answers = os.fdopen(ours, "rb")
        os.close(theirs)

    def __del__(self):
        self.process.kill(), self.process.communicate(), self.answers.close()

    def _answer(self):
        head = self.answers.read(8)
        assert head, f"the launcher has ended with status {self.process.wait()}"
        return self.answers.read(struct.unpack("<Q", head)[0])

    def launch(self, name, grid, block, *args, shared=0, cooperative=False, **variables):
        """Arrays, and the variables that are named, are changed in place."""
        config = struct.pack("<8I", *(*grid, 1, 1)[:3], *(*block, 1, 1)[:3], shared, cooperative)
        heads = [struct.pack("<Q", BUFFER if isinstance(a, np.ndarray) else VALUE) for a in args]
        heads += (struct.pack("<Q", VARIABLE) + _sized(each.encode()) for each in variables)
        values = [*args, *variables.values()]
        request = _sized(name.encode()) + _sized(config) + struct.pack("<Q", len(values))
        request += b"".join(h + _sized(v.tobytes()) for h, v in zip(heads, values, strict=True))
        self.process.stdin.write(request), self.process.stdin.flush()
        status, message = struct.unpack("<i", self._answer())[0], self._answer().decode()
        for value, data in [(each, self._answer()) for each in values]:
            if isinstance(value, np.ndarray):
                value[...] = np.frombuffer(data, value.dtype).reshape(value.shape)
        if status:
            raise LaunchError(status, message)


class Loaded:
    """On this machine's runtime."""

    def __init__(self, binary):
        from cubinkit import runtime

        self.library = runtime.load(binary)

    def launch(self, name, grid, block, *args, shared=0, **variables):
        places = {n: np.asarray(self.library.variable(n, v.dtype)) for n, v in variables.items()}
        for each, value in variables.items():
            places[each][...] = value
        self.library[name][grid, block, shared](*args)
        for each, value in variables.items():
            value[...] = places[each]


def open_as(way, binary, folder, *options, **toolchain):
    if way in GPUS:
        return open_on_opencl(way, binary, *options)
    if way in CARRIED:
        return Loaded(carried(binary, CARRIED[way], *options))
    return Toolchain(way, folder, **toolchain).open(binary, *options)
