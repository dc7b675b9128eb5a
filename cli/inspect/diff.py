"""`cubin-inspect diff`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from ...fatbin import Change, Figures, Inventory, binaries, demangle
from .report import ARCH, KERNEL, Report, command, counted, shortened, table

_SHOWN = 10
_KINDS = ("lost", "added", "changed")
# The figures whose growth each word of `--fail-on` stands for.
_GROWTH = {"size": ("size",), "registers": ("registers",), "spills": ("spills", "local_size")}
_REGRESSIONS = ("lost", "spills")


def _inventory(report: Report, path: str) -> Inventory:
    found = Inventory()
    for binary in report.with_images(binaries(path, track=report.track)):
        for image in report.images(binary):
            found.add(binary, image)
    found.kernels = {key: it for key, it in found.kernels.items() if report.selects(key.name)}
    return found


def _is(word: str, it: Change) -> bool:
    if word in _GROWTH and it.old and it.new:
        return any(getattr(it.new, name) > getattr(it.old, name) for name in _GROWTH[word])
    return word in (it.change, "any")


def _from_to(old: int | None, new: int | None) -> str | None:
    figures = [f"{each:,}" for each in dict.fromkeys((old, new)) if each is not None]
    return " -> ".join(figures) or None


def _architectures(old: Inventory, new: Inventory, changes: list[Change]) -> list[dict[str, Any]]:
    counts = Counter((*each.key[:2], each.change) for each in changes)
    for side, inventory in (("old", old), ("new", new)):
        for key, figures in inventory.kernels.items():
            counts[*key[:2], f"{side}_kernels"] += 1
            counts[*key[:2], f"{side}_size"] += figures.size if figures else 0
    fields = ("old_kernels", "new_kernels", *_KINDS, "old_size", "new_size")
    return [
        {"arch": str(arch), "kind": kind} | {name: counts[arch, kind, name] for name in fields}
        for arch, kind in sorted({key[:2] for key in counts})
    ]


def _architecture_rows(rows: list[dict[str, Any]]) -> Iterator[list[object]]:
    for it in rows:
        size = _from_to(it["old_size"], it["new_size"]) if it["kind"] == "cubin" else None
        kernels = _from_to(it["old_kernels"], it["new_kernels"])
        yield [it["arch"], it["kind"], kernels, *(it[kind] for kind in _KINDS), size]


def _kernel_rows(changes: list[Change], every: bool) -> Iterator[list[object]]:
    nothing = [None] * len(Figures._fields)
    for change, (arch, kind, name), old, new in changes:
        figures = map(_from_to, old or nothing, new or nothing)
        yield [change, arch, kind, *figures, demangle(name) if every else shortened(demangle(name))]


@command("diff", metavar="OLD NEW")
@ARCH
@KERNEL
@click.option("--fail-on", type=click.Choice(["lost", "added", *_GROWTH, "any", "none"]),
              multiple=True, default=_REGRESSIONS,
              help="What makes the exit status 1. Default: lost and spills.")  # fmt: skip
@click.option("--all", "every", is_flag=True, help="List every kernel that differs.")
def diff(report: Report, fail_on: tuple[str, ...], every: bool) -> None:
    """Kernels added and lost, and changes in size, registers and spills.

    \b
      cubin-inspect diff foo-1.0.whl foo-1.1.whl
      cubin-inspect diff old.so new.so --arch sm_90 --fail-on lost --fail-on registers
    """
    if len(report.files) != 2:
        raise click.UsageError("give two inputs, OLD and NEW")
    old, new = (_inventory(report, path) for path in report.files)
    changes = list(old.changes_to(new))
    failures = {word: n for word in fail_on if (n := sum(_is(word, each) for each in changes))}
    report.negative = bool(failures)
    rows = _architectures(old, new, changes)
    if report.as_json:
        kernels = [
            {"change": change, "arch": str(arch), "kind": kind, "name": name}
            | {
                "demangled": demangle(name),
                "old": was and was._asdict(),
                "new": it and it._asdict(),
            }
            for change, (arch, kind, name), was, it in changes
        ]
        ok = not (failures or report.problems)
        report.document |= {
            "ok": ok,
            "failures": failures,
            "architectures": rows,
            "kernels": kernels,
        }
        return
    if report.problems:
        return report.say("No verdict: some input cannot be read in full.")
    kinds = Counter(each.change for each in changes)
    counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in _KINDS)
    why = f" on {' and '.join(failures)}" if failures else ""
    report.say(
        f"{'FAIL' if failures else 'OK'}{why}: {counts if changes else 'no kernel differs'}."
    )
    if not changes:
        return
    changes.sort(key=lambda it: (not any(_is(w, it) for w in fail_on), _KINDS.index(it.change)))
    shown = changes if every else changes[:_SHOWN]
    report.say(
        "", *table("Arch,Kind,>Kernels,>Lost,>Added,>Changed,>Bytes", _architecture_rows(rows))
    )
    headings = "Change,Arch,Kind,>Bytes,>Registers,>Spills,>Local,Kernel"
    report.say("", *table(headings, _kernel_rows(shown, every)))
    if rest := len(changes) - len(shown):
        report.say(f"--all lists {counted(rest, 'more kernel')}.")
