"""`cubin-inspect disasm`."""

from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

import click

from ... import fatbin, translate
from ...fatbin import Arch, Binary, Image, kernel_names
from ...sass import DecodeError, can_decode, decode, disassemble, listing
from ..common import BlockType, printable
from .report import ARCH, KERNEL, Report, command

_STAGES = ("sass", "ptx", "ir", "native")
_MAX_COLUMN = 64
_Column = dict[int, list[str]]


def _stages(ctx: click.Context, param: click.Parameter, value: str) -> list[str]:
    stages = [stage.strip() for stage in value.split(",")]
    if unknown := [stage for stage in stages if stage not in _STAGES]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(_STAGES)}")
    return list(dict.fromkeys(stages))


class _Style(NamedTuple):
    encodings: bool
    scheduling: bool
    lines: bool
    dot: bool
    show: list[str]
    block: tuple[int, int, int]


@lru_cache(maxsize=1)
def _stages_of(image: Image) -> "translate.Stages":
    return translate.Stages(image)


def _stage(report: Report, image: Image, name: str, stage: str, style: _Style) -> _Column:
    try:
        stages = _stages_of(image)
        if name not in stages.kernels:
            return {0: ["(translated with the kernels that call it)"]}
        if stage == "native":
            return stages.native(name, style.block)
        return stages.ir(name) if stage == "ir" else stages.ptx(name)
    except translate.Unsupported as error:
        report.negative = True
        return {error.address or 0: [f"(refused: {error.reason})"]}


def _side_by_side(columns: list[_Column]) -> dict[int, str]:
    columns = [{at: [*map(printable, cell)] for at, cell in each.items()} for each in columns]
    widths = [
        min(max((len(line) for cell in each.values() for line in cell), default=0), _MAX_COLUMN)
        for each in columns
    ]
    return {
        at: "\n".join(
            " | ".join(map(str.ljust, row, widths)).rstrip()
            for row in zip_longest(*(each.get(at, ()) for each in columns), fillvalue="")
        )
        for at in sorted({at for each in columns for at in each})
    }


def _print_image(report: Report, image: Image, style: _Style) -> bool:
    cubin, sources = image.cubin(), {}
    functions = [each for each in cubin.code_sections if report.selects(each.name)]
    if functions and style.lines:
        sources = fatbin.source_lines(cubin)
    aligned = functions if style.encodings or style.scheduling else []
    plain = {each: listing.lines(each) for each in aligned}
    width = 2 + max((len(line) for lines in plain.values() for line in lines), default=0)
    report.stop_progress()
    for function in functions:
        name = printable(function.name)
        if style.dot:
            click.echo("\n".join(listing.graph(function, f"{name} {image.arch}")))
            continue
        if style.show == ["sass"]:
            items = plain.get(function) or listing.lines(function)
            if plain:
                items = listing.annotated(
                    items, function.code, width, style.encodings, style.scheduling
                )
            body = dict(zip(range(0, 16 * len(items), 16), items, strict=True))
        else:
            code = {at: [f"/*{at:04x}*/ {text}"] for at, text in disassemble(function)}
            body = _side_by_side(
                [
                    code if each == "sass" else _stage(report, image, function.name, each, style)
                    for each in style.show
                    if each != "ptx"
                ]
            )
        previous = None
        for at, line in sorted(sources.get(function.section.number, {}).items()):
            if at in body and line != previous:
                body[at] = f'\t//## File "{printable(line.path)}", line {line.number}\n{body[at]}'
                previous = line
        head = f"\n\tcode for {image.arch}\n\t.target\t{image.arch}\n\n" * (
            function is functions[0]
        )
        click.echo(
            "\n".join([f"{head}\t\tFunction : {name}", *body.values(), "\t\t..........\n\n"])
        )
    return bool(functions)


def _print_ptx(report: Report, image: Image, style: _Style) -> bool:
    names = list(filter(report.selects, kernel_names(image)))
    report.stop_progress()
    for name in names:
        columns = [
            _stage(report, image, name, each, style) for each in style.show if each != "sass"
        ]
        head = f"\n\tPTX for {image.arch}\n\t\tFunction : {printable(name)}"
        click.echo("\n".join([head, *_side_by_side(columns).values()]))
    return bool(names)


def _explain(report: Report, binary: Binary, arch: Arch) -> None:
    """Say why code was passed over, and where the same kernels can be read as PTX."""
    try:
        decode(0, arch)
    except DecodeError as error:
        ptx = sorted({image.arch for image in binary.images if image.kind == "ptx"})
        hint = f"; it has PTX for {', '.join(map(str, ptx))}, which `--show ptx` prints"
        report.say(f"{binary.name}: not decoded: {error}{hint if ptx else ''}", error=True)


@command("disasm", with_json=False)
@ARCH
@KERNEL
@click.option("--encodings", is_flag=True, help="Show each instruction's 128 bits.")
@click.option("--scheduling", is_flag=True, help="Show stalls, yields and scoreboards.")
@click.option("--lines", is_flag=True, help="Show source lines, if the cubin has them.")
@click.option("--dot", is_flag=True, help="Print a control-flow graph for Graphviz instead.")
@click.option("--show", default="sass", callback=_stages, metavar="STAGES",
              help="Any of sass,ptx,ir,native, side by side.")  # fmt: skip
@click.option("--block", default="128", type=BlockType(), show_default=True,
              help="The block shape that native code is made for.")  # fmt: skip
def disasm(report: Report, **options: Any) -> None:
    """Print SASS in the layout of `cuobjdump -sass`. Unknown words are shown as `.word`.

    \b
      cubin-inspect disasm a.out --kernel '*saxpy*' --lines
      cubin-inspect disasm a.cubin --show sass,ir,native
      cubin-inspect disasm a.cubin --kernel saxpy --dot | dot -Tsvg > saxpy.svg
    """
    style, printed = _Style(**options), False
    plain = style.show == ["sass"]
    if ((style.encodings or style.scheduling) and (style.dot or not plain)) or (
        style.dot and (style.lines or not plain)
    ):
        raise click.UsageError("--dot goes with no other view, and --show only with --lines")
    for binary in report.binaries():
        skipped = set[Arch]()
        for image in report.images(binary):
            if image.kind == "ptx" and "ptx" in style.show and image.readable:
                printed |= bool(binary.attempt(lambda i: _print_ptx(report, i, style), image))
            elif image.kind != "cubin" or ("ptx" in style.show and "sass" not in style.show):
                continue
            elif can_decode(image.arch):
                printed |= bool(binary.attempt(lambda i: _print_image(report, i, style), image))
            else:
                skipped.add(image.arch)
        for arch in sorted(skipped):
            _explain(report, binary, arch)
    report.negative |= not printed
    if not printed and not report.problems:
        report.say("no kernel that can be decoded matches", error=True)
