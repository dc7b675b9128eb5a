"""What the commands share."""

import math
import os
import re
import sys
from typing import Any

import click

from ..fatbin import Arch

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_MAX_THREADS, _MAX_DEPTH = 1024, 64


class InputError(click.ClickException):
    exit_code = 2


class Command(click.Command):
    """One whose failure to write, as to a full disk, is an error message and status 2."""

    def main(self, *args: Any, **options: Any) -> Any:
        try:
            try:
                return super().main(*args, **options)
            finally:
                if sys.stdout:
                    sys.stdout.flush()
        except OSError as error:
            # Python would try to write what is left once more, as it ends.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            place = error.filename or "the output"
            InputError(printable(f"cannot write {place}: {error.strerror or error}")).show()
            sys.exit(InputError.exit_code)


class ArchType(click.ParamType):
    name = "arch"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Arch:
        try:
            return Arch.parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class BlockType(click.ParamType):
    name = "x[,y[,z]]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        valid = re.fullmatch(r"[0-9]{1,4}([,x][0-9]{1,4}){0,2}", value)
        block = (*map(int, re.split("[,x]", value)), 1, 1)[:3] if valid else (0, 0, 0)
        if not 0 < math.prod(block) <= _MAX_THREADS or block[2] > _MAX_DEPTH:
            self.fail(f"{value!r} is not the shape of a block, such as 256 or 16,16", param, ctx)
        return block


def printable(text: str) -> str:
    """Text from a binary or a path, with nothing in it that a terminal would act on."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
