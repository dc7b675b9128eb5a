"""What `cuLinkAddData` and `cuLinkComplete` do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ... import ptx
from ...fatbin import Arch, Container, Cubin, FormatError, Image, choose, scan
from ...fatbin.archives import members
from ...fatbin.elf import link as cubins
from ...ir.idioms.launches import runtime_function
from ...ir.idioms.places import host_function_address
from .mixed import PTX_SECTION

_PRIVATE = "__cuda_syscall"


class _Unit(NamedTuple):
    """One compiled file, in the forms that the device can take. A library's are `optional`."""

    cubin: Cubin | None
    text: ptx.PtxModule | None
    optional: bool

    def exports(self) -> set[str]:
        return cubins.exports(self.cubin) if self.cubin else ptx.combine.exports(self.text)  # type: ignore[arg-type]

    def imports(self) -> set[str]:
        return cubins.imports(self.cubin) if self.cubin else ptx.combine.imports(self.text)  # type: ignore[arg-type]


def _unit(container: Container, device: Arch, optional: bool) -> _Unit:
    for offset, cause in container.problems:
        raise FormatError(f"at {offset:#x}: {cause}")
    readable = [each for each in container.images if each.readable]
    cubin = choose((each for each in readable if each.kind == "cubin"), device)
    texts = [each for each in readable if each.kind == "ptx"]
    text = choose(texts, device) or next(iter(texts), None)
    return _Unit(cubin and cubin.cubin(), text and ptx.PtxModule(text.data()), optional)


def _units(data: bytes, device: Arch) -> Iterator[_Unit]:
    """Raises `FormatError` or `PtxError` for an input that cannot be linked."""
    if is_text(data):
        ptx.check.check(module := ptx.PtxModule(data))
        yield _Unit(None, module, False)
        return
    is_library, containers = members(data) is not None, scan(data, strings=False)
    if not containers:
        raise FormatError("it is not PTX, a cubin, a fatbin, or an object or library with one")
    for container in containers:
        unit = _unit(container, device, is_library)
        if unit.cubin or unit.text:
            yield unit
        elif not is_library:
            held = ", ".join(dict.fromkeys(f"{each.arch} {each.kind}" for each in container.images))
            raise FormatError(f"it has nothing that can be linked for {device}, only {held}")


def is_text(data: bytes) -> bool:
    """Whether something is meant to be PTX, though it may not be valid."""
    return b"\0" not in data.rstrip(b"\0") and any(w in data for w in (b".version", b".entry"))


def check_input(data: bytes, device: Arch) -> None:
    list(_units(data, device))


def _is_supplied(name: str) -> bool:
    """By the driver. A kernel that reaches one of its private calls is refused later."""
    return bool(host_function_address(name) or runtime_function(name)) or name.startswith(_PRIVATE)


def _needed(units: list[_Unit]) -> list[_Unit]:
    """With those members of libraries that define what the others lack."""
    chosen, spare = [u for u in units if not u.optional], [u for u in units if u.optional]
    while True:
        defined = set[str]().union(*(each.exports() for each in chosen))
        missing = set[str]().union(*(each.imports() for each in chosen)) - defined
        missing = {name for name in missing if not _is_supplied(name)}
        found = (
            next((each for each in spare if missing & each.exports()), None) if missing else None
        )
        if found is None and missing:
            raise FormatError(f"nothing defines {', '.join(sorted(missing))}")
        if found is None:
            return chosen
        chosen.append(found)
        spare = [each for each in spare if each is not found]


def _text(modules: Sequence[ptx.PtxModule]) -> bytes:
    try:
        return ptx.combine.combine(modules).encode() + b"\0"
    except ptx.combine.LinkError as error:
        raise FormatError(str(error)) from None


def link(inputs: Sequence[bytes], device: Arch, source: str = "auto") -> bytes:
    """A cubin if every input has one, else PTX if every one has that, else a cubin with both."""
    units = _needed([unit for data in inputs for unit in _units(data, device)])
    if not units:
        raise FormatError("there is nothing to link")
    machine_code = [each.cubin for each in units if each.cubin]
    all_text = [each.text for each in units if each.text]
    if len(all_text) == len(units) and (source == "ptx" or len(machine_code) < len(units)):
        return _text(all_text)
    if len(units) == 1 and not machine_code[0].relocatable:
        return bytes(machine_code[0].elf.data)
    rest = [each.text for each in units if each.text and not each.cubin]
    return cubins.link(machine_code, {PTX_SECTION: _text(rest)} if rest else None)


@dataclass(frozen=True, eq=False)
class _LinkedText(Image):
    """The parts are linked only if a kernel comes to need them."""

    parts: tuple[Image, ...] = ()

    def data(self) -> bytes:
        return _text([ptx.PtxModule(each.data()) for each in self.parts]).rstrip(b"\0")


def images_of(module: Sequence[Sequence[Image]], device: Arch) -> list[Image]:
    """The images of a module, from its own and from those of the parts that it was linked from.

    Where nvcc has left the linking to the driver, its own are those of one of the parts.
    """
    own, *parts = module
    texts = ([each for each in part if each.kind == "ptx" and each.readable] for part in module)
    found = filter(None, (choose(each, device) for each in texts if parts))
    chosen = tuple({bytes(each.stored): each for each in found}.values())
    if not chosen:
        return list(own)
    arch, offset = max(each.arch for each in chosen), max(each.offset for each in chosen)
    linked = _LinkedText("ptx", arch, offset, 0, b"", parts=chosen)
    return [*(each for each in own if each.kind != "ptx"), linked]
