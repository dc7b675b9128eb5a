"""cuFFT against numpy."""

import numpy as np
import pytest
from binding import Buffer, Library, assert_close, noise, wide

fft = Library("libcufft.so.12", "cufft")
CODES = {"R2C": 0x2A, "C2R": 0x2C, "C2C": 0x29, "D2Z": 0x6A, "Z2D": 0x6C, "Z2Z": 0x69}
SHAPES = [(64,), (105,), (1009,), (32768,), (16, 32), (15, 21), (8, 16, 4), (5, 9, 7)]
shapes = pytest.mark.parametrize("shape", SHAPES, ids=str)


def transform(kind, shape, source, target, *direction):
    plan = np.zeros((), "i4")
    layout = None, 1, 0, None, 1, 0
    fft.PlanMany(plan, len(shape), np.array(shape, "i4"), *layout, CODES[kind], len(source))
    getattr(fft, "Exec" + kind)(int(plan), Buffer(source), result := Buffer(target), *direction)
    found = result.get()
    fft.Destroy(int(plan))
    return found


@shapes
@pytest.mark.parametrize(("kind", "dtype"), [("C2C", "c8"), ("Z2Z", "c16")])
def test_complex(kind, dtype, shape):
    x, axes = noise(dtype, 3, *shape, order="C"), range(1, len(shape) + 1)
    assert_close(transform(kind, shape, x, x, -1), np.fft.fftn(wide(x), axes=axes))
    assert_close(transform(kind, shape, x, x, 1), np.fft.ifftn(wide(x), axes=axes, norm="forward"))


@shapes
@pytest.mark.parametrize(
    ("forward", "back", "real", "pair"), [("R2C", "C2R", "f4", "c8"), ("D2Z", "Z2D", "f8", "c16")]
)
def test_real(forward, back, real, pair, shape):
    x = noise(real, 3, *shape, order="C")
    spectrum = np.fft.rfftn(wide(x), axes=range(1, len(shape) + 1))
    narrow = spectrum.astype(pair, order="C")
    assert_close(transform(forward, shape, x, 0 * narrow), spectrum)
    assert_close(transform(back, shape, narrow, 0 * x), wide(x) * np.prod(shape))
