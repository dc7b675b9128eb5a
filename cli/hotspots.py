"""`cubin-run --hotspots`: where a kernel's time goes, by address."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..fatbin import demangle
from .common import printable
from .inspect.report import shortened, table

_LISTED_SPOTS = 25


def lines(entries: Iterable[dict[str, Any]], wanted: str) -> Iterator[str]:
    kernels = defaultdict[str, Counter[tuple[int, str]]](Counter)
    for entry in (each for each in entries if each["kind"] == "spot"):
        kernels[entry["kernel"]][entry["address"], entry["how"]] += entry["samples"]
    if not kernels:
        yield printable(f"No kernel with {wanted} in its name ran for long enough to be sampled.")
    for name, spots in sorted(kernels.items(), key=lambda each: -each[1].total()):
        total, listed = spots.total(), spots.most_common(_LISTED_SPOTS)
        yield f"{printable(shortened(demangle(name)))}: {total:,} samples"
        rows = [(f"{count / total:.1%}", hex(at), how) for (at, how), count in sorted(listed)]
        if rest := total - sum(count for _, count in listed):
            rows.append((f"{rest / total:.1%}", "", f"{len(spots) - len(listed):,} other places"))
        yield from table(">Time,>From,What runs there", rows)
