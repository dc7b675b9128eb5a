"""`cubin-inspect coverage`."""

import json
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any

import click

from ...fatbin import Arch, Binary, Container, default_arch, demangle, modules_for
from ..common import ArchType, InputError, printable
from . import migration
from .report import KERNEL, Report, command, counted, shortened, table

NOTE = (
    '"Translates" does not mean "was run": no kernel was launched and no result was checked. '
    "A program may also need driver calls that are not supported."
)
_VERDICTS = {"sass": "SASS", "ptx": "PTX", "rejected": "rejected"}
_COUNTS = ("instructions", "decoded", "lifted")
_ALL_UP_TO, _SHOWN = 40, 10
Row = dict[str, Any]


def _totals(kernels: Iterable[Row]) -> Row:
    counts = Counter(each["verdict"] for each in kernels)
    return {"kernels": counts.total(), **{verdict: counts[verdict] for verdict in _VERDICTS}}


def _grouped(kernels: list[Row], key: str) -> dict[str, Row]:
    groups: dict[str, list[Row]] = {}
    for each in kernels:
        groups.setdefault(each[key], []).append(each)
    return {name: _totals(group) for name, group in groups.items()}


def _blockers(kernels: list[Row]) -> list[Row]:
    """A blocker unlocks a rejected kernel if it is all that is in the way of one of its images."""
    found: dict[str, Row] = {}
    for kernel in kernels:
        rejected = kernel["verdict"] == "rejected"
        for reason in dict.fromkeys(each for image in kernel["blockers"] for each in image):
            empty = {"reason": reason, "unlocks": 0, "blocks": 0, "diverts": 0}
            row = found.setdefault(reason, empty | {"example": kernel["demangled"]})
            row["unlocks"] += rejected and [reason] in kernel["blockers"]
            row["blocks" if rejected else "diverts"] += 1
    return sorted(found.values(), key=lambda r: (-r["unlocks"], -r["blocks"], -r["diverts"]))


def _percent(totals: Row) -> float:
    return 100 * (totals["sass"] + totals["ptx"]) / totals["kernels"] if totals["kernels"] else 0


def _share(totals: Row) -> str:
    """Rounded down, so that only all of them are 100%."""
    return f"{10000 * (totals['sass'] + totals['ptx']) // max(totals['kernels'], 1) / 100:.2f}%"


def _for_target(name: str, source: str) -> Row:
    from ...translate import Settings, TargetError, make_target

    try:
        target = make_target(name, Settings())
        return {"target": target, "source": target.narrowed(source), "compiles": True}
    except TargetError as error:
        raise InputError(printable(str(error))) from None


def _gather(
    report: Report, device: Arch | None, jobs: int | None, target: str | None, **settings: Any
) -> Row:
    from ...translate import Options, Surveyor

    kernels, inputs, started = list[Row](), dict[str, Row](), deque[tuple[str, int]]()

    def modules(binaries: Iterable[Binary]) -> Iterator[tuple[list[Container], Arch]]:
        for binary in binaries:
            arch = Arch(device.sm) if device else default_arch(binary.containers)
            chosen = modules_for(binary, arch)
            readable = [each for each in chosen if any(image.readable for image in each[0].images)]
            used = {container for each in chosen for container in each}
            inputs[binary.name] = {
                "device": str(arch),
                "other_modules": sum(bool(each.images) for each in binary.containers) - len(used),
                "unreadable_modules": len(chosen) - len(readable),
            }
            for containers in report.track(readable, binary.name):
                started.append((binary.name, containers[0].offset))
                yield containers, arch

    settings |= _for_target(target, settings["source"]) if target is not None else {}
    options = Options(**settings, selects=report.selects if report.pattern else None)
    with Surveyor(options, jobs) as surveyor:
        for covered in surveyor.cover(modules(report.binaries())):
            file, offset = started.popleft()
            if covered.problem:
                report.complain(file, offset, covered.problem)
            place = {"file": file, "offset": offset}
            kernels += (
                place | k._asdict() | {"demangled": demangle(k.name)} for k in covered.kernels
            )
    empty = [each for each in kernels if each["verdict"] == "empty"]
    kernels = [each for each in kernels if each["verdict"] != "empty"]
    emulates = options.target and options.target.emulates
    moved = migration.migration(kernels) if emulates else None
    for each in kernels:
        each.pop("emulation", None)
    by_file, by_arch = _grouped(kernels, "file"), _grouped(kernels, "arch")
    return {
        "note": NOTE,
        "compiled": options.compiles,
        "target": target,
        "totals": _totals(kernels),
        "percent": _percent(_totals(kernels)),
        "instructions": {
            source: {n: sum(k[n] for k in kernels if k["counted"] == source) for n in _COUNTS}
            for source in ("sass", "ptx")
        },
        "files": [{"file": n, **it, **by_file.get(n, _totals([]))} for n, it in inputs.items()],
        "architectures": [{"arch": n, **by_arch[n]} for n in sorted(by_arch, key=_by_number)],
        "blockers": _blockers(kernels),
        "migration": moved,
        "kernels": kernels,
        "empty_kernels": [{key: k[key] for key in ("file", "offset", "name")} for k in empty],
    }


def _by_number(arch: str) -> tuple[int, str]:
    return len(arch.rstrip("af")), arch


def _kernel_lines(kernels: list[Row], every: bool) -> Iterator[str]:
    every |= len(kernels) <= _ALL_UP_TO
    ranked = sorted(kernels, key=lambda k: (k["verdict"] != "rejected", not k["blockers"]))
    shown = ranked if every else [each for each in ranked if each["blockers"]][:_SHOWN]
    for each in shown:
        name = each["demangled"] if every else shortened(each["demangled"], 80)
        yield f"{_VERDICTS[each['verdict']]:<8}  {each['arch']:<7}  {name}"
        yield from [f"{'':<19}{each['reason']}"] if each["blockers"] else []
    if len(shown) < len(kernels):
        rest = counted(len(kernels) - len(shown), "more kernel" if shown else "kernel")
        yield f"--all lists {rest}."


def _sections(found: Row, every: bool) -> Iterator[list[str]]:
    def figures(row: Row) -> list[object]:
        return [row["kernels"], *(row[verdict] for verdict in _VERDICTS), _share(row)]

    headings, blockers = ">Kernels,>SASS,>PTX,>Rejected,>Translate", found["blockers"]
    if moved := found["migration"]:
        most = None if every or len(found["kernels"]) <= _ALL_UP_TO else _SHOWN
        yield list(migration.kernel_lines(found["kernels"], most))
    else:
        yield list(_kernel_lines(found["kernels"], every))
    rows = [[row["device"], *figures(row), row["file"]] for row in found["files"]]
    yield table(f"Device,{headings},File", rows)
    yield table(f"Code for,{headings}", ([r["arch"], *figures(r)] for r in found["architectures"]))
    counts = [[_VERDICTS[source], *row.values()] for source, row in found["instructions"].items()]
    yield table("Instructions,>All,>Decoded,>Lifted", (row for row in counts if row[1]))
    rows = [[r["unlocks"], r["blocks"], r["diverts"], r["reason"]] for r in blockers]
    yield table(">Unlocks,>Blocks,>Diverts,Blocker", rows if every else rows[:_SHOWN])
    yield migration.feature_table(moved) if moved else []
    left_out = {"other_modules": "for other GPUs", "unreadable_modules": "with no code to be read"}
    numbers = {why: sum(row[key] for row in found["files"]) for key, why in left_out.items()}
    totals, how = found["totals"], " to native code" * found["compiled"]
    how = f" for {found['target']}" if found["target"] else how
    empty = len(found["empty_kernels"])
    yield [
        *[f"Left out: {counted(empty, 'empty kernel')} built only for other GPUs."] * bool(empty),
        *(f"Left out: {counted(n, 'module')} {why}." for why, n in numbers.items() if n),
        f"{_share(totals)} of {counted(totals['kernels'], 'kernel')} translate{how}.",
        *([migration.summary(moved)] if moved else []),
        NOTE,
    ]


def _page(found: Row) -> str:
    """The data is JSON that cannot end its element, and the page only ever shows it as text."""
    columns = ("demangled", "name", "verdict", "arch", "file", "instructions", "reason")
    texts: dict[str, int] = {}
    rows = [
        [v if isinstance(v, int) else texts.setdefault(v, len(texts)) for v in map(k.get, columns)]
        for k in found["kernels"]
    ]
    data = json.dumps(found | {"kernels": rows, "texts": list(texts)}).replace("<", "\\u003c")
    return (
        files(__package__ or "")
        .joinpath("coverage.html")
        .read_text("utf-8")
        .replace("DATA_HERE", data)
    )


def _check_writable(path: Path) -> None:
    """Before the long part."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(
            printable(f"cannot write {path}: it is a folder, or not in a writable one")
        )


@command("coverage")
@click.option(
    "--arch", "device", type=ArchType(), help="The GPU to present. Default: as cubin-run."
)
@KERNEL
@click.option("--source", type=click.Choice(["auto", "sass", "ptx"]), default="auto",
              help="Which code may be taken, as for cubin-run.")  # fmt: skip
@click.option("--compile", "compiles", is_flag=True, help="Make native code too. This is slow.")
@click.option("--target", metavar="NAME", help="Make code for this target of cubin-translate.")
@click.option("--html", type=click.Path(path_type=Path), metavar="PATH", help="Write a page too.")
@click.option("--fail-under", type=click.FloatRange(0, 100), metavar="PERCENT",
              help="Exit with 1 if fewer kernels than this translate.")  # fmt: skip
@click.option("--all", "every", is_flag=True, help="List every kernel and blocker.")
@click.option("--jobs", type=click.IntRange(1, 1024), help="Processes. Default: one for each CPU.")
def coverage(
    report: Report, html: Path | None, fail_under: float | None, every: bool, **settings: Any
) -> None:
    """Which kernels translate from SASS, which from PTX, which not at all, and why.

    \b
      cubin-inspect coverage libfoo.so
      cubin-inspect coverage foo.whl --arch sm_90 --html report.html
      cubin-inspect coverage build/ --fail-under 100
    """
    if html:
        _check_writable(html)
        if any(html.exists() and os.path.exists(f) and html.samefile(f) for f in report.files):
            raise InputError(printable(f"cannot write {html}: it is one of the inputs"))
    try:
        found = _gather(report, **settings)
    except BrokenExecutor:
        raise InputError("a process was killed, perhaps for want of memory; try --jobs 1") from None
    report.document |= found
    report.negative = fail_under is not None and not found["percent"] >= fail_under
    if found["files"] and not report.as_json:
        sections = filter(None, _sections(found, every))
        report.say(*[line for section in sections for line in ("", *section)][1:])
    if report.negative:
        report.say(f"{_share(found['totals'])} is under {fail_under:g}%", error=True)
    if html and found["files"]:
        try:
            html.write_text(_page(found | {"problems": report.problems}), "utf-8")
        except OSError as error:
            raise InputError(printable(f"cannot write {html}: {error.strerror}")) from None
