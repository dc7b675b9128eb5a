"""What each instruction becomes in the later stages, for people to read."""

import io
import re
from collections import defaultdict

import capstone
from elftools.elf.elffile import ELFFile

from ...fatbin import FormatError, Image
from ...ir.text import format_program
from ...ptx import PtxError
from ..backends.base import Backend, Job
from ..backends.cpu.calls import NATIVE, CpuCalls
from ..backends.cpu.codegen import emit_object
from ..backends.cpu.jit import lower_for
from ..backends.cpu.writer import ADDRESS_NOTE
from ..contract import Dim3, Variant
from ..modules.builds import PtxBuild
from ..modules.choice import DeviceModule
from ..pipeline import translate

# Lines of text, by the address or the line of PTX that they came from.
Column = dict[int, list[str]]

_DEBUG_INFO = [
    "!llvm.dbg.cu = !{!10}",
    "!llvm.module.flags = !{!12}",
    "!10 = distinct !DICompileUnit(language: DW_LANG_C, file: !11, emissionKind: LineTablesOnly)",
    '!11 = !DIFile(filename: "sass", directory: "")',
    '!12 = !{i32 2, !"Debug Info Version", i32 3}',
]
_FIRST_SCOPE = 20
_DISASSEMBLERS = {
    "EM_X86_64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "EM_AARCH64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}


class _IrListing(CpuCalls, Backend[Column]):
    def kernel(self, job: Job) -> Column:
        found, labels = defaultdict[int, list[str]](list), list[str]()
        for line in format_program(job.program).splitlines():
            if match := re.fullmatch(r"(  .*) @(0x\w+)", line):
                found[int(match[2], 16)] += [*labels, match[1]]
                labels = []
            elif line.startswith("^"):
                labels.append(line)
        return found


def _with_line_numbers(text: str) -> str:
    """LLVM IR whose debug information gives one more than the SASS address as the line."""
    lines, scopes, address = list[str](), list(_DEBUG_INFO), 0
    for line in text.splitlines():
        scope = _FIRST_SCOPE + len(scopes)
        if line.startswith(ADDRESS_NOTE):
            address = int(line.removeprefix(ADDRESS_NOTE))
        elif line.startswith("define"):
            line, address = f"{line.removesuffix('{')}!dbg !{scope + 1} {{", 0
            details = "file: !11, type: !DISubroutineType(types: !{}), unit: !10"
            scopes.append(
                f"!{scope + 1} = distinct !DISubprogram({details}, spFlags: DISPFlagDefinition)"
            )
        elif line.startswith("  "):
            line += f", !dbg !DILocation(line: {address + 1}, scope: !{scope})"
        lines.append(line)
    return "\n".join([*lines, *scopes])


def _native_lines(text: str) -> Column:
    """The host's instructions, each with its own offset."""
    elf = ELFFile(io.BytesIO(emit_object(_with_line_numbers(text))))
    dwarf = elf.get_dwarf_info()
    programs = filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs()))
    states = (entry.state for program in programs for entry in program.get_entries())
    origins = {state.address: state.line - 1 for state in states if state and state.line}
    code = next(section.data() for section in elf.iter_sections() if section.name == ".text")
    disassembler = capstone.Cs(*_DISASSEMBLERS[elf["e_machine"]])
    disassembler.skipdata = True
    found, origin = defaultdict[int, list[str]](list), 0
    for offset, _, mnemonic, operands in disassembler.disasm_lite(code, 0):
        origin = origins.get(offset, origin)
        found[origin].append(f"{offset:04x}  {mnemonic} {operands}".rstrip())
    return found


class _NativeListing(CpuCalls, Backend[Column]):
    keeps = NATIVE

    def __init__(self, block: Dim3) -> None:
        self.variant = Variant(block)

    def kernel(self, job: Job) -> Column:
        return _native_lines(lower_for(job.program, self.variant, guards=None).text)


class Stages:
    """The stages of the kernels of one image. A refusal is raised as `Unsupported`."""

    def __init__(self, image: Image) -> None:
        self._module = DeviceModule([image], image.arch)
        try:
            self.kernels = self._module.main.names
        except PtxError as error:
            raise FormatError(str(error)) from None

    def _listed(self, name: str, backend: Backend[Column]) -> Column:
        choice = translate(self._module, name, backend)
        if choice.result is None:
            raise choice.failures[0].error
        return choice.result

    def ptx(self, name: str) -> Column:
        build = self._module.main
        assert isinstance(build, PtxBuild)
        source, body = build.module.source, build.module.kernels[name].body or range(0)
        lines = enumerate(source.text[body.start : body.stop].split("\n"), source.line(body.start))
        return {at: [f"/*{at:4}*/ {' '.join(text.split())}"] for at, text in lines if text.strip()}

    def ir(self, name: str) -> Column:
        return self._listed(name, _IrListing())

    def native(self, name: str, block: Dim3) -> Column:
        return self._listed(name, _NativeListing(block))
