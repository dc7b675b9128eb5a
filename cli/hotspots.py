"""`cubin-run --hotspots`: where a kernel's time goes, by address."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..fatbin import demangle
from .common import printable
from .inspect.report import shortened, table

_LISTED = 20


def _words(entry: dict[str, Any]) -> tuple[int, str, str]:
    """In PTX, an address is a line."""
    address, how = entry["address"], entry["how"]
    if not entry["by_line"]:
        return address, hex(address), how
    return address, f"line {address}", re.sub(r"0x\w+", lambda at: f"line {int(at[0], 16)}", how)


def lines(entries: Iterable[dict[str, Any]], wanted: str) -> Iterator[str]:
    kernels = defaultdict[str, Counter[tuple[int, str, str]]](Counter)
    for entry in (each for each in entries if each["kind"] == "spot"):
        kernels[entry["kernel"]][_words(entry)] += entry["samples"]
    if not kernels:
        yield printable(f"No kernel with {wanted} in its name ran for long enough to be sampled.")
    for name, spots in sorted(kernels.items(), key=lambda each: -each[1].total()):
        total, listed, kinds = spots.total(), spots.most_common(_LISTED), Counter[str]()
        for (_, _, how), count in spots.items():
            kinds[how.partition(", as ")[0]] += count
        yield f"{printable(shortened(demangle(name)))}: {total:,} samples"
        shares = ((f"{count / total:.1%}", kind) for kind, count in kinds.most_common(_LISTED))
        yield from table(">Time,In all", shares)
        rows = [(f"{count / total:.1%}", at, how) for (_, at, how), count in sorted(listed)]
        yield from table(">Time,>From,The places that take most", rows)
