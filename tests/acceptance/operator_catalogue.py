"""PyTorch's catalogue of operators, on `cuda` against `cpu`. Run it under `cubin-run`.

It leaves out what PyTorch's own `test_compare_cpu` does, such as uninitialised results; operators
that only one device has; and those that draw random numbers. The tolerance is that test's, or the
type's or the operator's own where that is wider.

The CPU's kernels for 16 bits often round more than the GPU's. So an operator that differs from
those is also compared with the CPU's result in double precision, and is counted apart. So is
one whose indices differ from the CPU's but select equal elements, whose order PyTorch leaves open.
"""

import argparse
import re
import sys
import warnings
from collections import Counter
from itertools import islice

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import (
    onlyCPU,
    onlyCUDA,
    precisionOverride,
    toleranceOverride,
)
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

PASSES = {
    "float32": (torch.float32, False),
    "half": (torch.half, False),
    "bfloat16": (torch.bfloat16, False),
    "int64": (torch.int64, False),
    "gradients": (torch.float32, True),
}
COMPARE_CPU_TOLERANCE, LEAST_SHARE = 1e-3, 0.99
OK, NEARER = "agrees", "agrees only with the CPU in double precision"
TIED = "agrees but for the order of equal elements"
# Operators that give the indices of ranked elements, with the place of `dim` among their arguments.
RANKING = {"sort": 0, "argsort": 0, "topk": 1, "kthvalue": 1}


def is_comparable(op, dtype, gradients):
    supported = op.supported_backward_dtypes if gradients else op.supported_dtypes
    if not all(dtype in supported(device) for device in ("cpu", "cuda")):
        return False
    packet = getattr(torch.ops.aten, op.name, None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    if overloads and all(torch.Tag.nondeterministic_seeded in each.tags for each in overloads):
        return False
    tests = (getattr(each, "test_name", None) for each in op.decorators)
    return "test_compare_cpu" not in tests and {onlyCPU, onlyCUDA}.isdisjoint(op.decorators)


def tolerance(op, dtype):
    pairs = [default_tolerances(dtype), (COMPARE_CPU_TOLERANCE,) * 2]
    for each in (it for info in op.decorators for it in getattr(info, "decorators", [info])):
        if isinstance(each, toleranceOverride) and dtype in each.d:
            pairs.append((each.d[dtype].rtol, each.d[dtype].atol))
        if isinstance(each, precisionOverride) and dtype in each.d:
            pairs.append((0, each.d[dtype]))
    return dict(zip(("rtol", "atol"), map(max, zip(*pairs, strict=True)), strict=True))


def tensors(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def moved(value, device, widened):
    """With its strides and its place in its storage, which some operators look at.

    A sample is made for `cuda`, so a tensor that it has on the CPU must stay there.
    """
    if isinstance(value, torch.dtype) and widened and value.is_floating_point:
        return torch.float64
    if isinstance(value, torch.device | str) and str(value).startswith("cuda"):
        return device
    if not isinstance(value, torch.Tensor) or value.is_cpu:
        return value
    dtype = torch.float64 if widened and value.is_floating_point() else value.dtype
    if value.layout != torch.strided:
        return value.detach().to(device, dtype, copy=True).requires_grad_(value.requires_grad)
    whole = value.detach().as_strided([value.untyped_storage().nbytes() // value.itemsize], [1], 0)
    place = value.shape, value.stride(), value.storage_offset()
    return whole.to(device, dtype, copy=True).as_strided(*place).requires_grad_(value.requires_grad)


def run(op, sample, device, gradients, widened=False):
    given = sample.input, sample.args, sample.kwargs
    first, args, options = given = tree_map(lambda each: moved(each, device, widened), given)
    result = sample.output_process_fn_grad(op(first, *args, **options))
    if gradients:
        inputs = [each for each in tensors(given) if each.requires_grad]
        outputs = [each for each in tensors(result) if each.requires_grad]
        weights = [*map(weights_for, outputs)]
        result = outputs and torch.autograd.grad(outputs, inputs, weights, allow_unused=True)
    return tree_map_only(torch.Tensor, lambda each: each.detach().cpu(), result)


def weights_for(output):
    weights = torch.rand(output.shape, generator=torch.Generator().manual_seed(0)) + 0.5
    return weights.to(output.device, output.dtype)


def comparison(op, dtype, found, expected):
    try:
        options = tolerance(op, dtype) | {"equal_nan": True, "check_dtype": False}
        torch.testing.assert_close(found, expected, **options)
    except AssertionError as error:
        return next((each for each in str(error).splitlines() if "absolute" in each), "differs")
    return OK


def selection(op, sample, result):
    """A ranking's values, the elements that its indices select, and whether those are distinct."""
    *values, indices = tensors(result)
    place, source = RANKING[op.name], sample.input.detach().cpu()
    dim = sample.args[place] if len(sample.args) > place else sample.kwargs.get("dim", -1)
    if indices.ndim < source.ndim:
        indices = indices.unsqueeze(dim)
    return values, source.gather(dim, indices), indices.sort(dim).values.diff(dim=dim).all()


def differs_in_ties(op, sample, found, expected):
    if op.name not in RANKING or sample.kwargs.get("stable"):
        return False
    ours, theirs = (tensors(selection(op, sample, each)) for each in (found, expected))
    return all(map(torch.equal, ours, theirs))


def verdict(op, dtype, gradients, count):
    worst = OK
    for sample in islice(op.sample_inputs("cuda", dtype, requires_grad=gradients), count):
        found, expected = (run(op, sample, device, gradients) for device in ("cuda", "cpu"))
        if (cause := comparison(op, dtype, found, expected)) == OK:
            continue
        if not gradients and differs_in_ties(op, sample, found, expected):
            worst = TIED
            continue
        if not dtype.is_floating_point or dtype.itemsize > 2:
            return cause
        if (cause := comparison(op, dtype, found, run(op, sample, "cpu", gradients, True))) != OK:
            return cause
        worst = NEARER
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PASSES)
    parser.add_argument("--match", default="", help="Only operators whose name has this pattern.")
    parser.add_argument("--samples", type=int, default=2, help="Of each operator.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    total = Counter()
    for name in options.only or PASSES:
        counts = Counter()
        for op in op_db:
            if re.search(options.match, op.full_name) and is_comparable(op, *PASSES[name]):
                try:
                    found = verdict(op, *PASSES[name], options.samples)
                except RuntimeError as error:
                    found = f"fails: {error}".splitlines()[0]
                counts[found] += 1
                if found != OK:
                    print(f"{name} {op.full_name}: {found}", flush=True)
        apart = f"{counts[TIED]} but for ties, and {counts[NEARER]} with doubles"
        print(f"{name}: of {counts.total()}, {counts[OK]} agree, {apart}")
        total += counts
    sys.exit(total[OK] + total[TIED] + total[NEARER] < LEAST_SHARE * total.total())


if __name__ == "__main__":
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        main()
