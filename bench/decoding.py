"""Times `disasm` against cuobjdump, and `identify` against nvdisasm. See docs/performance.md."""

import sysconfig
import tempfile
import time
from pathlib import Path

import click
from listing import ROUNDS, seconds

from cubinkit import fatbin, sass

OURS = Path(sysconfig.get_path("scripts"), "cubin-inspect")
CUDA = Path(sysconfig.get_path("purelib"), "nvidia/cu13")
INSTRUCTIONS, WORDS = 100_000, 1_000_000
ARCH = fatbin.Arch(80)


def code_of(image: fatbin.Image) -> bytes:
    return b"".join(kernel.code for kernel in image.cubin().kernels.values())


def identify_seconds(code: bytes) -> float:
    start = time.perf_counter()
    sass.identify(code, ARCH)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True))
def main(library: str) -> None:
    images = [image for module in fatbin.read(library) for image in module.images]
    codes = {i: code_of(i) for i in images if (i.kind, i.arch) == ("cubin", ARCH)}
    chosen = min(codes, key=lambda image: abs(len(codes[image]) // 16 - INSTRUCTIONS))
    whole = b"".join(codes.values())[: 16 * WORDS]
    with tempfile.TemporaryDirectory() as folder:
        (cubin := Path(folder, "k.cubin")).write_bytes(chosen.data())
        (raw := Path(folder, "words")).write_bytes(whole)
        commands = [
            [CUDA / "bin/cuobjdump", "-sass", cubin],
            [OURS, "disasm", cubin],
            [OURS, "disasm", "--encodings", cubin],
            [CUDA / "bin/nvdisasm", "-b", "SM80", "-raw", "-ndf", raw],
        ]
        rounds = [
            [*(seconds(*command) for command in commands), identify_seconds(whole)]
            for _ in range(ROUNDS)
        ]
    theirs, plain, encoded, printed, identified = map(min, zip(*rounds, strict=True))
    words = len(whole) // 16
    click.echo(f"A cubin of {len(codes[chosen]) // 16:,} instructions")
    click.echo(f"  cuobjdump -sass     {theirs:6.2f} s")
    click.echo(f"  disasm              {plain:6.2f} s  {theirs / plain:5.1f}x")
    click.echo(f"  disasm --encodings  {encoded:6.2f} s  {theirs / encoded:5.1f}x")
    click.echo(f"{words:,} words")
    click.echo(f"  nvdisasm  {words / printed:12,.0f} a second")
    click.echo(f"  identify  {words / identified:12,.0f} a second  {printed / identified:5.0f}x")


if __name__ == "__main__":
    main()
