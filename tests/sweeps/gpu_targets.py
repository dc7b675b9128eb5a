"""Collective operations in divergent code, waits and printf, on OpenCL, against plain Python."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pytest

from support.opencl import GPUS, open_on_opencl
from support.toolkit import FIXTURES, nvcc


def _results(it, name, threads, *args, spare=0):
    it.launch(name, [1], [threads], *args, out := np.zeros(threads + spare, np.int32))
    return out.tolist()


def early_return(it):
    for n in (1, 40, 64, 200):
        expected = [(n - 1 - t) ** 2 + 100000 * -(-n // 3) for t in range(n)]
        assert _results(it, "early_return", 200, np.int32(n)) == expected + [0] * (200 - n)


def staggered(it):
    assert _results(it, "staggered", 128) == np.repeat([128, 224, 288, 320], 32).tolist()


def two_sides(it):
    left = [(3 * t + 32 ^ 5) + (3 * t + 34 ^ 5) for t in range(32)]
    assert _results(it, "two_sides", 128) == left + [-7 * (t % 32) for t in range(96)]


def traps(it):
    assert _results(it, "traps", 64, np.int32(64)) == [1] * 64
    with pytest.raises(RuntimeError, match="traps failed: trap"):
        _results(it, "traps", 64, np.int32(33))


def uneven_warps(it):
    values, t = np.arange(160).reshape(5, 32), np.arange(32)
    for warp, row in enumerate(values):
        for turn in range(warp + 1):
            row += row[t ^ 1 << turn] if warp % 2 else np.count_nonzero(row % 3 == turn)
    assert _results(it, "uneven_warps", 160) == values.ravel().tolist()


def two_places(it):
    values = t = np.arange(96)
    for _ in range(3):
        given = np.where(t & 1, values + 1, values * 2)[t ^ 1]
        values = np.where(t & 1, 3 * given, given - 5)
    assert _results(it, "two_places", 96, np.int32(3), spare=1) == [*values, 3 * 48]


def by_key(it):
    def among_peers(t):
        peers = [n for n in range(100) if n % 7 and (n // 32, n % 5) == (t // 32, t % 5)]
        return sum(peers) + 10000 * sum(n & 1 for n in peers) if t % 7 else 0

    assert _results(it, "by_key", 100) == [*map(among_peers, range(100))]


def in_step(it):
    it.launch("in_step", [1], [8, 16], out := np.zeros(1, np.int32))
    assert out == sum(range(64))


def shared_sum(it):
    it.launch("shared_sum", [1], [100], out := np.zeros(4, "f4"))
    assert out.tolist() == [sum(range(first, 100, 4)) for first in range(4)]


def float_sum(it):
    it.launch("float_sum", [3], [100], np.arange(100, dtype="f4"), out := np.zeros(1, "f4"))
    assert out == 3 * 4950


def swaps_halves(it):
    it.launch("swaps_halves", [4], [64], halves := np.zeros(2, "u2"), wins := np.zeros(2, "i4"))
    assert wins.tolist() == [1, 1] and (halves % 2).tolist() == [1, 0] and halves.all()


def claims(it):
    bounds, owners = np.int32([3, 9]), np.zeros(12, "i4")
    it.launch("claims", [2], [32], bounds, owners, won := np.zeros(1, "i4"))
    assert won == 6 and np.flatnonzero(owners).tolist() == [*range(3, 9)]


def drains(it):
    it.launch("drains", [3], [40], np.int32(500), np.zeros(1, "i4"), out := np.zeros(500, "i4"))
    assert out.tolist() == [*range(500)]


def in_turn(it):
    it.launch("in_turn", [3, 1, 40], [8, 4], np.zeros(3, "i4"), out := np.zeros((3, 32), "u4"))
    assert (out == sum(z * 3 ** (39 - z) for z in range(40)) % 2**32).all()


def waits_for_later(it):
    """The first block is suspended until all the others have ended."""
    seeds, t = np.arange(20 * 64, dtype="i4").reshape(20, 64), np.arange(64)
    seeds = seeds * 7 % 1000
    it.launch("waits_for_later", [20], [64], np.int32([19]), out := seeds.copy(), shared=256)
    expected = (t - seeds) % 8 + 10 * seeds + seeds[:, t ^ 1] + 2 * seeds[:, t ^ 2]
    assert (out == expected + seeds % 2 * np.arange(20)[:, None]).all()


def waits_for_room(it):
    """Two threads that both waited could keep each other out for ever, on a GPU too."""
    it.launch("waits_for_room", [2], [1], np.zeros(1, "i4"), total := np.zeros(1, "i4"))
    assert total == 2


def waits_for_bit(it):
    it.launch("waits_for_bit", [3], [96], word := np.zeros(1, "i4"), out := np.zeros(288, "i4"))
    assert word == 2 * 288 and out.tolist() == [*np.repeat([496, 1520, 2544], 32)] * 3


def waits_for_grid(it):
    data = np.arange(6 * 2 * 40, dtype="i4")
    expected = np.roll(np.roll(data, -100)[::-1], -100)[::-1].copy()
    it.launch("waits_for_grid", [6, 2], [8, 5], data, data.copy())
    assert (data == expected).all()


def waits_at_barrier(it):
    assert _results(it, "waits_at_barrier", 96) == [*range(285, -1, -3)]


def waits_beside_group(it):
    assert _results(it, "waits_beside_group", 96) == [48 + 7] * 96


def waits_for_pair(it):
    """It has more blocks than fit in one round."""
    pairs = np.zeros((301, 2), "u8")
    pairs[0] = 1 << 40, 1
    it.launch("waits_for_pair", [300], [1], pairs)
    assert pairs[:, 0].tolist() == [(1 << 40) + sum(range(n)) for n in range(301)]


def places(it):
    it.launch("places", [100, 3], [96], np.zeros(8 * 64, "i4"), out := np.zeros(2, "i4"))
    assert out.tolist() == [3 * sum(range(300)), 0]


def named_handover(it):
    it.launch("named_handover", [1], [96], out := np.zeros(32, "i4"))
    assert out.tolist() == [100 + 5 * (31 - lane) for lane in range(32)]


def named_groups(it):
    expected = [100 * (t + (t ^ 32) << t // 64) + 16 for t in range(192)]
    assert _results(it, "named_groups", 192, np.int32(64)) == expected
    with pytest.raises(RuntimeError, match="named_groups failed: deadlock"):
        _results(it, "named_groups", 160, np.int32(64))


def late_parting(it):
    sums = [sum((t + n) % 96 for n in range(1, 4)) for t in range(96)]
    assert _results(it, "late_parting", 96, np.int32(3)) == [*sums[49::-1], *[0] * 46]


def offset_index(it):
    values = np.arange(100, 400, dtype="i4")
    expected = [0] * 3 + [97 + t + 100 + (t + 3) % 256 + 100 + t for t in range(3, 256)]
    assert _results(it, "offset_index", 256, values, np.uint32(3)) == expected


def by_address(it):
    table = np.void(np.arange(600, dtype="i4").tobytes())
    expected = [3 * t + sum(range(0, 600, 5)) for t in range(64)]
    assert _results(it, "by_address", 64, np.int8(3), table) == expected


def check_messages(it):
    def line(t):
        return (
            f"{-t:5}|{t + (1 << 40):x}|{t / 4:.2f}|{t:{t % 5}}|{'abc'[: t % 4]}|{t % 10}|(null)|%"
        )

    counts = np.zeros(40, np.int32)
    printed = it.launch("prints", [1], [40], counts).splitlines()
    assert sorted(printed) == sorted(map(line, range(40))) and set(counts) == {7}
    *printed, warning = it.launch("prints", [1], [40], counts, room=1000).splitlines()
    assert printed and set(printed) < set(map(line, range(40)))
    assert f"no room for {40 - len(printed)} calls" in warning
    it.launch("asserts", [2], [40], np.int32(40))
    with pytest.raises(
        RuntimeError, match=r"messages\.cu:\d+: .*asserts.*`threadIdx.x < n` failed"
    ):
        it.launch("asserts", [2], [40], np.int32(7))


def check_lockstep(it):
    """Each kernel that was exported, by the function of its name."""
    for name in it.kernels:
        globals()[name](it)


@click.command(help=__doc__)
@click.argument("ways", nargs=-1, required=True, type=click.Choice(list(GPUS)))
@click.option("--sm", "sms", type=int, multiple=True, default=(80, 90, 120))
def main(ways, sms):
    with tempfile.TemporaryDirectory() as name:
        for sm, form in ((sm, form) for sm in sms for form in ("cubin", "ptx")):
            output, flags = Path(name, f"lockstep.{form}"), (f"-{form}", f"-arch=sm_{sm}")
            binary = nvcc(FIXTURES / "lockstep.cu", output, *flags)
            messages = nvcc(FIXTURES / "messages.cu", output.with_stem("messages"), *flags)
            loops = nvcc(FIXTURES / "progress.cu", output.with_stem("progress"), *flags)
            for way in ways:
                check_lockstep(open_on_opencl(way, binary))
                check_lockstep(open_on_opencl(way, loops))
                check_messages(open_on_opencl(way, messages, "--skip-refused"))
                print(f"sm_{sm} {form} agrees on {way}", flush=True)


if __name__ == "__main__":
    main()
