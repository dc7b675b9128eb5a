"""What the commands share."""

import os
import sys
from typing import Any

import click

from ..fatbin import Arch

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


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


def printable(text: str) -> str:
    """Text from a binary or a path, with nothing in it that a terminal would act on."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
