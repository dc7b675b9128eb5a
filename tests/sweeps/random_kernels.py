"""Seeded random kernels, each written twice: in CUDA, and in Python as the reference.

They are full of values that are nearly uniform or nearly strided, so that a wrong proof about
lanes gives a wrong result. Run this file with a first and a last seed for a long sweep.
"""

import itertools
import math
import os
import random
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from cubinkit import fatbin, runtime
from cubinkit.ir.verify import verify
from cubinkit.translate.backends.cpu.lowering import lower
from cubinkit.translate.modules.choice import DeviceModule

from support import engines
from support.engines import optimize
from support.toolkit import nvcc, old_cubin

INPUTS, SLOTS, VARIABLES = 2048, 12, "abcde"
BLOCKS = [(32, 1, 1), (64, 1, 1), (128, 1, 1), (16, 4, 1), (8, 4, 2), (32, 3, 1), (4, 8, 2)]
RAGGED_BLOCKS = [(48, 1, 1), (7, 3, 2), (16, 3, 1), (100, 1, 1), (24, 4, 1)]
GRID = (2, 2, 1)
ARCHITECTURES = (80, 90, 120, 70, 100, 75, 86, 89)
BATCH = 25
CONSTANTS = [
    0,
    1,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    15,
    16,
    31,
    32,
    33,
    64,
    96,
    255,
    2**31 - 9,
    2**32 - 1,
    2**32 - 20,
]

# Each is C, then Python. Python's results are cut to 32 bits afterwards.
EXPRESSIONS = [
    *[(f"{{x}} {op} {{y}}",) * 2 for op in "+++--&|^*"],
    *[(f"{{x}} {op} {{k}}",) * 2 for op in "++-**&|^"],
    *[(f"{{x}} {op} {{s}}",) * 2 for op in ("<<", ">>", ">>")],
    ("~{x}", "~{x}"),
    ("(int){x} >> {s}", "signed({x}) >> {s}"),
    ("min({x}, {y})", "min({x}, {y})"),
    ("{x} / ({y} | 1)", "{x} // ({y} | 1)"),
    ("{c} ? {x} : {y}", "{x} if {c} else {y}"),
    ("((u64){x} * {k} + wide) >> 20", "({x} * {k} + wide) % 2**64 >> 20"),
    ("((long long)(int){x} * 8 - {y} + wide) >> 9", "(signed({x}) * 8 - {y} + wide) >> 9"),
    *[("word(in, {x})", "word({x})")] * 3,
    ("signed_word(in, {x})", "word(({x} + 1024) % 2**32)"),
    ("in[{x} % 2048]", "word({x} % 2048)"),
    ("pair(in, {x})", "word(2 * {x}) - word(2 * {x} + 1)"),
    ("quad(in, {x})", "word(4 * {x}) ^ word(4 * {x} + 3)"),
    ("byte(in, {x})", "word({x} // 4) >> 8 * ({x} % 4) & 255"),
    ("own[{x} % 6]", "own[{x} % 6]"),
    ("twist({x}, {y})", "twist({x}, {y})"),
]
CONDITIONS = [
    *[(f"{{x}} {op} {{y}}",) * 2 for op in ("<", ">=", "==", "!=", ">")],
    *[(f"{{x}} {op} {{k}}",) * 2 for op in ("<", "<", "<=", ">")],
    ("(int){x} < (int){y}", "signed({x}) < signed({y})"),
    ("({x} & {k}) != 0", "({x} & {k}) != 0"),
    ("(u64){x} * 4 + wide < (u64){y} + wide", "{x} * 4 < {y}"),
]
LEAVES = [*VARIABLES, "x", "x", "y", "z", "t", "t", "g", "g", "bx", "n", "m"]

PRELUDE = """
typedef unsigned u32;
typedef unsigned long long u64;
__device__ u32 word(const u32* in, u32 i) { return i < 2048 ? in[i] : 0; }
__device__ u32 signed_word(const u32* in, int i) {
  return i >= -1024 && i < 1024 ? (in + 1024)[i] : 0;
}
__device__ u32 pair(const u32* in, u32 i) {
  uint2 v{}; if (i < 1024) v = ((uint2*)in)[i]; return v.x - v.y;
}
__device__ u32 quad(const u32* in, u32 i) {
  uint4 v{}; if (i < 512) v = ((uint4*)in)[i]; return v.x ^ v.w;
}
__device__ u32 byte(const u32* in, u32 i) { return i < 8192 ? ((unsigned char*)in)[i] : 0; }
__device__ __noinline__ u32 twist(u32 x, u32 n) { for (n %= 4; n; n--) x = x * 5 + n; return x; }
"""
HEAD = """
extern "C" __global__ void k{seed}(const u32* in, u32* out, u64 wide, u32 n, u32 m) {{
  __shared__ u32 board[128];
  u32 x = threadIdx.x, y = threadIdx.y, z = threadIdx.z, bx = blockIdx.x, own[6] = {{}};
  u32 threads = blockDim.x * blockDim.y * blockDim.z, t = (z * blockDim.y + y) * blockDim.x + x;
  u32 all = 4 * threads, g = (blockIdx.y * 2 + bx) * threads + t, a = x, b = g, c = n, d = y, e = 0;
"""
PYTHON_HEAD = """
def thread(x, y, z, t, bx, g, threads):
    all, own, a, b, c, d, e = 4 * threads, [0] * 6, x, g, n, y, 0
    yield "barrier", 0, 0
"""
# Each slot of the output has one writer for each place.
PLACES = [
    "{0} * all + g",
    "{0} * all + all - 1 - g",
    "{0} * all + (g ^ 3)",
    "{0} * all + g % 4 * threads + g / 4",
]


class Both(NamedTuple):
    c: str
    python: str


class Generator:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.block = self.random.choice(BLOCKS + RAGGED_BLOCKS)
        self.cooperates = self.random.random() < 0.5
        self.c, self.python, self.names = [HEAD.format(seed=seed)], [PYTHON_HEAD], itertools.count()
        self.statements(1, 7, together=self.cooperates, in_loop=False)
        for slot, name in enumerate(VARIABLES, SLOTS - len(VARIABLES)):
            self.line(1, f"out[{slot} * all + g] = {name};", f"out[{slot} * all + g] = {name}")
        self.c.append("}")

    def fill(self, templates, depth):
        choose = self.random.choice
        parts = {"x": self.expression(depth - 1), "y": self.expression(depth - 1)}
        constant, shift = choose(CONSTANTS), choose([1, 2, 3, 4, 5, 6, 31])
        parts |= {"k": Both(f"{constant}u", str(constant)), "s": Both(str(shift), str(shift))}
        chosen = choose(templates)
        if "{c}" in chosen[0]:
            parts["c"] = self.fill(CONDITIONS, depth - 1)
        texts = (t.format(**{k: v[i] for k, v in parts.items()}) for i, t in enumerate(chosen))
        return Both(*(f"({text})" for text in texts))

    def expression(self, depth=2):
        if depth <= 0 or self.random.random() < 0.25:
            return Both(*[self.random.choice(LEAVES)] * 2)
        c, python = self.fill(EXPRESSIONS, depth)
        return Both(f"u32{c}", f"({python} % 2**32)")

    def line(self, level, c, python):
        self.c.append("  " * level + c)
        self.python.append("    " * level + python)

    def body(self, level, head, together, in_loop):
        self.line(level, f"{head.c} {{", f"{head.python}:\n{'    ' * (level + 1)}pass")
        self.statements(level + 1, self.random.randint(1, 3), together, in_loop)
        self.c.append("  " * level + "}")

    def statements(self, level, count, together, in_loop):
        """`together`: every thread of the block runs these. `in_loop`: they may break."""
        for _ in range(count):
            kinds = ["assign"] * 4 + ["store", "store", "own", "leave"]
            kinds += ["if", "if", "loop", "loop"] * (level < 4) + ["exchange"] * 4 * together
            self.statement(self.random.choice(kinds), level, together, in_loop)

    def statement(self, kind, level, together, in_loop):
        choose, value, other = self.random.choice, self.expression(), self.expression(1)
        name, condition = choose(VARIABLES), self.fill(CONDITIONS, 2)
        if kind == "assign":
            self.line(level, f"{name} = {value.c};", f"{name} = {value.python}")
        elif kind == "own":
            self.line(
                level,
                f"own[{other.c} % 6] = {value.c};",
                f"own[{other.python} % 6] = {value.python}",
            )
        elif kind == "store":
            slot = self.random.randrange(SLOTS - len(VARIABLES))
            place = PLACES[slot % len(PLACES)].format(slot)
            self.line(
                level,
                f"out[{place}] = {value.c};",
                f"out[{place.replace('/', '//')}] = {value.python}",
            )
        elif kind == "leave":
            if ways := ["break", "continue"] * in_loop + ["return"] * (not self.cooperates):
                way = choose(ways)
                self.line(level, f"if {condition.c} {way};", f"if {condition.python}: {way}")
        elif kind == "if":
            self.body(level, Both(f"if {condition.c}", f"if {condition.python}"), False, in_loop)
            if self.random.random() < 0.5:
                self.body(level, Both("else", "else"), False, in_loop)
        elif kind == "loop":
            together = together and self.random.random() < 0.6
            i, bound = f"i{next(self.names)}", Both("m", "m") if together else other
            head = f"for (u32 {i} = 0, end = {bound.c} % 5; {i} < end; {i}++)"
            self.body(
                level, Both(head, f"for {i} in range({bound.python} % 5)"), together, not together
            )
        else:
            self.exchange(level, name, value, other, condition)

    def exchange(self, level, name, value, other, condition):
        whole_warps = math.prod(self.block) % 32 == 0
        kind = self.random.choice(
            ["board", "count"] + ["shuffle", "ballot", "part", "apart"] * whole_warps
        )
        c = {
            "board": f"board[t] = {value.c}; __syncthreads(); "
            f"{name} = board[{other.c} % threads]; __syncthreads();",
            "count": f"{name} = __syncthreads_count{condition.c};",
            "shuffle": f"{name} = __shfl_sync(~0u, {value.c}, {other.c} % 32);",
            "ballot": f"{name} = __ballot_sync(~0u, {condition.c});",
            "part": f"{{ bool in_part = {condition.c}; "
            f"u32 mask = __ballot_sync(~0u, in_part), v = {value.c}; "
            f"{name} = in_part ? __shfl_sync(mask, v, __ffs(mask) - 1) : v; }}",
            "apart": f"if {condition.c} {name} = __shfl_sync(~0u, {value.c}, {other.c} % 32); "
            f"else {name} = twist(__shfl_sync(~0u, {value.c}, {other.c} % 32), 0);",
        }[kind]
        given = condition if kind in ("count", "ballot") else value
        given = Both("", f"({condition.python}, {value.python})") if kind == "part" else given
        self.line(level, c, f"{name} = yield {kind!r}, {given.python}, {other.python}")


def _answer(kind, given, t, pick):
    warp = given[t - t % 32 :][:32]
    return {
        "barrier": lambda: None,
        "board": lambda: given[pick % len(given)],
        "count": lambda: sum(given),
        "shuffle": lambda: warp[pick % 32],
        "apart": lambda: warp[pick % 32],
        "part": lambda: next(v for inside, v in warp if inside) if given[t][0] else given[t][1],
        "ballot": lambda: sum(vote << lane for lane, vote in enumerate(warp)),
    }[kind]()


def _twist(x, n):
    for step in range(n % 4, 0, -1):
        x = x * 5 + step
    return x


def _reference(generator, inputs, scalars):
    threads, (width, height, _) = math.prod(generator.block), generator.block
    out, words = [0] * (SLOTS * 4 * threads), inputs.tolist()
    scope = dict(zip(("wide", "n", "m"), map(int, scalars), strict=True), out=out, twist=_twist)
    scope |= {
        "word": lambda i: words[i] if i < INPUTS else 0,
        "signed": lambda v: v - (v >> 31 << 32),
    }
    exec("\n".join(generator.python), scope)
    for block in range(4):
        running = [
            scope["thread"](
                t % width,
                t // width % height,
                t // width // height,
                t,
                block % 2,
                block * threads + t,
                threads,
            )
            for t in range(threads)
        ]
        requests = [next(thread) for thread in running]
        while requests:
            given, asked, requests = [request[1] for request in requests], requests, []
            for t, (kind, _, pick) in enumerate(asked):
                try:
                    requests.append(running[t].send(_answer(kind, given, t, pick)))
                except StopIteration:
                    continue
    return out


def source_of(generators):
    return PRELUDE + "\n".join(line for generator in generators for line in generator.c)


@lru_cache(1)
def case_of(generator):
    """The inputs, the scalars and the expected output."""
    numbers = np.random.default_rng(generator.seed)
    inputs = numbers.integers(0, 2**32, INPUTS, np.uint32) >> numbers.choice([0, 22, 27], INPUTS)
    inputs = inputs.astype(np.uint32)
    scalars = (
        np.uint64(2**32 * 77 - 100),
        np.uint32(numbers.choice(CONSTANTS)),
        np.uint32(numbers.integers(100)),
    )
    return inputs, scalars, _reference(generator, inputs, scalars)


def _launched(path, generator, swaps):
    """As a program would run it: in the first tier, or with native code for the later blocks."""
    inputs, scalars, expected = case_of(generator)
    out = np.zeros(len(expected), np.uint32)
    settings = {"CUBINKIT_OPTIMIZE": "never", "CUBINKIT_SWAP_TIERS": str(int(swaps))}
    with mock.patch.dict(os.environ, settings):
        runtime.load(path)[f"k{generator.seed}"][GRID, generator.block](inputs, out, *scalars)
    return out.tolist() == expected


def check(seeds, folder, runners, sm=80, swaps=False):
    """`sm` may be "ptx", to start from the compiler's PTX."""
    generators = [Generator(seed) for seed in seeds]
    source = source_of(generators)
    path = folder / "random.cubin"
    flags = ("-ptx", "-arch=sm_80") if sm == "ptx" else ("-cubin", f"-arch=sm_{sm}")
    old_cubin(source, path, sm) if sm == 70 else nvcc(source, path, *flags, "-w")
    build = DeviceModule(fatbin.read(path)[0].images, fatbin.Arch(80)).main
    for generator in generators:
        for mixed in {False, swaps}:
            assert _launched(path, generator, mixed), f"seed {generator.seed} for sm_{sm}, {mixed=}"
        inputs, scalars, expected = case_of(generator)
        optimize(program := build.lift(f"k{generator.seed}"))
        verify(program)
        lower(program.copy(), generator.block, check=verify)
        for runner in runners:
            out = np.zeros(len(expected), np.uint32)
            runner(program, GRID, generator.block, inputs, out, *scalars)
            assert out.tolist() == expected, (
                f"seed {generator.seed} for sm_{sm} on {runner.__name__}"
            )


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:3])
    ways = sys.argv[3:] or ARCHITECTURES
    for start in range(first, last + 1, BATCH):
        with tempfile.TemporaryDirectory() as scratch:
            check(
                range(start, min(start + BATCH, last + 1)),
                Path(scratch),
                [engines.native, engines.specialised, engines.one_lane],
                ways[start // BATCH % len(ways)],
                swaps=True,
            )
    print(f"seeds {first} to {last} agree")
