"""A function's code as the lines that `cuobjdump -sass` prints, and as a graph."""

from collections.abc import Iterator
from functools import cache

from ..fatbin import Kernel
from .decoder import instructions, scheduling_of, split_words
from .operands import INSTRUCTION_SIZE, Instruction, Predicate, Scheduling, Target
from .printer import disassemble, printer, terminator

_GUARD_WIDTH = 18
_ENDS = ("BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU", "RET", "EXIT", "KILL", "BPT")


@cache
def _scheduling(info: Scheduling) -> str:
    barriers = (("write", info.write_barrier), ("read", info.read_barrier))
    words = [
        f"stall={info.stall}",
        "yield" * info.yields,
        *(f"{name}={number}" for name, number in barriers if number is not None),
        f"wait={','.join(map(str, info.waits))}" * bool(info.waits),
    ]
    return " ".join(filter(None, words))


def lines(function: Kernel) -> list[str]:
    text, words = printer(function.cubin.arch, _GUARD_WIDTH), split_words(function.code)
    addresses = range(0, len(words) * INSTRUCTION_SIZE, INSTRUCTION_SIZE)
    return [
        f"        /*{at:04x}*/ {text(word, at)}{terminator(word)}"
        for at, word in zip(addresses, words, strict=True)
    ]


def annotated(
    plain: list[str], code: bytes, width: int, encodings: bool, scheduling: bool
) -> list[str]:
    """The lines, padded to `width` and followed by notes. An encoding takes a second line."""
    notes = [""] * len(plain)
    if scheduling:
        notes = [f"{' ' * encodings}// {_scheduling(scheduling_of(w))}" for w in split_words(code)]
    if not encodings:
        return [line.ljust(width) + note for line, note in zip(plain, notes, strict=True)]
    halves, indent = code[::-1].hex(" ", 8).split()[::-1], " " * width
    return [
        f"{line.ljust(width)}/* 0x{low} */{note}\n{indent}/* 0x{high} */"
        for line, note, low, high in zip(plain, notes, halves[::2], halves[1::2], strict=True)
    ]


def _edges(function: Kernel, address: int, instruction: Instruction) -> Iterator[tuple[int, str]]:
    """Where an instruction that ends a block can lead, and each edge's attributes."""
    after, operands = address + INSTRUCTION_SIZE, instruction.operands
    calls = instruction.mnemonic == "CALL"
    if isinstance(target := operands.get("target"), Target) and "a" not in operands:
        yield after + target.distance, " [style=dashed]" * calls
    yield from ((each, "") for each in dict.fromkeys(function.branch_targets.get(address, ())))
    conditions = (instruction.guard, *operands.values())
    conditional = any(isinstance(each, Predicate) and not each.is_true for each in conditions)
    if calls or conditional or instruction.modifiers.get("mode") in ("DIV", "CONV"):
        yield after, ""


def _quoted(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def graph(function: Kernel, name: str) -> list[str]:
    """The control-flow graph in Graphviz's DOT. Calls are dashed, and padding is left out."""
    texts = dict(disassemble(function))
    edges = {
        address: [edge for edge in _edges(function, address, each) if edge[0] in texts]
        for address, each in instructions(function)
        if each and each.mnemonic in (*_ENDS, "CALL")
    }
    work = sorted(symbol.value for symbol in function.cubin.functions[function.section.number])
    starts = {*work, len(function.code), *(target for each in edges.values() for target, _ in each)}
    blocks: dict[int, list[str]] = {}
    while work:
        if (start := work.pop()) in blocks or start not in texts:
            continue
        end = start
        while end not in edges and end + INSTRUCTION_SIZE not in starts:
            end += INSTRUCTION_SIZE
        run = range(start, end + INSTRUCTION_SIZE, INSTRUCTION_SIZE)
        leaving = edges.get(end, [(run.stop, "")] if run.stop in texts else [])
        label = "".join(f"{at:04x}  {_quoted(texts[at])}\\l" for at in run)
        blocks[start] = [f'  b{start:x} [label="{label}"];']
        blocks[start] += (f"  b{start:x} -> b{target:x}{style};" for target, style in leaving)
        work += (target for target, _ in leaving)
    head = [f'digraph "{_quoted(name)}" {{', '  node [shape=box, fontname="monospace"];']
    return [*head, *(line for _, block in sorted(blocks.items()) for line in block), "}"]
