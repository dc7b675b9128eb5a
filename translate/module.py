"""Choosing a module's code, and describing the module to the native core."""

from ..fatbin import Arch, Container, Cubin, FormatError, Image, Kernel, choose
from ..fatbin.cubin import holds_data
from ..fatbin.elf import Section
from ..ir import Unsupported
from ..sass.abi import ABIS, function_address, shared_end, shared_start
from .record import Field

_R_CUDA_64, _R_CUDA_G64 = 2, 4
_POINTER_SIZE = 8
_USER_BANK = 3


def choose_image(container: Container, device: Arch) -> Image | None:
    """The machine code that a real device would take.

    If the device would take PTX, or code that we cannot read, the nearest that we can stands in.
    """
    image = choose(container.images, device)
    readable = [each for each in container.images if each.kind == "cubin" and each.arch.sm in ABIS]
    if image and readable and image not in readable:
        return min(readable, key=lambda each: (each.arch > device, abs(each.arch.sm - device.sm)))
    return image


def choose_cubin(container: Container, device: Arch, source: str = "auto") -> Cubin:
    if source == "ptx":
        raise Unsupported("PTX was asked for, and running PTX is not supported")
    image = choose_image(container, device)
    if image and image.kind == "cubin":
        return image.cubin()
    held = ", ".join(dict.fromkeys(f"{each.arch} {each.kind}" for each in container.images))
    raise Unsupported(
        f"the module has no machine code for {device} (it has {held})"
        + (", and running PTX is not supported" if image else "")
        + "; build it with -gencode arch=compute_80,code=sm_80"
    )


def _inside(section: Section, offset: int, size: int, what: str) -> tuple[str, int]:
    if offset + size > section.size:
        raise FormatError(f"{what} lies outside section {section.name}")
    return section.name, offset


def _relocations(cubin: Cubin, sections: list[Section]) -> tuple[list[Field], list[Field]]:
    """The pointers to data, and to imports, which the core knows by name or not at all."""
    elf, to_data, by_name = cubin.elf, list[Field](), list[Field]()
    for section in sections:
        content = elf.content(section)
        for offset, kind, symbol, addend in elf.relocations(section):
            place = _inside(section, offset, _POINTER_SIZE, "a relocation")
            target = elf.section(symbol.section)
            if symbol.section in cubin.functions:
                continue
            if not holds_data(target):
                by_name.append((place, symbol.name))
                continue
            # In a constant bank, only G64 asks for an address rather than an offset.
            if kind != _R_CUDA_G64 and (kind != _R_CUDA_64 or "constant" in target.name):
                raise Unsupported(f"the module's data has relocation {kind}, against {symbol.name}")
            if addend is None:
                addend = int.from_bytes(content[offset : offset + _POINTER_SIZE], "little")
            to_data.append((place, target.name, symbol.value + addend))
    return to_data, by_name


def _content(cubin: Cubin, section: Section) -> bytes:
    """The section's first value, with its pointers to functions filled in."""
    content = bytearray(cubin.elf.content(section))
    for offset, _, symbol, addend in cubin.elf.relocations(section):
        if symbol.section in cubin.functions and offset + _POINTER_SIZE <= len(content):
            address = function_address(cubin, symbol) + (addend or 0) & (1 << 64) - 1
            content[offset : offset + _POINTER_SIZE] = address.to_bytes(_POINTER_SIZE, "little")
    return bytes(content)


def _describe_kernel(kernel: Kernel) -> Field:
    constants = kernel.bank(_USER_BANK)
    return (
        kernel.name,
        list(kernel.parameters),
        kernel.parameter_size,
        shared_end(kernel) - shared_start(kernel),
        kernel.stack_size,
        constants.size if constants else 0,
        kernel.registers,
        kernel.max_threads or 0,
        kernel.cubin.arch.sm,
        kernel.required_block or (0, 0, 0),
        kernel.required_cluster or (0, 0, 0),
    )


def describe(cubin: Cubin) -> Field:
    """What `Module::read_description` reads."""
    sections = [section for section in cubin.elf.sections if holds_data(section)]
    if len({section.name for section in sections}) < len(sections):
        raise FormatError("two data sections have one name")
    return (
        [(section.name, section.size, _content(cubin, section)) for section in sections],
        *_relocations(cubin, sections),
        [
            (v.name, _inside(v.section, v.offset, v.size, v.name), v.size, int(v.managed))
            for v in cubin.variables
        ],
        [_describe_kernel(kernel) for kernel in cubin.kernels.values()],
    )
