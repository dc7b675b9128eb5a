"""`cubin-inspect check`."""

from collections.abc import Iterator
from typing import Any

import click

from ... import fatbin
from ...fatbin import Arch, Binary, ModuleVerdict
from ..common import ArchType
from .report import Report, command, counted, shortened

_SHOWN = 5
_STATUSES = ("native", "jit", "fails", "unused")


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


def _lines(verdicts: list[ModuleVerdict], device: Arch, limit: int | None) -> Iterator[str]:
    groups: dict[str, list[ModuleVerdict]] = {}
    for verdict in sorted(verdicts, key=lambda verdict: _STATUSES.index(verdict.status)):
        if verdict.status != "unused":
            groups.setdefault(_heading(verdict), []).append(verdict)
    for heading, group in groups.items():
        names = [name for verdict in group for name in verdict.kernels]
        yield f"  {counted(len(names), 'kernel')} in {counted(len(group), 'module')} {heading}"
        if group[0].status != "native" or not limit:
            yield from _named(list(dict.fromkeys(names)), limit)
    if unused := sum(verdict.status == "unused" for verdict in verdicts):
        yield f"  {counted(unused, 'module')} for other GPUs or for a linker, not needed here"
    if missing := list(dict.fromkeys(name for verdict in verdicts for name in verdict.missing)):
        yield f"  {counted(len(missing), 'kernel')} only for architectures other than {device}"
        yield from _named(missing, limit)


def _as_json(binary: Binary, verdict: ModuleVerdict) -> dict[str, Any]:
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


@command("check")
@click.option(
    "--arch", "device", type=ArchType(), required=True, help="The GPU, such as sm_121 or H100."
)
@click.option(
    "--strict", is_flag=True, help="Fail also on PTX JIT, and on kernels that only other GPUs have."
)
@click.option("--all", "every_name", is_flag=True, help="Name every kernel.")
def check(report: Report, device: Arch, strict: bool, every_name: bool) -> None:
    """Would a real GPU run every kernel? The exit status is 1 if not.

    \b
      cubin-inspect check libfoo.so --arch sm_121
      cubin-inspect check dist/ --arch H100 --strict
    """
    device, modules = Arch(device.sm), list[dict[str, Any]]()
    for binary in report.binaries():
        verdicts = fatbin.check(binary, device, report.track)
        modules += (_as_json(binary, verdict) for verdict in verdicts)
        if not report.as_json:
            report.say(binary.name, *_lines(verdicts, device, None if every_name else _SHOWN))
    totals = {s: sum(len(m["kernels"]) for m in modules if m["status"] == s) for s in _STATUSES[:3]}
    totals["missing"] = len({name for module in modules for name in module["missing"]})
    fails = any(module["status"] == "fails" for module in modules)
    report.negative = fails or (strict and totals["jit"] + totals["missing"] > 0)
    ok = not (report.negative or report.problems)
    report.document |= {"arch": str(device), "ok": ok, "totals": totals, "modules": modules}
    if modules:
        verdict = (
            "OK" if ok else "FAIL" if report.negative else "no verdict, as some input is damaged"
        )
        report.say(f"{device}: {verdict}")
