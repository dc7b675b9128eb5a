"""One image of a module, machine code or PTX, behind one interface."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from ... import ptx
from ...fatbin import Arch, Cubin, FormatError, Image, Parameter
from ...fatbin.elf.cubin import holds_data
from ...fatbin.elf.link import link
from ...fatbin.elf.reader import Section
from ...fatbin.layouts import SymbolBinding, SymbolType
from ...fatbin.reports.details import cubin_build
from ...ir import Program, Unsupported
from ...ir.idioms.launches import kernel_handle
from ...ir.idioms.places import RESERVED_SHARED, host_function_address
from ...sass import abi
from ...sass.lift import lift as lift_sass
from ...sass.lift import lift_alone, outline, outline_function, uses_function_pointers
from ...sass.lift.code import refusal_at
from ...sass.lift.link import Linked
from ...sass.lift.templates import templates_of
from ..contract import Dim3, KernelInfo, ParameterInfo, Place, ReferenceInfo
from .relocations import POINTER_SIZE, pointers_in

_USER_BANK = 3
# PTX has not been given registers. With this many, a block of any size fits.
_PTX_REGISTERS = 32


class Data(NamedTuple):
    """A section's first value. It has `pointers` to data, and `imports` that the core may know."""

    size: int
    content: bytes
    pointers: list[tuple[int, Place, int]]
    imports: list[tuple[int, str]]


class Variable(NamedTuple):
    place: Place
    size: int
    managed: bool


def _shape(extents: Sequence[int] | None) -> Dim3:
    x, y, z = (0, 0, 0) if extents is None else (*extents, 1, 1)[:3]
    return x, y, z


def _write_pointer(content: bytearray, offset: int, address: int) -> None:
    content[offset : offset + POINTER_SIZE] = (address % 2**64).to_bytes(POINTER_SIZE, "little")


def _undefined(name: str) -> Unsupported:
    return Unsupported(f"the module's data points to {name}, which the module does not define")


class Build(ABC):
    """`source` is "sass" or "ptx". Nothing is unpacked before it is needed."""

    source: str

    def __init__(self, image: Image, device: Arch) -> None:
        self.image, self.device = image, device

    def __str__(self) -> str:
        return f"{self.image.arch} {self.source.upper()}"

    @property
    def trailing_shared_size(self) -> int:
        """The system's part of a block's shared memory, where that comes after the kernel's."""
        sm = self.device.sm if self.source == "ptx" else self.image.arch.sm
        return RESERVED_SHARED * (80 <= sm < 90)

    @cached_property
    @abstractmethod
    def names(self) -> dict[str, None]:
        """Those of the kernels."""

    @cached_property
    @abstractmethod
    def sections(self) -> Iterable[str]: ...

    @cached_property
    @abstractmethod
    def variables(self) -> dict[str, Variable]: ...

    @cached_property
    @abstractmethod
    def references(self) -> list[ReferenceInfo]:
        """Those of textures and surfaces, in the order of their names."""

    @abstractmethod
    def data(self, section: str) -> Data: ...

    def parameters(self, name: str) -> list[Parameter]:
        return [Parameter(*each) for each in self.info(name).parameters]

    @abstractmethod
    def info(self, name: str) -> KernelInfo: ...

    @abstractmethod
    def lift(self, name: str) -> Program: ...

    def outline(self, name: str) -> Program:
        """An outline where that is quicker to make, and else the whole program."""
        return self.lift(name)

    def with_instruction(self, name: str, error: Unsupported) -> Unsupported:
        """A refusal of a kernel by a later step, which knows only an address."""
        return error

    @abstractmethod
    def uses_function_pointers(self, name: str) -> bool: ...

    @abstractmethod
    def locate(self, symbol: str) -> tuple[str, int | None]:
        """What a `symbol` of the IR names: a place, or without an offset a whole section."""


class SassBuild(Build):
    source = "sass"

    @cached_property
    def cubin(self) -> Cubin:
        return Cubin(link([self._as_built])) if self._as_built.relocatable else self._as_built

    @cached_property
    def _as_built(self) -> Cubin:
        return self.image.cubin()

    @cached_property
    def names(self) -> dict[str, None]:
        return dict.fromkeys(self.cubin.kernels)

    @cached_property
    def sections(self) -> dict[str, Section]:
        sections = [section for section in self.cubin.elf.sections if holds_data(section)]
        if len(found := {section.name: section for section in sections}) < len(sections):
            raise FormatError("two data sections have one name")
        return found

    @cached_property
    def variables(self) -> dict[str, Variable]:
        for each in self.cubin.variables:
            if each.offset + each.size > each.section.size:
                raise FormatError(f"{each.name} lies outside section {each.section.name}")
        return {
            each.name: Variable(Place(each.section.name, each.offset), each.size, each.managed)
            for each in self.cubin.variables
        }

    @cached_property
    def references(self) -> list[ReferenceInfo]:
        found = self.cubin.references
        return [ReferenceInfo(each.name, each.type == SymbolType.CUDA_SURFACE) for each in found]

    def data(self, section: str) -> Data:
        cubin, it = self.cubin, self.sections[section]
        content, found = bytearray(cubin.elf.content(it)), Data(it.size, b"", [], [])
        for offset, symbol, addend, is_generic in pointers_in(cubin, it):
            target = cubin.elf.section(symbol.section)
            if symbol.name in cubin.kernels:
                _write_pointer(content, offset, kernel_handle(symbol.name) + addend)
            elif symbol.section in cubin.functions:
                _write_pointer(content, offset, abi.function_address(cubin, symbol) + addend)
            elif holds_data(target) and (is_generic or "constant" not in target.name):
                found.pointers.append((offset, Place(target.name, symbol.value), addend))
            elif symbol.section:
                raise Unsupported(f"the module's data has the offset of {symbol.name}")
            elif symbol.binding == SymbolBinding.WEAK and not host_function_address(symbol.name):
                _write_pointer(content, offset, addend)
            elif symbol.type == SymbolType.FUNC:
                found.imports.append((offset, symbol.name))
            else:
                raise _undefined(symbol.name)
        return found._replace(content=bytes(content))

    def info(self, name: str) -> KernelInfo:
        kernel = self.cubin.kernels[name]
        constants = kernel.bank(_USER_BANK)
        return KernelInfo(
            name,
            [ParameterInfo(*each) for each in kernel.parameters],
            kernel.parameter_size,
            abi.shared_end(kernel) - abi.shared_start(kernel),
            kernel.stack_size,
            constants.size if constants else 0,
            kernel.registers,
            kernel.max_threads or 0,
            self.cubin.arch.sm,
            self.virtual_sm,
            _shape(kernel.required_block),
            _shape(kernel.required_cluster),
            kernel.needs_cluster,
            kernel.max_cluster_size or 0,
            kernel_handle(name),
        )

    @cached_property
    def virtual_sm(self) -> int:
        """Libraries such as CUB ask for it, to learn which tuning their kernels were built with."""
        arch = cubin_build(self._as_built).virtual_arch
        return min((arch or self.cubin.arch).sm, self.cubin.arch.sm)

    def lift(self, name: str) -> Program:
        return lift_sass(self.cubin.kernels[name])

    def outline(self, name: str) -> Program:
        return outline(self.cubin.kernels[name])

    def lift_alone(self, name: str) -> Program:
        return lift_alone(self.cubin.kernels[name])

    def outline_function(self, name: str, address: int) -> Program:
        return outline_function(self.cubin.kernels[name], address)

    def with_instruction(self, name: str, error: Unsupported) -> Unsupported:
        if error.address is None or error.instruction:
            return error
        return refusal_at(Linked(self.cubin.kernels[name]), error.reason, error.address)

    def uses_function_pointers(self, name: str) -> bool:
        return uses_function_pointers(
            self.cubin.kernels[name], templates_of(self.cubin.arch).decode
        )

    def locate(self, symbol: str) -> tuple[str, int | None]:
        match = re.fullmatch(r"(.*)\+(\d+)", symbol, re.DOTALL)
        return (
            (match[1], int(match[2])) if match and symbol not in self.sections else (symbol, None)
        )


class PtxBuild(Build):
    """Each variable is a section of its own."""

    source = "ptx"

    @cached_property
    def module(self) -> ptx.PtxModule:
        return ptx.PtxModule(self.image.data())

    @cached_property
    def names(self) -> dict[str, None]:
        return dict.fromkeys(self.module.kernels)

    @cached_property
    def sections(self) -> dict[str, ptx.Variable]:
        every = (*self.module.variables, *self.module.inner_variables)
        held = (each for each in every if each.space in ("global", "const"))
        stored = (each for each in held if each not in self.module.references)
        return {each.name: each for each in stored if each.linkage != "extern"}

    @cached_property
    def references(self) -> list[ReferenceInfo]:
        return [ReferenceInfo(each.name, each.kind == "surfref") for each in self.module.references]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {
            n: Variable(Place(n, 0), each.size, each.managed) for n, each in self.sections.items()
        }

    def data(self, section: str) -> Data:
        variable = self.sections[section]
        content, found = bytearray(variable.content), Data(variable.size, b"", [], [])
        for offset, name, addend in variable.pointers:
            target = self.module.symbols[name]
            if isinstance(target, ptx.Function) and target.body:
                _write_pointer(
                    content, offset, ptx.lift.function_address(self.module, target) + addend
                )
            elif name in self.sections:
                found.pointers.append((offset, Place(name, 0), addend))
            elif isinstance(target, ptx.Function):
                found.imports.append((offset, name))
            else:
                raise _undefined(name)
        return found._replace(content=bytes(content))

    def parameters(self, name: str) -> list[Parameter]:
        offsets = ptx.lift.Layout(self.module, self.module.kernels[name]).parameters
        return [Parameter(offset, each.size) for each, offset in offsets.items()]

    def info(self, name: str) -> KernelInfo:
        kernel = self.module.kernels[name]
        layout, directives = ptx.lift.Layout(self.module, kernel), kernel.directives
        block = _shape(directives.get("reqntid"))
        cluster = _shape(directives.get("reqnctapercluster"))
        return KernelInfo(
            name,
            [ParameterInfo(*each) for each in self.parameters(name)],
            layout.parameter_size,
            layout.shared_end - RESERVED_SHARED,
            sum(each.size for each in layout.variables_in("local")),
            sum(each.size for each in self.module.variables if each.space == "const"),
            _PTX_REGISTERS,
            math.prod(directives.get("maxntid", block)),
            self.device.sm,
            self.module.sm,
            block,
            cluster,
            "explicitcluster" in directives,
            directives.get("maxclusterrank", (0,))[0],
            kernel_handle(name),
        )

    def lift(self, name: str) -> Program:
        return ptx.lift.lift(self.module, self.module.kernels[name], self.device.sm)

    def forget(self, name: str) -> None:
        """Free what has been parsed of a kernel."""
        if "module" in vars(self) and name in self.module.kernels:
            self.module.forget(self.module.kernels[name])

    def uses_function_pointers(self, name: str) -> bool:
        return ptx.lift.Layout(self.module, self.module.kernels[name]).uses_pointers

    def locate(self, symbol: str) -> tuple[str, int | None]:
        return symbol, 0
