"""The back ends, by name. Each is a folder here, and a line at the end of this file."""

from typing import Any

from ..contract import Question
from .base import Backend, DeviceBackend, Settings, Target, TargetError
from .cpu.jit import CpuJit
from .cpu.objects import ObjectTarget
from .gpu import AmdgpuTarget, OpenClTarget, SpirvTarget
from .interpreter import Interpreter
from .ptx import PtxTarget

_BACKENDS: dict[str, type[Backend[Any]]] = {}


def register(backend: type[Backend[Any]], *names: str) -> None:
    _BACKENDS.update(dict.fromkeys(names, backend))


def target_names() -> list[str]:
    return [name for name, backend in _BACKENDS.items() if issubclass(backend, Target)]


def make_target(name: str, settings: Settings) -> Target[Any]:
    backend = _BACKENDS.get(name, Backend)
    if not issubclass(backend, Target):
        raise TargetError(f"there is no target {name}; there are {', '.join(target_names())}")
    return backend(name, settings)


def backend_for(question: Question) -> DeviceBackend:
    backend = _BACKENDS[question.backend]
    assert issubclass(backend, DeviceBackend)
    return backend(question)


register(CpuJit, "cpu")
register(Interpreter, "interpreter")
register(ObjectTarget, "host", "x86_64", "aarch64", "riscv64")
register(PtxTarget, "ptx")
register(OpenClTarget, "opencl")
register(SpirvTarget, "spirv")
register(AmdgpuTarget, "amdgpu")
