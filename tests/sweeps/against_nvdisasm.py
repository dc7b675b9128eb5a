"""Compares our text with nvdisasm's for every distinct word in some files."""

import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import click
import numpy as np

from cubinkit import fatbin, sass
from cubinkit.cli.common import ArchType
from cubinkit.sass.decoder import split_words
from cubinkit.sass.printer import UNKNOWN, printer

from support.toolkit import CUDA, OLD_NVDISASM, run

# nvdisasm rejects some combinations of scheduling bits, but takes these with any instruction.
PLAIN_SCHEDULING = 0x000FE2 << 104
NOP = 0x7918 | PLAIN_SCHEDULING
# The scheduling bits that do not show in the text: the stall, the barriers and the waits.
UNPRINTED = np.uint64(0xF << 41 | 0xFFF << 46)
BATCH = 200_000
LINE = re.compile(r"/\*(\w{4,})\*/ +(.*?) *;")


def _ask(words, sm):
    """The text by address, or else the addresses of the words that it calls illegal."""
    tool = OLD_NVDISASM if sm in (70, 72, 101) else CUDA / "bin/nvdisasm"
    assert tool.exists(), f"{tool} is missing: see docs/development.md"
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(b"".join(word.to_bytes(16, "little") for word in words))
        done = run(tool, "-b", f"SM{sm}{'a' * (sm >= 90)}", "-raw", "-ndf", file.name)
    illegal = [int(at, 16) for at in re.findall(r"at address (0x\w+)", done.stderr)]
    assert illegal or done.returncode == 0, done.stderr[:2000]
    return {int(at, 16): text for at, text in LINE.findall(done.stdout)}, illegal


def nvdisasm(words, sm):
    """Its text for each word, taking the first to be at address 0. None if it has none."""
    words, rejected = list(words), set()
    while True:
        texts, illegal = _ask(words, sm)
        if not illegal:
            break
        assert rejected.isdisjoint(illegal), "nvdisasm rejects a NOP"
        rejected.update(illegal)
        for address in illegal:
            words[address // 16] = NOP
    found = [None if 16 * i in rejected else texts.get(16 * i) for i in range(len(words))]
    # It leaves out the F2FP that ptxas emits for sm_75, but prints the same word for sm_80.
    if sm == 75 and (hidden := [i for i, w in enumerate(words) if w & 0x1FF == 0x03E]):
        for index, text in zip(hidden, nvdisasm([words[i] for i in hidden], 80), strict=True):
            found[index] = found[index] or text
    return found


def differences(words, sm):
    """Each word that we do not print as nvdisasm does: its verdict, our text and theirs."""
    ours = printer(fatbin.Arch(sm))
    for start in range(0, len(words), BATCH):
        batch = words[start : start + BATCH]
        for index, (word, theirs) in enumerate(zip(batch, nvdisasm(batch, sm), strict=True)):
            if (text := ours(word, 16 * index).rstrip()) != theirs:
                yield word, "unknown" if text.startswith(UNKNOWN) else "wrong", text, theirs


def _distinct(arrays):
    words = np.concatenate(arrays)
    key = words[:, 1] & ~UNPRINTED
    order = np.lexsort((words[:, 0], key))
    words, key = words[order], key[order]
    first = np.ones(len(words), bool)
    first[1:] = (key[1:] != key[:-1]) | (words[1:, 0] != words[:-1, 0])
    return words[first]


def distinct_words(*paths, sms=()):
    """For each architecture in the files, one word for each text, as two columns of 64 bits."""
    found = defaultdict(list)
    for binary in fatbin.binaries(*paths):
        for image in binary.images:
            sm = image.arch.sm
            if image.kind == "cubin" and sass.can_decode(image.arch) and sm in (sms or [sm]):
                cubin = image.cubin()
                code = b"".join(cubin.elf.content(cubin.elf.section(n)) for n in cubin.functions)
                found[sm].append(_distinct([np.frombuffer(code, "<u8").reshape(-1, 2)]))
        for sm, arrays in found.items():
            found[sm] = [_distinct(arrays)] if len(arrays) > 1 else arrays
    return {sm: arrays[0] for sm, arrays in sorted(found.items())}


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--arch", type=ArchType(), multiple=True, help="Only this architecture.")
def main(files, arch):
    """Compare cubinkit with nvdisasm. FILES are libraries, wheels or folders."""
    failed = False
    for sm, words in distinct_words(*files, sms=[each.sm for each in arch]).items():
        verdicts, shown = Counter(), set()
        for start in range(0, len(words), BATCH):
            batch = split_words(words[start : start + BATCH].tobytes())
            for word, verdict, ours, theirs in differences(batch, sm):
                verdicts[verdict] += 1
                if (kind := (verdict, word & 0xFFF)) not in shown:
                    shown.add(kind)
                    print(f"  {verdict} {word:#034x}: {ours} | nvdisasm: {theirs}")
        counts = f"{len(words) - verdicts.total():,} equal, {verdicts['unknown']:,} unknown"
        print(f"sm_{sm}: {counts}, {verdicts['wrong']:,} wrong", flush=True)
        failed |= bool(verdicts["wrong"])
    sys.exit(failed)


if __name__ == "__main__":
    main()
