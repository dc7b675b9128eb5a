"""A pretrained language model in Transformers, on `cuda` against the CPU."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"


def test_it_generates_the_same_text():
    prompt = AutoTokenizer.from_pretrained(MODEL)("The capital of France is", return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(MODEL).eval()
    options = {"max_new_tokens": 4, "output_logits": True, "return_dict_in_generate": True}
    want, got = (
        model.to(device).generate(**prompt.to(device), do_sample=False, **options)
        for device in ("cpu", "cuda")
    )
    assert got.sequences.is_cuda and got.sequences.tolist() == want.sequences.tolist()
    torch.testing.assert_close(
        torch.stack(got.logits).cpu(), torch.stack(want.logits), rtol=1e-4, atol=0
    )
