"""A pretrained sentence encoder in ONNX Runtime, on its CUDA provider against its CPU one."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"


def test_a_sentence_is_encoded():
    onnxruntime.disable_telemetry_events()
    onnxruntime.preload_dlls()
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    ids = np.array([tokenizer.encode("A warp is a vector of 32 lanes.").ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    path, found = hf_hub_download(MODEL, "onnx/model.onnx"), []
    for name, options in (("CPUExecutionProvider", {}), ("CUDAExecutionProvider", {"use_tf32": 0})):
        session = onnxruntime.InferenceSession(path, providers=[(name, options)])
        session.disable_fallback()
        assert session.get_providers()[0] == name
        found += session.run(["last_hidden_state"], inputs)
    np.testing.assert_allclose(found[1], found[0], atol=1e-4)
