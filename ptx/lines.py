"""Which line of source each line of PTX came from, by its `.loc` and `.file` directives."""

import re

from .source import Source, decode

_PLACE = r"\s+(\d+)\s+(\d{1,9})\s+(\d+)"
_LOCATION = re.compile(
    rf"\.loc{_PLACE}(?:\s*,\s*function_name\s[^,]*+,\s*inlined_at{_PLACE})?|\.(?:entry|func)\b"
)
_FILE = re.compile(r'^[ \t]*\.file\s+(\d+)((?:\s*"[^"\n]*")+)', re.MULTILINE)


def source_lines(data: bytes, source: Source) -> dict[int, list[tuple[str, int]]]:
    """By the line from which it holds: a path and a line, then those of its inlined calls."""
    named = _FILE.findall(decode(data))
    paths = {number: "/".join(re.findall('"([^"]*)"', parts)) for number, parts in named}
    found: dict[int, list[tuple[str, int]]] = {}
    chains: dict[tuple[str, ...], list[tuple[str, int]]] = {}
    line, at = 1, 0

    def own(file: str | None, number: str, _: str) -> list[tuple[str, int]]:
        return [(paths[file], int(number))] if file in paths and int(number) else []

    for match in _LOCATION.finditer(source.text):
        line, at = line + source.text.count("\n", at, match.start()), match.start()
        place, call = match.groups()[:3], match.groups()[3:]
        callers = (chains.get(call) or own(*call)) if call[0] else []
        found[line] = chains[place] = own(*place) + callers
    return found
