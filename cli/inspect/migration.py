"""The part of `coverage --target` that says what the target must emulate."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .report import counted, shortened, table

Row = dict[str, Any]
_WAYS = ("native", "emulated", "refused")


def _way(kernel: Row) -> str:
    if kernel["verdict"] == "rejected":
        return "refused"
    return "emulated" if kernel["emulated"] else "native"


def _ranked(kernels: list[Row]) -> list[Row]:
    """A feature's `weight` is the mean of its share in all kernels that are not refused."""
    found: dict[str, Row] = {}
    running = [each for each in kernels if each["runs"] != "refused"]
    for kernel in running:
        for use in kernel["emulated"]:
            empty = {"kernels": 0, "frees": 0, "instructions": 0, "weight": 0.0}
            row = found.setdefault(use["feature"], {"feature": use["feature"], **empty})
            row["kernels"] += 1
            row["frees"] += len(kernel["emulated"]) == 1
            row["instructions"] += use["instructions"]
            row["weight"] += use["share"] / len(running)
    return sorted(found.values(), key=lambda row: (-row["weight"], row["feature"]))


def migration(kernels: list[Row]) -> Row:
    """It replaces each kernel's `emulation` with how it `runs`, and what is `emulated` in it."""
    for kernel in kernels:
        total, features = kernel.pop("emulation") or (1, {})
        kernel["emulated"] = [
            {"feature": name, "instructions": count, "share": count / total}
            for name, count in Counter(features).most_common()
        ]
        kernel["runs"] = _way(kernel)
    counts = Counter(each["runs"] for each in kernels)
    return {**{way: counts[way] for way in _WAYS}, "features": _ranked(kernels)}


def kernel_lines(kernels: list[Row], most: int | None) -> Iterator[str]:
    """Those that are refused come first, and then those with the most to emulate."""

    def burden(kernel: Row) -> tuple[int, float]:
        return _WAYS.index(kernel["runs"]), sum(each["share"] for each in kernel["emulated"])

    shown = sorted(kernels, key=burden, reverse=True)[:most]
    for each in shown:
        name = each["demangled"] if most is None else shortened(each["demangled"], 80)
        yield f"{each['runs']:<8}  {each['arch']:<7}  {name}"
        uses = (f"{use['feature']} {use['share']:.1%}" for use in each["emulated"])
        details = [each["reason"] if each["blockers"] else "", ", ".join(uses)]
        yield from (f"{'':<19}{line}" for line in details if line)
    if len(shown) < len(kernels):
        yield f"--all lists {counted(len(kernels) - len(shown), 'more kernel')}."


def feature_table(found: Row) -> list[str]:
    rows = (
        [f"{row['weight']:.2%}", row["kernels"], row["frees"], row["instructions"], row["feature"]]
        for row in found["features"]
    )
    return table(">Weight,>Kernels,>Frees,>Instructions,Emulated feature", rows)


def summary(found: Row) -> str:
    return ", ".join(f"{found[way]:,} {way}" for way in _WAYS) + "."
