"""What `check` shows on request: each module's fate, and the kernels' names."""

from collections.abc import Iterator
from typing import Any

from ... import fatbin
from ...fatbin import Arch, Binary, ModuleVerdict
from .report import counted, shortened

STATUSES = ("native", "jit", "fails", "unused")
Row = dict[str, Any]


def _heading(verdict: ModuleVerdict) -> str:
    if verdict.image is None:
        return f'FAIL with "no kernel image": {verdict.reason}'
    how = "run from" if verdict.status == "native" else "need PTX JIT from"
    return f"{how} {verdict.image.arch} {verdict.image.kind}"


def _named(names: list[str], limit: int | None) -> Iterator[str]:
    for name in names[:limit]:
        yield shortened(f"    {fatbin.demangle(name)}") if limit else f"    {fatbin.demangle(name)}"
    if limit and names[limit:]:
        yield f"    and {len(names) - limit:,} more; --all lists them"


def lines(verdicts: list[ModuleVerdict], device: Arch, limit: int | None) -> Iterator[str]:
    """A kernel that several modules have is counted once."""
    groups: dict[str, list[ModuleVerdict]] = {}
    for verdict in sorted(verdicts, key=lambda verdict: STATUSES.index(verdict.status)):
        if verdict.status != "unused":
            groups.setdefault(_heading(verdict), []).append(verdict)
    for heading, group in groups.items():
        names = [*dict.fromkeys(name for verdict in group for name in verdict.kernels)]
        yield f"  {counted(len(names), 'kernel')} in {counted(len(group), 'module')} {heading}"
        if group[0].status != "native" or not limit:
            yield from _named(names, limit)
    if unused := sum(verdict.status == "unused" for verdict in verdicts):
        yield f"  {counted(unused, 'module')} for other GPUs or for a linker, not needed here"
    if missing := [*dict.fromkeys(name for verdict in verdicts for name in verdict.missing)]:
        yield f"  {counted(len(missing), 'kernel')} only for architectures other than {device}"
        yield from _named(missing, limit)


def as_json(binary: Binary, verdict: ModuleVerdict) -> Row:
    image = verdict.image
    return {
        "file": binary.name,
        "offset": verdict.container.offset,
        "status": verdict.status,
        "image": image and {"kind": image.kind, "arch": str(image.arch), "offset": image.offset},
        "reason": verdict.reason,
        "kernels": verdict.kernels,
        "missing": verdict.missing,
    }


def totals(modules: list[Row]) -> dict[str, int]:
    found = {s: sum(len(m["kernels"]) for m in modules if m["status"] == s) for s in STATUSES[:3]}
    return found | {"missing": len({name for module in modules for name in module["missing"]})}
