"""cuDNN against numpy."""

import numpy as np
import pytest
from binding import Buffer, Library, assert_close, noise, wide, workspace
from numpy.lib.stride_tricks import sliding_window_view

dnn = Library("libcudnn.so.9", "cudnn")
TYPES = {"f4": 0, "f8": 1, "f2": 2}
ALGORITHMS = {"implicit": 0, "precomputed": 1, "gemm": 2, "fft": 4, "winograd": 6}
NCHW, CORRELATION, PLAIN_MATH = 0, 1, 3


def tensor(array):
    descriptor = dnn.create("CreateTensorDescriptor")
    dnn.SetTensor4dDescriptor(descriptor, NCHW, TYPES[array.dtype.str[1:]], *array.shape)
    return descriptor


def windows(x, padding, stride, fill=0):
    padded = np.pad(wide(x), [(0, 0), (0, 0), *[(padding, padding)] * 2], constant_values=fill)
    return sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::stride, ::stride]


def scales(dtype):
    return (np.array(each, "f8" if dtype == "f8" else "f4") for each in (1, 0))


@pytest.mark.parametrize(
    ("dtype", "algorithm"),
    [*(("f4", each) for each in ALGORITHMS), ("f8", "implicit"), ("f2", "precomputed")],
)
def test_convolution(dtype, algorithm):
    x, w = noise(dtype, 3, 8, 14, 11, order="C"), noise(dtype, 16, 8, 3, 3, order="C")
    want = np.einsum("nchwij,kcij->nkhw", windows(x, 1, 1), w)
    y, (one, zero) = np.zeros(want.shape, dtype), scales(dtype)
    handle, weights = dnn.create("Create"), dnn.create("CreateFilterDescriptor")
    dnn.SetFilter4dDescriptor(weights, TYPES[dtype], NCHW, *w.shape)
    form = dnn.create("CreateConvolutionDescriptor")
    dnn.SetConvolution2dDescriptor(form, *[1] * 6, CORRELATION, TYPES[one.dtype.str[1:]])
    dnn.SetConvolutionMathType(form, PLAIN_MATH)
    given = tensor(x), weights, form, tensor(y), ALGORITHMS[algorithm]
    size = dnn.size("GetConvolutionForwardWorkspaceSize", handle, *given)
    inputs = tensor(x), Buffer(x), weights, Buffer(w), form, ALGORITHMS[algorithm]
    dnn.ConvolutionForward(
        handle, one, *inputs, workspace(size), size, zero, tensor(y), dy := Buffer(y)
    )
    assert_close(dy.get(), want)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("mode", "reduce", "fill"), [(0, np.max, -np.inf), (1, np.mean, 0)])
def test_pooling(dtype, mode, reduce, fill):
    x = noise(dtype, 2, 5, 17, 12, order="C")
    want = reduce(windows(x, 1, 2, fill), axis=(4, 5))
    y, (one, zero) = np.zeros(want.shape, dtype), scales(dtype)
    form = dnn.create("CreatePoolingDescriptor")
    dnn.SetPooling2dDescriptor(form, mode, 0, 3, 3, 1, 1, 2, 2)
    dnn.PoolingForward(
        dnn.create("Create"), form, one, tensor(x), Buffer(x), zero, tensor(y), dy := Buffer(y)
    )
    assert_close(dy.get(), want, 4)
