"""What each instruction becomes in the later stages, for people to read."""

import io
import re
from collections import defaultdict

import capstone
from elftools.elf.elffile import ELFFile

from ...fatbin import Image
from ...ir import Program, Unsupported
from ...ir.text import format_program
from ...ptx import PtxError
from ..backends.cpu.codegen import emit_object
from ..backends.cpu.lowering import Shape3, lower
from ..backends.cpu.writer import ADDRESS_NOTE
from ..modules.builds import Build, PtxBuild, SassBuild
from ..pipeline import optimize

__all__ = ["PtxError", "Unsupported", "build_of", "ir_lines", "native_lines", "ptx_lines"]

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


def build_of(image: Image) -> Build:
    return (SassBuild if image.kind == "cubin" else PtxBuild)(image, image.arch)


def ptx_lines(build: Build, name: str) -> dict[int, list[str]]:
    """A kernel's body, by line."""
    assert isinstance(build, PtxBuild)
    source, body = build.module.source, build.module.kernels[name].body or range(0)
    lines = enumerate(source.text[body.start : body.stop].split("\n"), source.line(body.start))
    return {at: [f"/*{at:4}*/ {' '.join(text.split())}"] for at, text in lines if text.strip()}


def _optimized(build: Build, name: str) -> Program:
    optimize(program := build.lift(name))
    return program


def ir_lines(build: Build, name: str) -> dict[int, list[str]]:
    """The optimised IR, by the address that each operation came from."""
    found, labels = defaultdict[int, list[str]](list), list[str]()
    for line in format_program(_optimized(build, name)).splitlines():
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


def native_lines(build: Build, name: str, block: Shape3) -> dict[int, list[str]]:
    """The host's instructions, each with its own offset, by the address that it came from."""
    text = lower(_optimized(build, name), block).text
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
