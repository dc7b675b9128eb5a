"""The translator process and its cache, and translation ahead of time."""

from . import cache

__all__ = ["cache"]
