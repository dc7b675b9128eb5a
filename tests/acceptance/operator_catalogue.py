"""PyTorch's catalogue of operators, on `cuda` against `cpu`. Run it under `cubin-run`.

It leaves out what PyTorch's own `test_compare_cpu` does, such as random and uninitialised results.
The tolerance is that test's, or the type's or the operator's own where that is wider.
"""

import argparse
import re
import sys
import warnings
from collections import Counter
from itertools import islice

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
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


def is_comparable(op, dtype, gradients):
    supported = op.supported_backward_dtypes if gradients else op.supported_dtypes
    if not all(dtype in supported(device) for device in ("cpu", "cuda")):
        return False
    tests = (getattr(each, "test_name", None) for each in op.decorators)
    return "test_compare_cpu" not in tests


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
    """With its strides and its place in its storage, which some operators look at."""
    if isinstance(value, torch.dtype) and widened and value.is_floating_point:
        return torch.float64
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return device
    if not isinstance(value, torch.Tensor):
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


def largest_error(found, exact):
    pairs = zip(tensors(found), tensors(exact), strict=True)
    errors = ((x.to_dense().to(y.dtype) - y.to_dense()).abs().nan_to_num() for x, y in pairs)
    return max(float(each.max()) for each in errors if each.numel())


def difference(op, sample, gradients, found, expected):
    """Each side's distance from the result in double precision tells rounding from a fault."""
    try:
        exact = run(op, sample, "cpu", gradients, widened=True)
        ours, theirs = (largest_error(each, exact) for each in (found, expected))
    except (RuntimeError, ValueError, TypeError):
        return "differs"
    return f"differs; from doubles, cuda is {ours:.2g} away and cpu {theirs:.2g}"


def miss(op, dtype, gradients, count):
    for sample in islice(op.sample_inputs("cpu", dtype, requires_grad=gradients), count):
        expected = run(op, sample, "cpu", gradients)
        try:
            found = run(op, sample, "cuda", gradients)
        except (RuntimeError, TypeError) as error:
            return f"fails: {error}".splitlines()[0]
        try:
            torch.testing.assert_close(found, expected, equal_nan=True, **tolerance(op, dtype))
        except AssertionError:
            return difference(op, sample, gradients, found, expected)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PASSES)
    parser.add_argument("--match", default="", help="Only operators whose name has this pattern.")
    parser.add_argument("--samples", type=int, default=2, help="Of each operator.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.backends.cudnn.allow_tf32 = False
    tried, missed = Counter(), Counter()
    for name in options.only or PASSES:
        for op in op_db:
            if re.search(options.match, op.full_name) and is_comparable(op, *PASSES[name]):
                try:
                    cause = miss(op, *PASSES[name], options.samples)
                except RuntimeError as error:
                    cause = f"fails on cpu: {error}".splitlines()[0]
                tried[name] += 1
                if cause:
                    missed[name] += 1
                    print(f"{name} {op.full_name}: {cause}", flush=True)
        print(f"{name}: {tried[name] - missed[name]} of {tried[name]} agree", flush=True)
    sys.exit(missed.total() > (1 - LEAST_SHARE) * tried.total())


if __name__ == "__main__":
    main()
