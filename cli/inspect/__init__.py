"""`cubin-inspect`."""

import io
import signal
import sys

import click

from ..common import SETTINGS, Command
from . import check, contents, coverage, diff, disasm, size


class _SummaryByDefault(Command, click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "-h", "--help", "--version"):
            args = ["summary", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_SummaryByDefault,
    context_settings=SETTINGS,
    commands=[
        *contents.COMMANDS,
        size.size,
        check.check,
        diff.diff,
        disasm.disasm,
        coverage.coverage,
    ],
)
@click.version_option(package_name="cubinkit")
def main() -> None:
    """Show what CUDA binaries hold, which GPUs run them, and why they are so big.

    FILE is a cubin, a fatbin, PTX, a program or library for Linux or Windows, an object file, a
    static archive, a wheel or zip file, or a folder of these.

    \b
      cubin-inspect libfoo.so
      cubin-inspect kernels a.out --arch sm_90 --kernel '*gemm*'
      cubin-inspect check foo.whl --arch H100
      cubin-inspect coverage foo.whl --html report.html

    The exit status is 0 if all is well, 1 for a negative verdict, and 2 for bad usage or input
    that could not be read in full.
    """
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
