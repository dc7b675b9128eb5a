"""Shapes are sound for any values that they describe, and strong enough for common kernels."""

import random

import pytest

from cubinkit import fatbin
from cubinkit.ir import FALSE, I1, I32, I64, Block, Builder, Value, integers
from cubinkit.ir.peephole import assume
from cubinkit.translate.analysis.shapes import apply, constant_shape, join, make_shape
from cubinkit.translate.backends.cpu.lowering import lower
from cubinkit.translate.contract import Mode

from support.engines import to_ir
from support.toolkit import REPOSITORY, build_cubin

EDGES = [0, 1, 3, 5, 16, 31, 32, 96, 2**31 - 8, 2**31, 2**32 - 32, 2**32 - 3, 2**32 - 1]
BINARY = ["add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "umin", "icmp", "select"]


def describes(shape, values):
    for lane, value in enumerate(values):
        first = lane - lane % shape.group_size
        if not shape.index and (value - values[first] - shape.deltas[lane]) & shape.type.mask:
            return False
        if (value - shape.lanes[lane]) % (1 << shape.known):
            return False
    return True


def leaf(chance):
    if chance.random() < 0.4:
        number = chance.choice(EDGES)
        return constant_shape(I32, number, 32), [number] * 32
    groups, known = chance.choice([1, 1, 2, 4]), chance.choice([0, 2, 4, 5, 8, 32])
    stride, period, start = (
        chance.choice([0, 1, 1, 4, -1]),
        chance.choice([8, 16, 32]),
        chance.choice(EDGES),
    )
    shape = make_shape(I32, groups, known, [start + stride * (lane % period) for lane in range(32)])
    unknown = [chance.choice(EDGES) >> shape.known << shape.known for _ in range(shape.groups)]
    return shape, [
        unknown[at // shape.group_size] + lane & I32.mask for at, lane in enumerate(shape.lanes)
    ]


def test_shapes_are_sound():
    chance, proved = random.Random(0), 0
    for _ in range(400):
        pool = [leaf(chance) for _ in range(4)]
        for _ in range(40):
            name, test = chance.choice([*BINARY, "zext", "sext", "trunc", "join"]), None
            first = chance.choice([each for each in pool if each[0].type is not I1])
            type = source = first[0].type
            args = [first, chance.choice([each for each in pool if each[0].type is type])]
            if name == "join":
                shape = join(args[0][0], args[1][0])
                assert shape is None or all(describes(shape, values) for _, values in args)
                continue
            if name == "icmp":
                type, test = I1, chance.choice(["eq", "ult", "ule", "sgt", "sge"])
            elif name == "select":
                args[:0] = [
                    next(
                        (each for each in pool if each[0].type is I1),
                        (constant_shape(I1, 1, 32), [1] * 32),
                    )
                ]
            elif name not in BINARY:
                name, type, args = (
                    "trunc" if type is I64 else name.replace("trunc", "zext"),
                    I32 if type is I64 else I64,
                    [first],
                )
            compute = integers.function(name, {"test": test}, source, type)
            values = list(map(compute, *(values for _, values in args)))
            if shape := apply(name, test, type, tuple(shape for shape, _ in args)):
                assert describes(shape, values), (name, test, args)
                pool.append((shape, values))
                proved += 1
    assert proved > 5000


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = build_cubin(
        REPOSITORY / "bench/kernels.cu", tmp_path_factory.mktemp("bench") / "k.cubin"
    )
    return fatbin.Cubin(path.read_bytes()).kernels


@pytest.mark.parametrize(
    ("name", "block", "mode"),
    [
        ("saxpy", (256, 1, 1), Mode.STRAIGHT),
        ("sgemm", (16, 16, 1), Mode.BARRIERS),
        ("reduce", (256, 1, 1), Mode.BARRIERS),
        ("mandelbrot", (16, 16, 1), Mode.STRAIGHT),
        ("nbody", (256, 1, 1), Mode.STRAIGHT),
    ],
)
def test_regular_kernels_are_vectors_without_gathers(name, block, mode, kernels):
    lowered = lower(to_ir(kernels[name]), block)
    assert (lowered.width, lowered.mode) == (32, mode)
    assert "ck.gather" not in lowered.text and "ck.scatter" not in lowered.text


def test_an_irregular_kernel_runs_one_lane_at_a_time(kernels):
    assert lower(to_ir(kernels["spmv"]), (256, 1, 1)).width == 1


def test_a_pointer_that_predicated_steps_move_stays_whole():
    b, pointer, carry = Builder(Block()), Value(I64), Value(I1)
    low, high, expected = b.low(pointer), b.high(pointer), pointer
    for guard, step in [(Value(I1), Value(I32)) for _ in range(3)]:
        own_low, own_high = assume(low, guard), assume(high, guard)
        carry = b.select(guard, b.make("carry", I1, own_low, step, FALSE), carry)
        low = b.select(guard, total := b("add", own_low, step), low)
        moved = b.pack(total, b("add", own_high, b.resize(assume(carry, guard), I32)))
        assert moved.made_by("add").args[0] is expected
        high, expected = b.select(guard, b.high(moved), high), b.select(guard, moved, expected)
    assert b.pack(low, high) is expected
