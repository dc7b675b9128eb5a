"""What the commands share."""

from typing import Any

import click

from ..fatbin import Arch

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class InputError(click.ClickException):
    exit_code = 2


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
