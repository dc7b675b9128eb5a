"""Shuffles, votes and reductions: by whole warps, by parts of them, and from different places."""

import math
import operator
from functools import partial, reduce

from .case import WARP, case, combinations, dotted
from .floating import extreme
from .numbers import FLOATS, join

PART = 0x3A5C_F017
# For each way to meet: the masks, and code around an instruction that has `MASK` for its own.
IN_PART = ".reg .pred %in; .reg .b32 %m; mov.u32 %t, %lanemask_eq; "
IN_PART += f"and.b32 %t, %t, {PART}; setp.ne.b32 %in, %t, 0"
SYNC_POINTS = {
    "whole": ([2**32 - 1], lambda code: code.replace("MASK", "-1")),
    "parts": (
        [PART, PART ^ 2**32 - 1],
        lambda code: f"{IN_PART}; selp.b32 %m, {PART}, {~PART}, %in; {code.replace('MASK', '%m')}",
    ),
    "places": (
        [2**32 - 1],
        lambda code: (
            f"{IN_PART}; @%in bra OTHER; {code}; st.volatile.global.b32 [%g], %t; bra DONE; "
            f"OTHER: st.volatile.global.b32 [%g+4], %t; {code}; DONE: mov.b32 %t, 0".replace(
                "MASK", "-1"
            )
        ),
    ),
}


def among(code, results, sources, model, sms=70, prepare=None):
    """`model` takes a lane, the lanes that it meets, and the sources of all."""
    for masks, surround in SYNC_POINTS.values():

        def each_lane(*columns, masks=masks):
            groups = [[lane for lane in range(WARP) if mask >> lane & 1] for mask in masks]
            own = (next(group for group in groups if lane in group) for lane in range(WARP))
            return [model(lane, group, *columns) for lane, group in enumerate(own)]

        case(surround(code), results, sources, each_lane, sms, warp=True, prepare=prepare)


def mask_of(lanes):
    return sum(1 << lane for lane in lanes)


def shuffle(mode, lane, group, values, steps, controls):
    step, clamp, segment = steps[lane] % 32, controls[lane] % 32, controls[lane] >> 8 & 31
    first, bound = lane & segment, lane & segment | clamp & ~segment
    source = {
        "up": lane - step,
        "down": lane + step,
        "bfly": lane ^ step,
        "idx": first | step & ~segment,
    }[mode]
    valid = source >= bound if mode == "up" else source <= bound
    source = source if valid else lane
    return values[source] if source in group else None, valid


def few_values(columns, chance):
    """Some warps agree, and the others have a few values between them."""
    (column,) = columns
    warps = [chance.sample(column, 1 + warp % 3) for warp in range(len(column) // WARP)]
    return [[chance.choice(values) for values in warps for _ in range(WARP)]]


for (mode,) in combinations("up down bfly idx"):
    among(
        f"shfl.sync.{mode}.b32 %d0|%d1, %a0, %a1, %a2, MASK",
        "b32 pred",
        "b32 b32 b32",
        partial(shuffle, mode),
    )

VOTES = {"all": all, "any": any, "uni": lambda votes: len(set(votes)) == 1}
for name, decide in VOTES.items():
    model = lambda lane, group, votes, f=decide: f([votes[other] for other in group])  # noqa: E731
    among(f"vote.sync.{name}.pred %d0, %a0, MASK", "pred", "pred", model, prepare=few_values)
among(
    "vote.sync.ballot.b32 %d0, !%a0, MASK",
    "b32",
    "pred",
    lambda lane, group, votes: mask_of(i for i in group if not votes[i]),
)


def peers(lane, group, values):
    return mask_of(other for other in group if values[other] == values[lane])


def all_equal(lane, group, values):
    equal = peers(lane, group, values) == mask_of(group)
    return mask_of(group) * equal, equal


for (t,) in combinations("b32 b64"):
    among(f"match.any.sync.{t} %d0, %a0, MASK", "b32", t, peers, prepare=few_values)
    among(f"match.all.sync.{t} %d0|%d1, %a0, MASK", "b32 pred", t, all_equal, prepare=few_values)

REDUCTIONS = {"add": operator.add, "min": min, "max": max}
REDUCTIONS |= {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
for name, function in REDUCTIONS.items():
    for t in ("s32", "u32") if name in ("add", "min", "max") else ("b32",):
        model = lambda lane, group, values, f=function: reduce(f, (values[i] for i in group))  # noqa: E731
        among(f"redux.sync.{name}.{t} %d0, %a0, MASK", t, t, model, 80)

for name, size, nan in combinations("min max", "_ abs", "_ NaN"):

    def reduce_singles(lane, group, codes, name=name, size=size, nan=nan):
        numbers = (FLOATS["f32"].value(codes[other]) for other in group)
        return FLOATS["f32"].code(
            extreme(name, nan, "", *(map(math.fabs, numbers) if size else numbers))
        )

    among(
        f"{dotted('redux.sync', name, size, nan)}.f32 %d0, %a0, MASK",
        "f32",
        "f32",
        reduce_singles,
        (100, 103),
    )

among(
    "elect.sync %d0|%d1, MASK",
    "b32 pred",
    "b32",
    lambda lane, group, _: (group[0], lane == group[0]),
    90,
)

for name, test in {
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}.items():
    masks = [join([test(other, lane) for other in range(WARP)], 1) for lane in range(WARP)]
    case(f"mov.b32 %d0, %lanemask_{name}", "b32", "b32", lambda _, masks=masks: masks, warp=True)
