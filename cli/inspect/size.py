"""`cubin-inspect size`."""

import click

from ...fatbin import Sizes, demangle
from .report import ARCH, KERNEL, Report, amount, command, counted, shortened, table


@command("size")
@ARCH
@KERNEL
@click.option(
    "--top", default=20, type=click.IntRange(0), help="Kernels to show; JSON has them all."
)
def size(report: Report, top: int) -> None:
    """Where the bytes go: by architecture and by kernel, with what is duplicated.

    \b
      cubin-inspect size libfoo.so
      cubin-inspect size foo.whl --arch sm_90 --top 50
    """
    sizes, file_size = Sizes(), 0
    for binary in report.binaries():
        file_size += binary.size
        for image in report.images_with_kernel(binary):
            sizes.add(binary, image)
    groups = sorted(sizes.architectures.items())
    kernels = [item for item in sizes.kernels.items() if report.selects(item[0])]
    kernels.sort(key=lambda item: -item[1].size)
    stored = sum(each.stored_size for _, each in groups)
    if report.as_json:
        report.document |= {
            "file_size": file_size,
            "stored_size": stored,
            "architectures": [
                {"arch": str(arch), "kind": kind, **vars(each)} for (arch, kind), each in groups
            ],
            "kernels": [
                {"name": name, "demangled": demangle(name), **vars(each)}
                | {"architectures": [*map(str, sorted(each.architectures))]}
                for name, each in kernels
            ],
        }
    elif file_size:
        rows = (
            (*key, e.images, *map(amount, (e.stored_size, e.size, e.duplicate_stored_size)))
            for key, e in groups
        )
        report.say(
            f"Device code is {amount(stored)} of {amount(file_size)} ({stored / file_size:.0%})"
        )
        report.say(*table("Arch,Kind,>Images,>Stored,>Unpacked,>Duplicated", rows))
        rows = (
            (
                amount(e.size),
                e.copies,
                len(e.architectures),
                amount(e.duplicate_size),
                shortened(demangle(name)),
            )
            for name, e in kernels[:top]
        )
        code, again = (
            sum(getattr(e, key) for _, e in kernels) for key in ("size", "duplicate_size")
        )
        report.say(
            "",
            f"{counted(len(kernels), 'kernel')}: {amount(code)}, {amount(again)} duplicated",
        )
        report.say(*table(">Code,>Copies,>Archs,>Duplicated,Kernel", rows))
