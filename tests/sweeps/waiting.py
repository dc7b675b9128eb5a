"""Seeded kernels in which lanes, warps or blocks wait for each other, in many ways.

The participants take turns in a shuffled order, so running them as they come would hang. Each
writes its number into a log, and the log must show that order.
"""

import random
import sys
import tempfile
from pathlib import Path

import click

from support.opencl import device_environment, launches_in
from support.toolkit import cubin_run, nvcc, old_cubin

ARCHITECTURES = (70, 75, 80, 86, 89, 90, 100, 120)
BATCH = 12
# Whether the word `turn` holds `mine`. `turns` are four words, of which `turn` is one.
POLLS = {
    "volatile": "*(volatile int*)turn == mine",
    "add": "atomicAdd(turn, 0) == mine",
    "swap": "atomicCAS(turn, mine, mine) == mine",
    "failing swap": "atomicCAS(turn, -1, -1) == mine",
    "change": "changes_to(turn, mine)",
    "acquire": "acquire(turn) == mine",
    "fence": "(__threadfence(), *turn == mine)",
    "block fence": "(__threadfence_block(), *(volatile int*)turn == mine)",
    "scan": "((volatile int*)turns)[step++ & 3] == mine",
    "call": "is_turn(turn, mine)",
}
# `POLL` is for one thread, and `AGREE(x)` tells a participant's threads what that one found.
LOOPS = {
    "while": "while (!AGREE(POLL)) {}",
    "flag": "for (bool done = false; !done;) { if (AGREE(POLL)) done = true; else step += 4; }",
    "nested": "for (int hits = 0; !hits;) for (int i = 0; i < rounds; i++) hits += AGREE(POLL);",
    "bounded": "for (long long i = 0; i < (long long)rounds << 50; i++) if (AGREE(POLL)) break;",
    "sleepy": "for (int i = 0; !AGREE(POLL); i++) if (i == -rounds) __nanosleep(20);",
    "skipping": "for (int i = 0;; i++) { if (i % rounds) continue; if (AGREE(POLL)) break; }",
    "memory": "for (int got[4] = {}, i = 0; !got[rounds]; i++) got[i / 4 & 3] |= AGREE(POLL);",
}
# A participant's number, whether a thread acts for it, and ways for its threads to agree.
SCOPES = {
    "lanes": ("threadIdx.x", "true", ["(x)"]),
    "warps": (
        "threadIdx.x / 32",
        "threadIdx.x % 32 == 0",
        ["(x)", "__any_sync(~0u, leads && (x))", "__shfl_sync(~0u, leads && (x), 0)"],
    ),
    "blocks": (
        "blockIdx.x",
        "threadIdx.x == 0",
        ["(x)", "__syncthreads_or(leads && (x))", "tell(leads, leads && (x))"],
    ),
}
HEAD = """
__device__ int acquire(int* p) {
  int value;
  asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(value) : "l"(p) : "memory");
  return value;
}
__device__ bool changes_to(int* p, int wanted) {
  int seen = *(volatile int*)p, before;
  if (seen != wanted) do before = seen, seen = atomicCAS(p, before, before); while (seen == before);
  return seen == wanted;
}
__device__ __noinline__ bool is_turn(volatile int* p, int mine) { return *p == mine; }
__device__ bool tell(bool leads, bool news) {
  __shared__ bool told;
  if (leads) told = news;
  __syncthreads();
  news = told;
  __syncthreads();
  return news;
}
"""
KERNEL = """
#define POLL ({poll})
#define AGREE(x) {agree}
extern "C" __global__ void k{seed}(int* global, const int* places, int* log, int rounds) {{
  __shared__ int shared[4];
  if (threadIdx.x < 4) shared[threadIdx.x] = global[threadIdx.x];
  __syncthreads();
  int *turns = {space}, *turn = turns + 2, me = {me}, mine = places[me], step = 0;
  bool leads = {leads};
  if ({takes_part}) {{ {loop} }}
  if (leads) log[mine] = me, __threadfence(), atomicExch(turn, mine + 1);
  {ending}
}}
#undef POLL
#undef AGREE
"""
RUN = """
import ast, sys
import numpy as np
from cubinkit import runtime
library = runtime.load(sys.argv[1])
for seed, grid, block, places in ast.literal_eval(sys.argv[2]):
    log, turns = np.full(len(places), -1, "i4"), np.array([-5, -5, 0, -5], "i4")
    try:
        library[f"k{seed}"][grid, block](turns, np.array(places, "i4"), log, 3)
        assert [places[each] for each in log] == sorted(places), log
    except (runtime.CudaError, AssertionError) as error:
        print(f"seed {seed}: {error}")
"""


def pattern(seed):
    """A kernel's source, and how to launch it."""
    chance = random.Random(seed)
    scope = chance.choice(list(SCOPES))
    me, leads, agreements = SCOPES[scope]
    agree = chance.choice(agreements)
    count = chance.randint(2, {"lanes": 40, "warps": 5, "blocks": 12}[scope])
    shapes = {"lanes": (1, max(count, 4)), "warps": (1, 32 * count), "blocks": (count, 64)}
    grid, block = shapes[scope]
    # That is a race, and ptxas may then make a warp's lanes wait for each other, on a GPU too.
    polls = [text for name, text in POLLS.items() if (name, scope) != ("fence", "lanes")]
    source = KERNEL.format(
        seed=seed,
        poll=chance.choice(polls),
        agree=agree,
        space="global" if scope == "blocks" else chance.choice(["global", "shared"]),
        me=me,
        leads=leads,
        takes_part="leads" if agree == "(x)" else "true",
        loop=chance.choice(list(LOOPS.values())),
        ending=chance.choice(["", "__syncthreads();"]),
    )
    count = block if scope == "lanes" else count
    return source, (seed, grid, block, chance.sample(range(count), count))


def failures(seeds, build, sub_group_size=None):
    """`build` is an architecture's number or "ptx", with "G" after it for a debug build.

    With a size of sub-group, each kernel must run on the OpenCL device.
    """
    sources, launches = zip(*map(pattern, seeds), strict=True)
    text, flags, target = HEAD + "".join(sources), ["-G"] * ("G" in build), build.rstrip("G")
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "waiting.bin")
        if target == "70":
            old_cubin(text, image, 70)
        else:
            kind = ["-ptx", "-arch=sm_80"] if target == "ptx" else ["-cubin", f"-arch=sm_{target}"]
            nvcc(text, image, *kind, *flags)
        options, env = ("--timeout", 10), {}
        if sub_group_size:
            options = "--backend", "opencl", "--sub-group-size", sub_group_size
            env = device_environment()
        done = cubin_run(*options, sys.executable, "-c", RUN, image, launches, env=env, timeout=900)
    assert done.returncode == 0, done.stderr
    assert not sub_group_size or launches_in(done.stderr) == (len(launches), 0), done.stderr
    return done.stdout.splitlines()


@click.command(help=__doc__)
@click.argument("first", default=0)
@click.argument("last", default=239)
@click.option("--build", "builds", multiple=True, help="Such as 90, 80G or ptx. Default: all.")
@click.option("--sub-group-size", type=click.Choice(["32", "64"]), help="Use the OpenCL device.")
def main(first, last, builds, sub_group_size):
    count = 0
    for build in builds or [*map(str, ARCHITECTURES), "80G", "ptx"]:
        for start in range(first, last + 1, 5 * BATCH):
            seeds = range(start, min(start + 5 * BATCH, last + 1))
            for line in failures(seeds, build, sub_group_size):
                print(f"{build}: {line}", flush=True)
                count += 1
    print(f"seeds {first} to {last}: {count} failures")
    sys.exit(bool(count))


if __name__ == "__main__":
    main()
