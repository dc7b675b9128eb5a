"""A pretrained language model in CTranslate2, on `cuda` against the CPU."""

import ctypes
from importlib.resources import files

import ctranslate2
import numpy as np
from ctranslate2.converters import TransformersConverter
from transformers import AutoTokenizer

MODEL = "distilbert/distilgpt2"


def test_it_generates_the_same_text(tmp_path):
    # It wants CUDA 12's cuBLAS, and does not look for the wheel.
    ctypes.CDLL(str(files("nvidia.cublas") / "lib/libcublas.so.12"))
    folder = TransformersConverter(MODEL).convert(str(tmp_path / "model"))
    prompt = AutoTokenizer.from_pretrained(MODEL).tokenize("The capital of France is")
    want, got = (
        ctranslate2.Generator(folder, device).generate_batch(
            [prompt], max_length=4, include_prompt_in_result=False, return_scores=True
        )[0]
        for device in ("cpu", "cuda")
    )
    assert got.sequences == want.sequences and len(want.sequences[0]) == 4
    np.testing.assert_allclose(got.scores, want.scores, rtol=1e-3)
