"""The back ends, by name. Each is a folder here, and a line of the table in this file."""

from pkgutil import resolve_name
from typing import Any

from ..contract import Question
from .base import Backend, DeviceBackend, Settings, Target, TargetError

# Each is imported on first use, so that a first launch waits only for the interpreter.
_DEVICES = {
    "cpu": "cpu.jit:CpuJit",
    "interpreter": "interpreter:Interpreter",
    "opencl": "gpu.device:OpenClDevice",
}
_TARGETS: dict[str, str | type[Target[Any]]] = {
    **dict.fromkeys(("host", "x86_64", "aarch64", "riscv64"), "cpu.objects:ObjectTarget"),
    "ptx": "ptx:PtxTarget",
    "opencl": "gpu:OpenClTarget",
    "spirv": "gpu:SpirvTarget",
    "amdgpu": "gpu:AmdgpuTarget",
}


def _load(backend: str | type[Backend[Any]]) -> Any:
    return resolve_name(f"{__name__}.{backend}") if isinstance(backend, str) else backend


def register(target: type[Target[Any]], *names: str) -> None:
    """Adds a target from outside this package."""
    _TARGETS.update(dict.fromkeys(names, target))


def target_names() -> list[str]:
    return list(_TARGETS)


def make_target(name: str, settings: Settings) -> Target[Any]:
    if name not in _TARGETS:
        raise TargetError(f"there is no target {name}; there are {', '.join(_TARGETS)}")
    return _load(_TARGETS[name])(name, settings)


def backend_for(question: Question) -> DeviceBackend:
    return _load(_DEVICES[question.backend])(question)
