"""Times stock PyTorch's operators on `cuda` against `cpu` in float32. See docs/performance.md."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import click
import torch
from torch.nn import functional

ROUNDS, LEAST_SECONDS, PAUSE = 3, 0.1, 0.02
SIZES = ("small", "medium", "large")


class Operator(NamedTuple):
    """`shapes` gives those of the arguments for each of `sizes`."""

    run: Callable[..., torch.Tensor]
    shapes: Callable[[int], list[tuple[int, ...]]]
    sizes: tuple[int, int, int]
    type: torch.dtype = torch.float32
    tolerance: float = 1e-4


def _square(count: int) -> Callable[[int], list[tuple[int, ...]]]:
    return lambda n: [(n, n)] * count


def _rows(count: int) -> Callable[[int], list[tuple[int, ...]]]:
    return lambda n: [(n, 1024), *[(1024,)] * count]


def _images(n: int) -> list[tuple[int, ...]]:
    return [(n, 64, 28, 28), (64, 64, 3, 3)]


def _convolve(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return functional.conv2d(x, weights, padding=1)


def _normalise(x: torch.Tensor, *affine: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, x.shape[1:], *affine)


_PRODUCTS, _ROWS = (256, 512, 1024), (256, 1024, 4096)
OPERATORS = {
    "matmul": Operator(torch.matmul, _square(2), _PRODUCTS),
    "half-matmul": Operator(torch.matmul, _square(2), _PRODUCTS, torch.float16, 5e-3),
    "bfloat16-linear": Operator(
        functional.linear, lambda n: [(n, n), (n, n), (n,)], _PRODUCTS, torch.bfloat16, 4e-2
    ),
    "gemv": Operator(torch.mv, _rows(1), _ROWS),
    "conv": Operator(_convolve, _images, (1, 4, 16), tolerance=5e-3),
    "attention": Operator(
        functional.scaled_dot_product_attention,
        lambda n: [(1, 8, n, 64)] * 3,
        (128, 256, 512),
        torch.float16,
        1e-2,
    ),
    "layer-norm": Operator(_normalise, _rows(2), _ROWS),
    "softmax": Operator(lambda x: x.softmax(1), _rows(0), _ROWS),
    "gelu": Operator(functional.gelu, _rows(0), _ROWS),
    "bias-add": Operator(torch.add, _rows(1), _ROWS),
    "column-sum": Operator(lambda x: x.sum(0), _rows(0), _ROWS),
    "sort": Operator(lambda x: x.sort(1).values, _rows(0), (16, 64, 256)),
}


def best_seconds(run: Callable[..., torch.Tensor], args: list[torch.Tensor]) -> float:
    time.sleep(PAUSE)  # the last side's threads may still be spinning
    times: list[float] = []
    while sum(times) < LEAST_SECONDS:
        start = time.perf_counter()
        run(*args)
        if args[0].is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(it: Operator, size: int) -> tuple[float, float]:
    """The best seconds on `cuda` and on `cpu`."""
    torch.manual_seed(0)
    on_cpu = [torch.randn(shape).to(it.type).float() for shape in it.shapes(size)]
    on_cuda = [each.to(it.type).cuda() for each in on_cpu]
    expected, found = it.run(*on_cpu), it.run(*on_cuda).cpu().float()
    assert (found - expected).abs().max() <= it.tolerance * expected.abs().max()
    rounds = [[best_seconds(it.run, args) for args in (on_cuda, on_cpu)] for _ in range(ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return ours, theirs


@click.command(help=__doc__)
@click.option("--size", "sizes", multiple=True, type=click.Choice(SIZES), default=SIZES)
@click.argument("names", nargs=-1, type=click.Choice(list(OPERATORS)))
def main(sizes: tuple[str, ...], names: tuple[str, ...]) -> None:
    click.echo(f"{'':16}" + "".join(f"{size + ', ms':>12}{'speed':>8}" for size in sizes))
    rows = []
    for name in names or OPERATORS:
        it = OPERATORS[name]
        times = [measure(it, it.sizes[SIZES.index(size)]) for size in sizes]
        rows.append([theirs / ours for ours, theirs in times])
        cells = (f"{1e3 * ours:12.2f}{theirs / ours:8.3f}" for ours, theirs in times)
        click.echo(f"{name:16}" + "".join(cells))
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    click.echo(f"{'geometric mean':16}" + "".join(f"{each:20.3f}" for each in means))


if __name__ == "__main__":
    main()
