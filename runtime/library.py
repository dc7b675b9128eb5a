"""Loading a binary and launching its kernels."""

import ctypes
import operator
import os
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from .. import fatbin
from ..fatbin.choice import default_arch
from . import core
from .arguments import as_array, encode_arguments, split_signature, untyped_read_only
from .buffers import DeviceArray
from .environment import wanted_source
from .errors import CudaError, KernelRefused
from .streams import Stream

Dimensions = int | Sequence[int]
Configuration = (
    tuple[Dimensions, Dimensions]
    | tuple[Dimensions, Dimensions, int]
    | tuple[Dimensions, Dimensions, int, Stream]
)
_MAX_DYNAMIC_SHARED_SIZE = 8
_NO_BINARY_FOR_GPU, _INVALID_PTX = 209, 218


def _count(number: int, what: str, least: int) -> int:
    if not least <= operator.index(number) < 1 << 31:
        raise ValueError(f"{what} cannot be {number}")
    return int(number)


def _dimensions(given: Dimensions, what: str) -> tuple[int, ...]:
    extents = list(given) if isinstance(given, Sequence) else [given]
    if not 1 <= len(extents) <= 3:
        raise ValueError(f"a {what} has one to three dimensions, not {len(extents)}")
    return (*(_count(extent, f"a {what} dimension", 1) for extent in extents), 1, 1)[:3]


class Kernel:
    """A kernel. `kernel[grid, block](*arguments)` runs it and returns when it is done.

    A third index gives the bytes of dynamic shared memory. With a `Stream` as the fourth, the call
    returns at once. Arrays are used in place.
    """

    def __init__(self, module: "Module", code: fatbin.KernelDetails) -> None:
        self._module = module
        self._code = code
        self.name = code.name

    def __repr__(self) -> str:
        return f"<Kernel {self.demangled}>"

    @cached_property
    def demangled(self) -> str:
        return self._code.demangled

    @cached_property
    def parameter_sizes(self) -> list[int]:
        return [parameter.size for parameter in self._code.parameters]

    @cached_property
    def _function(self) -> ctypes.c_void_p:
        function = ctypes.c_void_p()
        try:
            core.call(
                "cuModuleGetFunction",
                ctypes.byref(function),
                self._module._handle,
                self.name.encode(),
            )
        except CudaError as error:
            if error.code == _NO_BINARY_FOR_GPU:
                raise KernelRefused(f"{self.name}: {error}", self.name, str(error)) from None
            raise
        return function

    def __getitem__(self, configuration: Configuration) -> Callable[..., None]:
        size = len(configuration) if isinstance(configuration, tuple) else 0
        if size not in (2, 3, 4) or (size == 4 and not isinstance(configuration[-1], Stream)):
            raise TypeError(
                "launch with kernel[grid, block] or kernel[grid, block, shared_bytes], "
                "or kernel[grid, block, shared_bytes, stream]"
            )
        shape = _dimensions(configuration[0], "grid") + _dimensions(configuration[1], "block")
        shared = _count(configuration[2], "shared memory", 0) if len(configuration) > 2 else 0
        stream = configuration[3] if len(configuration) == 4 else None
        return partial(self._launch, shape, shared, stream)

    def _launch(
        self, shape: tuple[int, ...], shared: int, stream: Stream | None, *arguments: Any
    ) -> None:
        plain = [as_array(each) for each in arguments]
        values = encode_arguments(self.demangled, self.parameter_sizes, plain)
        if doubtful := untyped_read_only(self.demangled, plain):
            return self._launch_on_copies(doubtful, shape, shared, stream, arguments)
        if shared:
            core.call("cuFuncSetAttribute", self._function, _MAX_DYNAMIC_SHARED_SIZE, shared)
        buffers = [each for each in arguments if isinstance(each, DeviceArray)]
        for buffer in buffers:
            buffer._settle(stream)
        if os.environ.get("CUBINKIT_CHECKS"):
            for array in (each for each in plain if hasattr(each, "ctypes")):
                place = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
                core.call("cubinkit_lend", *place)
        if not stream:
            return core.launch(self._function, self.name, shape, shared, values)
        stream._launch([self, plain], self._function, self.name, shape, shared, values)
        for buffer in buffers:
            buffer._stream = stream

    def _launch_on_copies(
        self,
        indices: list[int],
        shape: tuple[int, ...],
        shared: int,
        stream: Stream | None,
        arguments: Sequence[Any],
    ) -> None:
        """Run to the end with copies of some read-only arrays, and raise if any was written."""
        if stream:
            stream.synchronize()
        originals = {index: as_array(arguments[index]) for index in indices}
        copies = {index: each.copy("K") for index, each in originals.items()}
        given = [copies.get(index, each) for index, each in enumerate(arguments)]
        self._launch(shape, shared, None, *given)
        for index in indices:
            if copies[index].tobytes("A") != originals[index].tobytes("A"):
                name = split_signature(self.demangled)[0]
                raise ValueError(f"{name} writes to argument {index + 1}, which is read-only")


def _find(kernels: list[Kernel], name: str, holder: str) -> Kernel:
    found = [kernel for kernel in kernels if kernel.name == name]
    found = found or [k for k in kernels if name in (k.demangled, split_signature(k.demangled)[0])]
    if not found:
        raise KeyError(f"{holder} has no kernel named {name}")
    if len(found) > 1:
        names = sorted({kernel.demangled for kernel in found})
        hint = f"use one of {names}" if len(names) > 1 else "pick it from one of `modules`"
        raise KeyError(f"{name} names {len(found)} kernels in {holder}; {hint}")
    return found[0]


def _variable(modules: list["Module"], name: str, dtype: Any, holder: str) -> DeviceArray:
    found = [(m, it) for m in modules for it in m._contents[1] if name in (it, fatbin.demangle(it))]
    if len(found) != 1:
        raise KeyError(f"{holder} has {len(found) or 'no'} variables named {name}")
    (module, symbol), address, size = found[0], ctypes.c_void_p(), ctypes.c_size_t()
    place = ctypes.byref(address), ctypes.byref(size)
    core.call("cuModuleGetGlobal_v2", *place, module._handle, symbol.encode())
    return DeviceArray._over(address.value or 0, size.value, dtype, module)


class Module:
    """Kernels that were built together and share their variables."""

    def __init__(self, container: fatbin.Container, device: fatbin.Arch) -> None:
        self._container, self._device = container, device

    @cached_property
    def _contents(self) -> tuple[list[fatbin.KernelDetails], list[str]]:
        # `cubin-run` imports this package, and must not wait for the front ends.
        from ..ptx import PtxError
        from ..translate import DeviceModule

        try:
            main = DeviceModule(self._container.images, self._device, wanted_source()).main
            details = [fatbin.KernelDetails(name, main.parameters(name)) for name in main.names]
            return details, list(main.variables)
        except PtxError as error:
            raise CudaError(_INVALID_PTX, f"cannot load a module: {error}") from None

    @cached_property
    def kernels(self) -> list[Kernel]:
        return [Kernel(self, each) for each in self._contents[0]]

    def variable(self, name: str, dtype: Any = "uint8") -> DeviceArray:
        """A `__device__` or `__constant__` variable, as a flat array of `dtype`."""
        return _variable([self], name, dtype, "the module")

    def __getitem__(self, name: str) -> Kernel:
        """A kernel by its mangled name, its signature, or its name alone."""
        return _find(self.kernels, name, "the module")

    @cached_property
    def _handle(self) -> ctypes.c_void_p:
        handle, data = (
            ctypes.c_void_p(),
            bytes(self._container.stored) or self._container.images[0].data(),
        )
        with core.in_context():
            size, arch = ctypes.c_size_t(len(data)), str(self._device).encode()
            core.call("cubinkit_load", ctypes.byref(handle), data, size, arch)
        weakref.finalize(self, core.call_quietly, "cuModuleUnload", handle).atexit = False
        return handle


class Library:
    """The modules of a file."""

    def __init__(self, name: str, modules: list[Module]) -> None:
        self._name = name
        self.modules = modules

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for module in self.modules for kernel in module.kernels]

    def __getitem__(self, name: str) -> Kernel:
        """A kernel by its mangled name, its signature, or its name alone."""
        return _find(self.kernels, name, self._name)

    def variable(self, name: str, dtype: Any = "uint8") -> DeviceArray:
        """A `__device__` or `__constant__` variable, as a flat array of `dtype`."""
        return _variable(self.modules, name, dtype, self._name)


def load(source: str | os.PathLike[str] | bytes) -> Library:
    """Open PTX, a cubin, a fatbin, or an executable or shared library that holds them.

    The file's host code is not run. A kernel is translated at its first launch.
    """
    wanted_source()
    name = "the data" if isinstance(source, bytes) else os.fspath(source)
    containers = fatbin.scan(source) if isinstance(source, bytes) else fatbin.read(source)
    if not containers:
        raise fatbin.FormatError(f"{name} holds no CUDA device code")
    for offset, cause in (problem for each in containers for problem in each.problems):
        raise fatbin.FormatError(f"{name}: at {offset:#x}: {cause}")
    device = default_arch(containers)
    readable = [each for each in containers if any(image.readable for image in each.images)]
    # Libraries keep some modules once for each architecture.
    fitting = [each for each in readable if fatbin.choose(each.images, device)]
    modules = [Module(each, device) for each in fitting or readable]
    if not modules:
        held = sorted({f"{i.arch} {i.kind}" for each in containers for i in each.images})
        raise CudaError(
            _NO_BINARY_FOR_GPU,
            f"{name} has no machine code or PTX, only {', '.join(held)}",
        )
    return Library(name, modules)
