"""`cubin-run --profile`: a summary, and a trace in the JSON format that Perfetto opens."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TextIO

from ..fatbin import demangle
from .common import printable
from .inspect.report import amount, shortened, table

NOTE = "These are times on this CPU. They say nothing of a GPU's."
_LISTED_KERNELS = 30
_COMMON = ("kind", "name", "pid", "thread", "start", "time")


@dataclass
class _Kernel:
    launches: int = 0
    seconds: float = 0
    translation_seconds: float = 0
    cache_hits: int = 0
    cache_misses: int = 0
    source: str = ""


@dataclass
class _Copies:
    count: int = 0
    bytes: int = 0
    seconds: float = 0


class Profile:
    def __init__(self) -> None:
        self.kernels = defaultdict[str, _Kernel](_Kernel)
        self.copies = defaultdict[str, _Copies](_Copies)
        self.busy = self.available = 0.0

    def _count(self, entry: dict[str, Any]) -> None:
        name, seconds = entry["name"], entry["time"] / 1e9
        match entry["kind"]:
            case "launch":
                self.kernels[name].launches += 1
                self.kernels[name].seconds += seconds
                self.available += seconds * entry["workers"]
            case "translation":
                kernel = self.kernels[name]
                kernel.translation_seconds += seconds
                kernel.cache_hits += entry["cached"]
                kernel.cache_misses += not entry["cached"]
                kernel.source = "+".join(
                    sorted({*kernel.source.split("+"), entry["source"]} - {""})
                )
            case "copy":
                self.copies[name].count += 1
                self.copies[name].bytes += entry["bytes"]
                self.copies[name].seconds += seconds
            case "work":
                self.busy += seconds

    @property
    def utilisation(self) -> float | None:
        """Spinning blocks get threads of their own, which can outnumber the workers."""
        return min(self.busy / self.available, 1) if self.available else None

    def _by_time(self) -> list[tuple[str, _Kernel]]:
        return sorted(self.kernels.items(), key=lambda each: -each[1].seconds)

    def write(self, entries: Iterable[dict[str, Any]], file: TextIO, start: int) -> None:
        """`start` is when the program did, on the monotonic clock."""
        file.write('{"schema": 1, "traceEvents": [')
        for index, entry in enumerate(each for each in entries if "name" in each):
            self._count(entry)
            kind, name = entry["kind"], demangle(entry["name"])
            event = {
                "ph": "X",
                "cat": kind,
                "name": name if kind == "launch" else f"{kind}: {name}",
                "pid": entry["pid"],
                "tid": entry["thread"],
                "ts": (entry["start"] - start) / 1e3,
                "dur": entry["time"] / 1e3,
                "args": {key: value for key, value in entry.items() if key not in _COMMON},
            }
            file.write(f"{',' * bool(index)}\n{json.dumps(event)}")
        summary = {
            "note": NOTE,
            "kernels": [
                {"name": name, "demangled": demangle(name), **asdict(each)}
                for name, each in self._by_time()
            ],
            "copies": [{"direction": name, **asdict(each)} for name, each in self.copies.items()],
            "worker_utilisation": self.utilisation,
        }
        file.write(f"\n],\n{json.dumps(summary, indent=1).removeprefix('{').lstrip()}\n")

    def lines(self) -> list[str]:
        kernels = (
            (
                each.launches,
                f"{each.seconds * 1e3:,.2f}",
                f"{each.translation_seconds * 1e3:,.1f}",
                "hit" if not each.cache_misses else "both" if each.cache_hits else "miss",
                each.source,
                printable(shortened(demangle(name))),
            )
            for name, each in self._by_time()[:_LISTED_KERNELS]
        )
        copies = (
            (name, each.count, amount(each.bytes), f"{each.bytes / 1e9 / (each.seconds or 1):.2f}")
            for name, each in self.copies.items()
        )
        lines = table(">Launches,>Time (ms),>Translation (ms),Cache,Code,Kernel", kernels)
        if (more := len(self.kernels) - _LISTED_KERNELS) > 0:
            lines.append(f"and {more:,} more, which the file has")
        lines += table("Copies,>Count,>Size,>GB/s", copies)
        if self.utilisation is not None:
            lines.append(f"Worker utilisation while kernels ran: {self.utilisation:.0%}")
        return [*(lines or ["No kernel was launched, and nothing was copied."]), NOTE]
