"""What can be learnt about PTX text without parsing its code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .arch import Arch
from .elf.cubin import Parameter
from .errors import Bytes

_COMMENT = rb"//[^\r\n]*+|/\*.*?(?:\*/|\Z)"
_GAP = rb"(?>\s|" + _COMMENT + rb")*+"
_HEADER = re.compile(
    _GAP.join(
        [
            rb"(?:\xef\xbb\xbf)?",
            rb"\.version",
            rb"(\d+\.\d+)",
            rb"\.target",
            rb"(?:sm|compute)_([1-9]\d\d?)([af]?)",
        ]
    ),
    re.DOTALL,
)
_NOT_CODE = re.compile(rb'"[^"\r\n]*+"?|' + _COMMENT, re.DOTALL)
_ENTRY = re.compile(
    rb"\.entry\s++([\w$%]++)\s*+(?:\(([^(){;]*+)\))?(?>(?!\.entry\b)[^{;])*+([{;])?"
)
_UP_TO_BODY = re.compile(rb'(?>[^{;/"]++|"[^"\r\n]*+"?|//[^\r\n]*+|/)*+[{;]')
_TYPE = re.compile(rb"\.[bsuf](8|16|32|64|128)\b")
_ALIGNMENT = re.compile(rb"\.align\s++(\d{1,9})")
# The directives that may open a statement outside a function. The first three end with their line.
_STATEMENT = re.compile(
    _GAP
    + rb"\.(?:(address_size|file|target)\b[\t -~]*+|(?:visible|extern|weak|common|entry|func|global"
    + rb"|const|shared|local|tex|section|pragma|alias)\b)",
    re.DOTALL,
)
_PUNCTUATION = re.compile(rb'[{};\0]|"[^"\r\n\0]*+"|//[^\r\n\0]*+|/\*[^\0]*?(?:\*/|(?=\0)|\Z)')
_REST_OF_LINE = re.compile(rb"[\t -~]*+")
_END_OF_BRACES = re.compile(rb"(?:\s*+;)?(?:\r?\n)?")
_LENGTH = re.compile(rb"\[\s*+(\d{1,9})")


class Header(NamedTuple):
    version: str
    arch: Arch


def parse_header(text: Bytes) -> Header | None:
    match = _HEADER.match(text)
    return Header(match[1].decode(), Arch(int(match[2]), match[3].decode())) if match else None


def _end_of_statement(text: Bytes, at: int) -> int | None:
    depth = 0
    for found in _PUNCTUATION.finditer(text, at):
        mark = found[0]
        depth += (mark == b"{") - (mark == b"}")
        if mark == b"\0" or depth < 0:
            return None
        if not depth and mark in (b"}", b";"):
            return (_END_OF_BRACES.match(text, found.end()) or found).end()
    return None


def extent(text: Bytes) -> int:
    """Where the module ends that the bytes start with. Rust's strings have no NUL to say so."""
    header = _HEADER.match(text)
    end = (_REST_OF_LINE.match(text, header.end()) or header).end() if header else 0
    while end and (opening := _STATEMENT.match(text, end)):
        following = opening.end() if opening[1] else _end_of_statement(text, opening.end())
        if following is None:
            break
        end = following
    return end


def _parameters(declarations: bytes) -> list[Parameter]:
    parameters: list[Parameter] = []
    end = 0
    for text in filter(bytes.strip, declarations.split(b",")):
        # After `.ptr`, an alignment is that of what the parameter points to.
        type, alignment = _TYPE.search(text), _ALIGNMENT.search(text.partition(b".ptr")[0])
        unit, length = int(type[1]) // 8 if type else 8, _LENGTH.search(text)
        end += -end % max(int(alignment[1]) if alignment else unit, 1)
        parameters.append(Parameter(end, unit * (int(length[1]) if length else 1)))
        end += parameters[-1].size
    return parameters


def _heads(text: bytes) -> Iterator[bytes]:
    """From the start of each line with `.entry` to that kernel's body. It is a small part."""
    at = 0
    while (found := text.find(b".entry", at)) >= 0:
        start, rest = max(text.rfind(b"\n", at, found), at), _UP_TO_BODY.match(text, found)
        at = rest.end() if rest else len(text)
        yield text[start:at]


def entries(text: bytes) -> dict[str, list[Parameter]]:
    """The kernels that the text defines, with their parameters."""
    text = text if b"/*" in text else b"".join(_heads(text))
    matches = _ENTRY.finditer(_NOT_CODE.sub(b" ", text))
    return {m[1].decode(): _parameters(m[2] or b"") for m in matches if m[3] == b"{"}
