"""Holds tensor cores against dot products that were recorded on eight of NVIDIA's GPUs.

FOLDER is `model_validation` of north-numerical-computing/MATLAB-tensor-core, by Faizan A. Khattak
and Mantas Mikaitis. Each sample must give the recorded bits.
"""

import sys
from functools import partial
from pathlib import Path

import click
import numpy as np

from conformance.matrices import encode, place, quad_place, size_of
from conformance.memory import listed
from conformance.numbers import FLOATS
from support.assembled import Assembled
from support.toolkit import TESTS, cubin_run

GPUS = {
    "V100": 70,
    "A100": 80,
    "A2": 86,
    "Ada": 89,
    "L40S": 89,
    "H100": 90,
    "H200": 90,
    "B200": 100,
}
TYPES = {
    "fp16": "f16",
    "fp32": "f32",
    "bf16": "bf16",
    "tf32": "tf32",
    "E4M3": "e4m3",
    "E5M2": "e5m2",
}
# A is in registers. B's first column is in shared memory, in two pieces of 16 bytes.
WARPGROUP = """.shared .align 128 .b8 b[256]; .reg .pred %p; .reg .b64 %b;
  mov.u32 %t, b; cvt.u64.u32 %b, %t; bfe.u64 %b, %b, 4, 14; or.b64 %b, %b, 8 << 16;
  setp.lt.u32 %p, %u, 32; mad.lo.u32 %t, %u, 4, %t;
  @%p st.shared.b32 [%t], %a4; @%p st.shared.b32 [%t+128], %a5;
  fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
  wgmma.mma_async.sync.aligned.m64n8k32.{types} {d}, {{%a0, %a1, %a2, %a3}}, %b, 0, 1, 1;
  wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0"""


def read(path, base):
    rows = [[int(word, base) for word in line.split()] for line in path.read_text().splitlines()]
    return np.array([*filter(None, rows)], np.uint32).view(np.float32)


def codes_of(kind, numbers):
    distinct, where = np.unique(numbers, return_inverse=True)
    return np.array([encode(kind, each) for each in distinct], np.uint32)[where].reshape(
        numbers.shape
    )


def fragment(matrix, kind, numbers, words, threads, where):
    """For each sample and thread, its words. The numbers are A's first row or B's first column."""
    codes, size = codes_of(kind, numbers), size_of(kind)
    result = np.zeros((len(numbers), threads, words), np.uint32)
    for lane in range(4):
        for index in range(32 * words // size):
            across, along = where(matrix, kind, 16, lane, index)[:: -1 if matrix == "b" else 1]
            if not across and along < codes.shape[1]:
                result[:, lane, index * size // 32] |= codes[:, along] << index * size % 32
    return result


def mismatches(device, sm, recording):
    """How many samples differ, and how many there are."""
    folder, gpu = recording.parent, recording.parent.parent.name
    kind, total = TYPES[folder.name], TYPES[recording.stem.split("_")[-1]]
    a, b = (read(folder / f"{side}_{gpu}_{folder.name}.txt", 16) for side in "ab")
    c, d = read(folder / f"c_{gpu}_fp32.txt", 2), read(recording, 2)
    quads, grouped = sm == 70, sm == 90 and size_of(kind) == 8 and total == "f32"
    counts = (2, 2, size_of(total) // 4) if quads else (4, 2, size_of(total) // 8)
    threads, where = 128 if grouped else 32, partial(quad_place, ("row", "col")) if quads else place
    sides = zip("abc", (kind, kind, total), (a, b, c), counts, strict=True)
    sources = np.concatenate([fragment(*side, threads, where) for side in sides], axis=2)
    registers = iter(f"%a{index}" for index in range(sum(counts)))
    groups = ("{" + ", ".join(next(registers) for _ in range(count)) + "}" for count in counts)
    shape, types = "m8n8k4" if quads else f"m16n8k{256 // size_of(kind)}", f"{total}.{kind}.{kind}"
    code = f"mma.sync.aligned.{shape}.row.col.{types}.{total} "
    code += f"{listed('d', counts[2])}, {', '.join(groups)}"
    if grouped:  # only these were recorded with wgmma, and with no addend
        code = WARPGROUP.format(types=types, d=listed("d", counts[2]))
    words = device.map(code, sources.reshape(-1, sum(counts)).tolist(), counts[2])
    found = np.array(words)[:: threads * counts[2]]
    return int(np.sum(found & 2 ** FLOATS[total].bits - 1 != codes_of(total, d)[:, 0])), len(d)


@click.command(help=__doc__)
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)
@click.option(
    "--ptx", is_flag=True, help="Give the driver PTX, in place of what ptxas makes of it."
)
@click.option(
    "--gpu", type=click.Choice(list(GPUS)), help="Only its sets, on the device that is there."
)
def main(folder, ptx, gpu):
    if gpu:
        machine_code = "90a" if GPUS[gpu] == 90 else str(GPUS[gpu])
        device = Assembled("ptx" if ptx else machine_code)
        for recording in sorted(folder.glob(f"{gpu}/*/d_*.txt")):
            wrong, count = mismatches(device, GPUS[gpu], recording)
            verdict = f"{wrong} of {count} differ" if wrong else f"all {count} match"
            print(f"{recording.relative_to(folder)}: {verdict}")
        return
    lines = []
    for name in (each for each in GPUS if (folder / each).is_dir()):
        command = sys.executable, "-m", "sweeps.recordings", folder, "--gpu", name, *["--ptx"] * ptx
        done = cubin_run("--arch", f"sm_{GPUS[name]}", *command, cwd=TESTS, timeout=1800)
        print(done.stdout, done.stderr, sep="", end="", flush=True)
        lines += done.stdout.splitlines() + ["failed"] * bool(done.returncode)
    failures = sum(not line.endswith("match") for line in lines)
    print(f"{len(lines)} sets, {failures} failures")
    sys.exit(bool(failures or not lines))


if __name__ == "__main__":
    main()
