"""The back ends that write files."""

from ..modules.choice import SOURCES
from . import ptx
from .base import Settings, Target, TargetError
from .cpu import objects

__all__ = ["SOURCES", "Settings", "Target", "TargetError", "make_target", "target_names"]


def _classes() -> dict[str, type[Target]]:
    return objects.TARGETS | ptx.TARGETS


def target_names() -> list[str]:
    return list(_classes())


def make_target(name: str, settings: Settings) -> Target:
    if name not in _classes():
        raise TargetError(f"there is no target {name}; there are {', '.join(_classes())}")
    return _classes()[name](name, settings)
