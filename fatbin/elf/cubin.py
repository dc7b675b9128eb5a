"""A cubin's kernels, variables and constant banks."""

import math
from functools import cached_property
from typing import NamedTuple

from ..arch import Arch
from ..errors import Bytes, FormatError
from ..layouts import (
    ANNOTATION,
    DIMENSIONS,
    FUNCTION_FIGURE,
    INDIRECT_BRANCH,
    PARAMETER,
    PARAMETER_BANK,
    SPILL_ANNOTATION,
    WORD,
    FileType,
    SectionType,
    SymbolType,
)
from ..names import demangle
from .attributes import Attribute, Code, parse_attributes
from .reader import Elf, Section, Symbol, is_cubin

_FIGURE = FUNCTION_FIGURE.view("symbol figure")
_PARAMETER = PARAMETER.view("ordinal offset size_and_flags")
_SHAPE = DIMENSIONS.view("x y z")
_BRANCH = INDIRECT_BRANCH.view("address count")
_ANNOTATION = ANNOTATION.view("kind")
_PARAMETER_CODES = frozenset((Code.KPARAM_INFO, Code.KPARAM_INFO_V2))
_VARIABLE_TYPES = (SymbolType.OBJECT, SymbolType.CUDA_OBJECT)
_REFERENCE_TYPES = (SymbolType.CUDA_TEXTURE, SymbolType.CUDA_SURFACE)
_STO_ENTRY = 0x10
_STO_MANAGED = 0x04
_BANKS = 18
_FIRST_WITH_SUFFIX = 90
_ABI_8 = 0x41
_COMPAT_ARCH_SPECIFIC = 9
_UNBOUNDED_STACK = 0xFFFFFFFF


class Parameter(NamedTuple):
    """A kernel parameter's place in the parameter block."""

    offset: int
    size: int


class Variable(NamedTuple):
    """A `__device__`, `__constant__` or `__managed__` variable."""

    name: str
    section: Section
    offset: int
    size: int
    managed: bool


def holds_data(section: Section) -> bool:
    """Whether the section is device memory that the driver sets up when it loads the module."""
    name = section.name
    return name.startswith((".nv.global", ".nv.constant")) and not name.startswith(".nv.constant0")


class Cubin:
    """Machine code for one GPU architecture."""

    def __init__(self, data: Bytes) -> None:
        if not is_cubin(data):
            raise FormatError("not a cubin: expected an ELF file for machine 190 (CUDA)")
        self.elf = Elf(data)

    @cached_property
    def arch(self) -> Arch:
        if arch := self.arch_in_header:
            return arch
        marked = any(
            record.code == _COMPAT_ARCH_SPECIFIC and record.value & 0xFF == 1
            for record in self.compatibility
        )
        return Arch(self.elf.flags >> 8 & 0xFF, "a" if marked else "")

    @property
    def arch_in_header(self) -> Arch | None:
        """The architecture, where the ELF header alone settles it."""
        flags = self.elf.flags
        if self.elf.os_abi != _ABI_8:
            return Arch(flags & 0xFF, "a" if flags & 0x800 else "")
        sm = flags >> 8 & 0xFF
        return Arch(sm) if sm < _FIRST_WITH_SUFFIX else Arch(sm, "a") if flags & 0x8 else None

    @property
    def compatibility(self) -> list[Attribute]:
        """The records of `.nv.compat`."""
        return parse_attributes(self.elf.content_of_type(SectionType.CUDA_COMPAT))

    @property
    def relocatable(self) -> bool:
        """Whether the cubin still has to go through the device linker."""
        return self.elf.type == FileType.REL

    def attributes(self, section_name: str) -> list[Attribute]:
        section = self.elf.find(section_name)
        return parse_attributes(self.elf.content(section)) if section else []

    @cached_property
    def _figures(self) -> dict[tuple[int, int], int]:
        wanted = (Code.REGCOUNT, Code.FRAME_SIZE, Code.MIN_STACK_SIZE)
        records = (each for each in self.attributes(".nv.info") if each.code in wanted)
        rows = ((each.code, *_FIGURE.read(each.data)) for each in records)
        return {(code, symbol): figure for code, symbol, figure in rows}

    def figure(self, code: Code, function: Symbol) -> int:
        """A per-function number from the module-wide attributes; 0 if there is none."""
        return self._figures.get((code, function.number), 0)

    @cached_property
    def functions(self) -> dict[int, list[Symbol]]:
        """The defined functions, by the number of their section."""
        found: dict[int, list[Symbol]] = {}
        for symbol in self.elf.symbols:
            if symbol.type == SymbolType.FUNC and symbol.section:
                found.setdefault(symbol.section, []).append(symbol)
        return found

    @cached_property
    def kernels(self) -> dict[str, "Kernel"]:
        """The kernels by mangled name, in the order of their sections."""
        return {
            symbol.name: Kernel(self, symbol)
            for _, symbols in sorted(self.functions.items())
            for symbol in symbols
            if symbol.other & _STO_ENTRY
        }

    @property
    def kernel_names(self) -> list[str]:
        """The keys of `kernels`, several times as quickly."""
        return [*dict.fromkeys(self.elf.function_names(_STO_ENTRY))]

    @property
    def code_sections(self) -> list["Kernel"]:
        """The kernels, and the device functions that have a section of their own."""
        return [
            Kernel(self, min(symbols, key=lambda each: (not each.other & _STO_ENTRY, each.value)))
            for _, symbols in sorted(self.functions.items())
        ]

    @cached_property
    def variables(self) -> list[Variable]:
        data = {section.number: section for section in self.elf.sections if holds_data(section)}
        return [
            Variable(s.name, data[s.section], s.value, s.size, bool(s.other & _STO_MANAGED))
            for s in self.elf.symbols
            if s.type in _VARIABLE_TYPES and s.section in data
        ]

    @cached_property
    def references(self) -> list[Symbol]:
        """The texture and surface references, in the order of their names."""
        found = (each for each in self.elf.symbols if each.type in _REFERENCE_TYPES)
        return sorted(found, key=lambda each: each.name)


class Kernel:
    """A kernel's code and what a launch of it needs."""

    def __init__(self, cubin: Cubin, symbol: Symbol) -> None:
        self.cubin = cubin
        self.symbol = symbol
        self.name = symbol.name
        self.section = cubin.elf.section(symbol.section)

    def __repr__(self) -> str:
        return f"<Kernel {self.name} for {self.cubin.arch}>"

    @property
    def demangled(self) -> str:
        return demangle(self.name)

    @property
    def code(self) -> bytes:
        """The kernel's section, which includes its local subroutines."""
        return self.cubin.elf.content(self.section)

    @cached_property
    def attributes(self) -> list[Attribute]:
        return self.cubin.attributes(f".nv.info.{self.name}")

    @cached_property
    def _first_of_code(self) -> dict[int, Attribute]:
        return {record.code: record for record in reversed(self.attributes)}

    def _attribute(self, code: Code) -> Attribute | None:
        return self._first_of_code.get(code)

    @cached_property
    def parameters(self) -> list[Parameter]:
        by_ordinal: dict[int, Parameter] = {}
        for record in self.attributes:
            if record.code in _PARAMETER_CODES:
                ordinal, offset, sized = _PARAMETER.read(record.data)
                size = sized >> 18 if record.code == Code.KPARAM_INFO else sized & 0xFFFF
                by_ordinal[ordinal] = Parameter(offset, size)
        if sorted(by_ordinal) != list(range(len(by_ordinal))):
            raise FormatError(f"the parameter list of {self.name} has gaps")
        return [parameter for _, parameter in sorted(by_ordinal.items())]

    @property
    def parameter_base(self) -> int | None:
        """Where the parameters start in constant bank 0; None without parameters."""
        record = self._attribute(Code.PARAM_CBANK)
        return PARAMETER_BANK.read(record.data).offset if record else None

    @property
    def parameter_size(self) -> int:
        return max((offset + size for offset, size in self.parameters), default=0)

    @property
    def registers(self) -> int:
        return self.cubin.figure(Code.REGCOUNT, self.symbol) or self.section.info >> 24

    @property
    def shared_size(self) -> int:
        return self._size_of("shared")

    @property
    def local_size(self) -> int:
        """Local memory at fixed addresses, which only old compilers use. See `stack_size`."""
        return self._size_of("local")

    @property
    def constant_sizes(self) -> dict[int, int]:
        """The bytes in each constant bank that the kernel has to itself."""
        return {n: size for n in range(_BANKS) if (size := self._size_of(f"constant{n}"))}

    def _size_of(self, space: str) -> int:
        section = self.cubin.elf.find(f".nv.{space}.{self.name}")
        return section.size if section else 0

    @property
    def instruction_count(self) -> int:
        """With padding. Before sm_70, a word of scheduling bits leads each group of 8-byte ones."""
        size, sm = self.section.size, self.cubin.arch.sm
        return size // 16 if sm >= 70 else size // 8 - size // (32 if sm >= 50 else 64)

    @property
    def stack_size(self) -> int:
        """Bytes of local memory that a thread needs, not counting recursion."""
        return max(self.recorded_stack_size or 0, self.cubin.figure(Code.FRAME_SIZE, self.symbol))

    @property
    def recorded_stack_size(self) -> int | None:
        """The compiler's or linker's figure: 0 before linking, and None if it found no bound."""
        size = self.cubin.figure(Code.MIN_STACK_SIZE, self.symbol)
        return None if size == _UNBOUNDED_STACK else size

    @property
    def spills(self) -> int:
        """The instructions that spill or refill a register, where the compiler has marked them."""
        records = (each.data for each in self.attributes if each.code == Code.ANNOTATIONS)
        places = ((data, at) for data in records for at in range(0, len(data), _ANNOTATION.size))
        return sum(_ANNOTATION.read(*each) == (SPILL_ANNOTATION,) for each in places)

    @property
    def uses_tensor_memory(self) -> bool:
        codes = Code.TCGEN05_1CTA_USED, Code.TCGEN05_2CTA_USED
        return any(map(self._attribute, codes))

    @property
    def entry_fragments(self) -> tuple[int, ...]:
        """The numbers of the pieces of code that a driver is to run before the kernel's own."""
        record = self._attribute(Code.AT_ENTRY_FRAGMENTS)
        return record.words() if record else ()

    @property
    def required_block(self) -> tuple[int, ...] | None:
        """The only block shape that the kernel may be launched with, if it names one."""
        record = self._attribute(Code.REQNTID)
        return _SHAPE.read(record.data) if record else None

    @property
    def required_cluster(self) -> tuple[int, ...] | None:
        """The only shape that the kernel's clusters may have, if it names one."""
        record = self._attribute(Code.CTA_PER_CLUSTER)
        return _SHAPE.read(record.data) if record else None

    @property
    def needs_cluster(self) -> bool:
        """Whether it can be launched only in clusters."""
        return self._attribute(Code.EXPLICIT_CLUSTER) is not None

    @property
    def max_cluster_size(self) -> int | None:
        """The launch bound on blocks in a cluster, if the kernel has one."""
        record = self._attribute(Code.MAX_CLUSTER_RANK)
        return WORD.read(record.data).value if record else None

    @property
    def blocks_are_clusters(self) -> bool:
        """Whether a launch's grid counts clusters, and not blocks."""
        return self._attribute(Code.BLOCKS_ARE_CLUSTERS) is not None

    @property
    def max_threads(self) -> int | None:
        """The launch bound on threads in a block, if the kernel has one."""
        record = self._attribute(Code.MAX_THREADS) or self._attribute(Code.REQNTID)
        return math.prod(_SHAPE.read(record.data)) if record else None

    @cached_property
    def branch_targets(self) -> dict[int, tuple[int, ...]]:
        """For each indirect branch, by its address, the addresses that it may go to."""
        targets: dict[int, tuple[int, ...]] = {}
        for record in self.attributes:
            if record.code == Code.INDIRECT_BRANCH_TARGETS:
                words, at = record.words(), 0
                while at + _BRANCH.size <= len(record.data):
                    address, count = _BRANCH.read(record.data, at)
                    first = (at + _BRANCH.size) // WORD.size
                    targets[address] = words[first : first + count]
                    at += _BRANCH.size + count * WORD.size
        return targets

    @property
    def imports(self) -> list[str]:
        """The functions outside the cubin that the kernel calls, such as `vprintf`."""
        record, symbols = self._attribute(Code.EXTERNS), self.cubin.elf.symbols
        return [symbols[i].name for i in (record.words() if record else ()) if i < len(symbols)]

    def bank(self, number: int) -> Section | None:
        """The section behind a constant bank: the kernel's own, or else the module's."""
        find = self.cubin.elf.find
        return find(f".nv.constant{number}.{self.name}") or find(f".nv.constant{number}")
