"""What an image says about its kernels and about how it was built, for cubins and PTX alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .. import ptx
from ..arch import Arch
from ..container import Image
from ..elf.attributes import Attribute
from ..elf.cubin import Cubin, Kernel, Parameter
from ..elf.reader import strings
from ..errors import FormatError, span
from ..layouts import ELF_NOTE, TOOL_NOTE, VERSION_NOTE
from ..names import demangle

_ABI_7 = 7


@dataclass(frozen=True)
class KernelDetails:
    """Sizes are in bytes. PTX has not been given resources yet, so there they are None.

    So is the stack of a kernel for which the linker found no bound.
    """

    name: str
    parameters: list[Parameter]
    registers: int | None = None
    shared_size: int | None = None
    stack_size: int | None = None
    local_size: int | None = None
    constant_sizes: dict[int, int] | None = None
    instructions: int | None = None

    @property
    def demangled(self) -> str:
        return demangle(self.name)


@dataclass(frozen=True)
class Tool:
    name: str
    version: str
    branch: str
    arguments: str


@dataclass(frozen=True)
class BuildDetails:
    """Whatever the image does not record is None or empty."""

    virtual_arch: Arch | None = None
    toolkit: str | None = None
    tools: list[Tool] = field(default_factory=list)
    elf_abi: int | None = None
    relocatable: bool | None = None
    compatibility: list[Attribute] = field(default_factory=list)
    ptx_version: str | None = None


def _details(k: Kernel) -> KernelDetails:
    sizes = k.shared_size, k.recorded_stack_size, k.local_size, k.constant_sizes
    return KernelDetails(k.name, k.parameters, k.registers, *sizes, k.instruction_count)


def kernels_of(image: Image) -> list[KernelDetails]:
    """The image's kernels; none for an image that is not `readable`."""
    if not image.readable:
        return []
    if image.kind == "ptx":
        return [KernelDetails(*entry) for entry in ptx.entries(image.data()).items()]
    return [_details(kernel) for kernel in image.cubin().kernels.values()]


def kernel_names(image: Image) -> list[str]:
    if not image.readable:
        return []
    return list(ptx.entries(image.data())) if image.kind == "ptx" else image.cubin().kernel_names


def _notes(cubin: Cubin, name: str) -> Iterator[bytes]:
    section = cubin.elf.find(name)
    data, at = cubin.elf.content(section) if section else b"", 0
    while at < len(data):
        header = ELF_NOTE.read(data, at)
        owner, size = header.n_namesz, header.n_descsz
        at += ELF_NOTE.size + owner + -owner % 4
        yield bytes(span(data, at, size, "a note"))
        at += size + -size % 4


def _tool(note: bytes) -> Tool:
    header = TOOL_NOTE.read(note)
    offsets = [header.name, header.version, header.branch, header.arguments]
    return Tool(*(text.strip() for text in strings(note[TOOL_NOTE.size :], offsets)))


def cubin_build(cubin: Cubin) -> BuildDetails:
    elf = cubin.elf
    virtual, toolkit = (elf.flags >> 16 & 0xFF, elf.version) if elf.abi <= _ABI_7 else (0, 0)
    for note in _notes(cubin, ".note.nv.cuver"):
        virtual = VERSION_NOTE.read(note).virtual_sm
    for note in _notes(cubin, ".note.nv.cuinfo"):
        versions = VERSION_NOTE.read(note)
        virtual, toolkit = versions.virtual_sm, versions.toolkit
    return BuildDetails(
        virtual_arch=Arch(virtual) if virtual else None,
        toolkit=f"{toolkit // 10}.{toolkit % 10}" if toolkit >= 10 else None,
        tools=[_tool(note) for note in _notes(cubin, ".note.nv.tkinfo")],
        elf_abi=elf.abi,
        relocatable=cubin.relocatable,
        compatibility=cubin.compatibility,
    )


def build_of(image: Image) -> BuildDetails:
    if not image.readable:
        return BuildDetails()
    if image.kind == "cubin":
        return cubin_build(image.cubin())
    header = ptx.parse_header(image.data())
    if header is None:
        raise FormatError("it does not start with .version and .target")
    return BuildDetails(virtual_arch=header.arch, ptx_version=header.version)
