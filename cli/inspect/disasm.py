"""`cubin-inspect disasm`."""

import click

from ... import sass
from ...fatbin import Arch, Image
from ..common import printable
from .report import ARCH, KERNEL, Report, command


def _aligned(text: str) -> str:
    guard, _, rest = text.partition(" ") if text.startswith("@") else ("", "", text)
    return f"{guard:>17} {rest}"


@command("disasm", with_json=False)
@ARCH
@KERNEL
def disasm(report: Report) -> None:
    """Print SASS in the layout of `cuobjdump -sass`. Unknown words are shown as `.word`.

    \b
      cubin-inspect disasm a.out --kernel '*saxpy*'
    """

    def show(image: Image) -> bool:
        kernels = [
            kernel for kernel in image.cubin().kernels.values() if report.selects(kernel.name)
        ]
        for kernel in kernels:
            lines = [f"\n\tcode for {image.arch}"] if kernel is kernels[0] else []
            lines.append(f"\t\tFunction : {printable(kernel.name)}")
            lines += (
                f"        /*{at:04x}*/ {_aligned(text)}" for at, text in sass.disassemble(kernel)
            )
            report.stop_progress()
            click.echo("\n".join([*lines, "\t\t..........\n"]))
        return bool(kernels)

    printed, skipped = False, set[Arch]()
    for binary in report.binaries():
        for image in report.images(binary):
            if image.kind == "cubin" and sass.can_decode(image.arch):
                printed |= bool(binary.attempt(show, image))
            elif image.kind == "cubin":
                skipped.add(image.arch)
    if skipped:
        report.say(f"cannot decode the code for {', '.join(map(str, sorted(skipped)))}", error=True)
    report.negative = not printed
    if not printed and not report.problems:
        report.say("no kernel that can be decoded matches", error=True)
