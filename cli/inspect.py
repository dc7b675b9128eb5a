"""`cubin-inspect`."""

import signal
from collections import Counter
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from fnmatch import fnmatchcase

import click
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from .. import fatbin, sass
from .common import SETTINGS, ArchType, InputError, printable

_SHOWN_KERNELS = 10


class _SummaryByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "-h", "--help", "--version"):
            args = ["summary", *args]
        return super().parse_args(ctx, args)


@contextmanager
def _opened(path: str) -> Iterator[list[fatbin.Container]]:
    try:
        containers = fatbin.read(path)
        if not containers:
            raise fatbin.FormatError("no CUDA device code was found in it")
        yield containers
    except (OSError, fatbin.FormatError) as error:
        raise InputError(
            printable(f"{path}: {getattr(error, 'strerror', None) or error}")
        ) from None


@click.group(cls=_SummaryByDefault, context_settings=SETTINGS)
@click.version_option(package_name="cubinkit")
def main() -> None:
    """Show what a CUDA binary holds. FILE is a cubin, a fatbin, a program or a library.

    \b
      cubin-inspect libcurand.so.10
      cubin-inspect disasm a.out --kernel '*saxpy*'
    """
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def _counted(items: Sized, noun: str) -> str:
    return f"{len(items):,} {noun}{'' if len(items) == 1 else 's'}"


def _image_table(images: list[fatbin.Image]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in ("Architecture", "Kind", "Images", "Stored", "Unpacked"):
        table.add_column(
            heading, justify="left" if heading in ("Architecture", "Kind") else "right"
        )
    for (arch, kind), count in sorted(Counter((i.arch, i.kind) for i in images).items()):
        group = [image for image in images if (image.arch, image.kind) == (arch, kind)]
        sizes = sum(len(image.stored) for image in group), sum(image.size for image in group)
        table.add_row(str(arch), kind, f"{count:,}", *map(decimal, sizes))
    return table


@main.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
def summary(files: tuple[str, ...]) -> None:
    """The images by architecture, and the first kernels. This is the default command."""
    for path in files:
        with _opened(path) as containers:
            images = [image for container in containers for image in container.images]
            click.echo(
                f"{printable(path)}: {_counted(containers, 'module')}, {_counted(images, 'image')}"
            )
            Console().print(_image_table(images))
            names: dict[str, None] = {}
            for image in images:
                if image.kind == "cubin" and not image.obfuscated and len(names) <= _SHOWN_KERNELS:
                    names |= dict.fromkeys(image.cubin().kernels)
            if names:
                click.echo("Kernels" if len(names) <= _SHOWN_KERNELS else "First kernels")
            for name in list(names)[:_SHOWN_KERNELS]:
                click.echo(f"  {printable(fatbin.demangle(name))}")


def _print_kernel(kernel: fatbin.Kernel) -> None:
    lines = [f"        /*{at:04x}*/ {_aligned(text)}" for at, text in sass.disassemble(kernel)]
    click.echo("\n".join([f"\t\tFunction : {printable(kernel.name)}", *lines, "\t\t..........\n"]))


def _aligned(text: str) -> str:
    guard, _, rest = text.partition(" ") if text.startswith("@") else ("", "", text)
    return f"{guard:>17} {rest}"


@main.command()
@click.argument("file")
@click.option("--arch", type=ArchType(), help="Only images built for this architecture.")
@click.option("--kernel", "pattern", default="*", metavar="GLOB", help="Mangled or demangled name.")
def disasm(file: str, arch: fatbin.Arch | None, pattern: str) -> None:
    """Print SASS in the layout of `cuobjdump -sass`. Unknown words are shown as `.word`."""
    printed, skipped = False, set[fatbin.Arch]()
    with _opened(file) as containers:
        for image in (image for container in containers for image in container.images):
            if image.kind != "cubin" or arch not in (None, image.arch):
                continue
            if not sass.can_decode(image.arch):
                skipped.add(image.arch)
                continue
            kernels = image.cubin().kernels.values()
            kernels = [
                k
                for k in kernels
                if fnmatchcase(k.name, pattern) or fnmatchcase(k.demangled, pattern)
            ]
            if kernels:
                click.echo(f"\n\tcode for {image.arch}")
            for kernel in kernels:
                _print_kernel(kernel)
                printed = True
    if skipped:
        click.echo(f"cannot decode the code for {', '.join(map(str, sorted(skipped)))}", err=True)
    if not printed:
        raise click.ClickException("no kernel that can be decoded matches")
