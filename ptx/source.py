"""PTX text, and places in it."""

import re

MAX_SIZE = 1 << 30
_NOT_CODE = re.compile(r'//[^\n]*+|/\*.*?(?:\*/|(\Z))|"(?>[^"\\\n]|\\.)*+"', re.DOTALL)


class PtxError(ValueError):
    """Text that is not valid PTX. Lines and columns count from 1."""

    def __init__(self, line: int, column: int, cause: str) -> None:
        super().__init__(line, column, cause)
        self.line, self.column, self.cause = line, column, cause

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.cause}"


def decode(data: bytes) -> str:
    text = data.rstrip(b"\0").decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class Source:
    """`text` has no comments and nothing inside its strings. All else keeps its line and column."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_SIZE:
            raise PtxError(1, 1, f"the text has more than the limit of {MAX_SIZE} bytes")
        self.text = decode(data)
        self.text = _NOT_CODE.sub(self._blanked, self.text)

    def _blanked(self, match: re.Match[str]) -> str:
        if match[1] is not None:
            raise self.error(match.start(), "this comment is never closed")
        if match[0][0] == '"':
            return '"' + " " * (len(match[0]) - 2) + '"'
        return "" if match[0][1] == "/" else re.sub(r"[^\n]", " ", match[0])

    def line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def error(self, at: int, cause: str) -> PtxError:
        return PtxError(self.line(at), at - self.text.rfind("\n", 0, at), cause)

    def statement(self, at: int) -> str:
        """The statement that starts there, on one line."""
        return " ".join(self.text[at : self.text.find(";", at)].split())
