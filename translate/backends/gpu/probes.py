"""The self-test of an OpenCL device: what translated kernels rely on, with numpy's answers.

A probe is the body of a function of the thread's number `t` and its random words `x` and `y`.
It gives the same answer with sub-groups of 32 and of 64.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...contract import WARP_SIZE, Probe, SelfTest
from .device import with_head

# A group ends in a sub-group that is not full at a size of 64.
_GROUPS, _THREADS = 16, 160
_T = np.arange(_GROUPS * _THREADS, dtype=np.uint64)
_LOCAL = _T % _THREADS
_X, _Y = _WORDS = np.random.default_rng(0).integers(0, 1 << 32, (2, len(_T)), np.uint64)

_COMMON = f"""\
#define THREADS {_THREADS}
#define BOTH (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define RELAXED memory_order_relaxed, memory_scope_device
#define NORMAL(bits) as_float((bits) & 0x1fffffff | 0x30000000)
#define TINY(bits) as_float((bits) & 0x3fffff)
static uint first_lane(void) {{ return get_sub_group_local_id() & 32; }}
static uint swap(uint x, uint lane) {{ return sub_group_shuffle(x, lane & 31 | first_lane()); }}
static uint vote(bool holds) {{ return as_ulong(sub_group_ballot(holds).lo) >> first_lane(); }}
"""
_KERNEL = """\
IN_WARPS kernel void {entry}(ulong input, ulong output, local uint4* shared) {{
  const uint t = get_local_id(0), number = get_global_id(0);
  const uint x = GLOBAL(u64, input + 8 * number);
  const uint y = GLOBAL(u64, input + 8 * (number + get_global_size(0)));
  ulong result;
  {body}
  atomic_fetch_add_explicit(
      &GLOBAL(volatile atomic_uint, output + 8 * number), (uint)result, RELAXED);
  GLOBAL(u32, output + 8 * number + 4) = result >> 32;
}}
"""


class _Probe(NamedTuple):
    name: str
    body: str
    expected: Callable[[], Any]
    extension: str = ""


def _swapped(values: Any, lanes: Any) -> Any:
    return values[_T - _T % WARP_SIZE + lanes % WARP_SIZE]


def _votes(holds: Any) -> Any:
    return np.packbits(holds, bitorder="little").view(np.uint32).repeat(WARP_SIZE)


def _in_groups(reduce: Any, values: Any) -> Any:
    return reduce(values.reshape(_GROUPS, _THREADS), axis=1).repeat(_THREADS)


def _singles(bits: Any) -> Any:
    return bits.astype(np.uint32).view(np.float32)


def _normal(bits: Any) -> Any:
    return _singles(bits & 0x1FFFFFFF | 0x30000000)


def _tiny(bits: Any) -> Any:
    return _singles(bits & 0x3FFFFF)


def _bits(values: Any) -> Any:
    return values.view(f"u{values.itemsize}").astype(np.uint64)


def _uneven_loop() -> Any:
    """A warp goes round as often as its most eager lane."""
    values = _X
    for turn in range(4):
        is_here = turn < (_LOCAL >> 6) + (_Y & 1) + 1
        values = np.where(is_here, _swapped(values, _T ^ 1 << turn) ^ turn, values)
    return values


def _rounding_error() -> Any:
    x, y = _normal(_X), _normal(_Y)
    return _bits((x.astype(float) * y - x * y).astype(np.float32))


_PROBES = [
    _Probe("pointers into the host's memory", "result = upsample(y, x);", lambda: _Y << 32 | _X),
    _Probe(
        "sub-groups of consecutive work-items",
        "result = get_sub_group_local_id() == t % SUB_GROUP_SIZE &&"
        " get_sub_group_id() == t / SUB_GROUP_SIZE;",
        lambda: np.ones_like(_T),
    ),
    _Probe("shuffles", "result = swap(x, y);", lambda: _swapped(_X, _Y)),
    _Probe("ballots", "result = vote(x & 1);", lambda: _votes(_X % 2 == 1)),
    _Probe(
        "shuffles in a branch that only some sub-groups take",
        "result = x;\n  if (sub_group_any(t & 64)) result = swap(x, y);",
        lambda: np.where(_LOCAL & 64, _swapped(_X, _Y), _X),
    ),
    _Probe(
        "shuffles in a loop that sub-groups leave at different times",
        """uint value = x;
  for (uint turn = 0;; turn++) {
    const bool here = turn < (t >> 6) + (y & 1) + 1;
    if (!sub_group_any(here)) break;
    const uint other = swap(value, t ^ 1 << turn);
    if (here) value = other ^ turn;
  }
  result = value;""",
        _uneven_loop,
    ),
    _Probe(
        "lanes that come together after a divergent loop",
        """uint count = 0;
  for (uint rest = x & 255; rest; rest &= rest - 1) SHARED(volatile u32, 4 * t) = ++count;
  result = swap(count, y);""",
        lambda: _swapped(sum(_X >> bit & 1 for bit in range(8)), _Y),
    ),
    _Probe(
        "the lanes of a warp running in step",
        """SHARED(u32, 4 * t) = x;
  atomic_work_item_fence(CLK_LOCAL_MEM_FENCE, memory_order_acq_rel, memory_scope_sub_group);
  result = SHARED(u32, 4 * (t & ~31 | y & 31)) + (get_sub_group_local_id() >> 6);""",
        lambda: _swapped(_X, _Y),
    ),
    _Probe(
        "barriers and atomics in local memory",
        """if (!t) SHARED(u32, 0) = 0;
  work_group_barrier(BOTH);
  atomic_fetch_max_explicit(
      &SHARED(volatile atomic_uint, 0), x, memory_order_relaxed, memory_scope_work_group);
  work_group_barrier(BOTH);
  result = SHARED(u32, 0);""",
        lambda: _in_groups(np.max, _X),
    ),
    _Probe(
        "atomics among work-groups",
        "atomic_fetch_add_explicit(&GLOBAL(volatile atomic_uint, output + 8 * t), x, RELAXED);\n"
        "  result = 0;",
        lambda: np.pad(_X.reshape(_GROUPS, -1).sum(0) % (1 << 32), (0, len(_T) - _THREADS)),
    ),
    _Probe(
        "subnormal singles",
        "result = upsample(as_uint(TINY(x) + TINY(y)), as_uint(TINY(x) * NORMAL(y)));",
        lambda: _bits(_tiny(_X) + _tiny(_Y)) << 32 | _bits(_tiny(_X) * _normal(_Y)),
    ),
    _Probe(
        "correctly rounded division",
        "result = upsample(as_uint(NORMAL(x) / NORMAL(y)), as_uint(TINY(x) / NORMAL(y)));",
        lambda: _bits(_normal(_X) / _normal(_Y)) << 32 | _bits(_tiny(_X) / _normal(_Y)),
    ),
    _Probe(
        "correctly rounded square roots",
        "result = upsample(as_uint(sqrt(NORMAL(x))), as_uint(sqrt(TINY(x))));",
        lambda: _bits(np.sqrt(_normal(_X))) << 32 | _bits(np.sqrt(_tiny(_X))),
    ),
    _Probe(
        "products that are fused only where fma is called",
        "result = upsample(as_uint(fma(NORMAL(x), NORMAL(y), -(NORMAL(x) * NORMAL(y)))),\n"
        "                    as_uint(NORMAL(x) * NORMAL(x) + NORMAL(y)));",
        lambda: _rounding_error() << 32 | _bits(_normal(_X) * _normal(_X) + _normal(_Y)),
    ),
    _Probe(
        "conversions to halves",
        "u16 bits;\n  vstore_half_rte(NORMAL(x) * 0x1p-18f, 0, (private half*)&bits);\n"
        "  result = bits;",
        lambda: _bits((_normal(_X) * np.float32(2**-18)).astype(np.float16)),
    ),
    _Probe(
        "correctly rounded doubles",
        "result = as_ulong(sqrt((double)x) / ((double)y + 1) * 0x1p-1010);",
        lambda: _bits(np.sqrt(_X.astype(float)) / (_Y + 1.0) * 2.0**-1010),
        "cl_khr_fp64",
    ),
]


def self_test() -> SelfTest:
    kernels, probes = [_COMMON], list[Probe]()
    for number, (name, body, expected, extension) in enumerate(_PROBES):
        kernel = _KERNEL.format(entry=(entry := f"probe{number}"), body=body)
        kernels.append(f"#ifdef {extension}\n{kernel}#endif\n" if extension else kernel)
        probes.append(Probe(name, entry, extension, expected().astype(np.uint64).tobytes()))
    return SelfTest(with_head(*kernels), _GROUPS, _THREADS, 4 * _THREADS, _WORDS.tobytes(), probes)
