"""One job for a process of its own: `models.py NAME DEVICE OUTPUT`. `first_runs.py` times these."""

import sys
import time
import warnings

import torch

SENTENCES = ["A first run should be as quick as a second.", "Nothing here has a GPU."]


def encoder(device: str) -> torch.Tensor:
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    words = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    return AutoModel.from_pretrained(name).to(device)(**words.to(device)).last_hidden_state


def generator(device: str) -> torch.Tensor:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    name, prompt = "google-t5/t5-small", f"translate English to German: {SENTENCES[0]}"
    words = AutoTokenizer.from_pretrained(name)(prompt, return_tensors="pt").to(device)
    model = AutoModelForSeq2SeqLM.from_pretrained(name).to(device)
    return model.generate(**words, min_new_tokens=8, max_new_tokens=8)


def vision(device: str) -> torch.Tensor:
    from transformers import AutoModel

    image = torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    model = AutoModel.from_pretrained("facebook/dinov2-small").to(device)
    return model(pixel_values=image.to(device)).pooler_output


def operators(device: str) -> None:
    """Two samples of each operator of PyTorch's catalogue. Prints its seconds and verdict."""
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.utils._pytree import tree_map_only

    warnings.simplefilter("ignore")
    torch.zeros(1, device=device)
    for op in (each for each in op_db if each.supports_dtype(torch.float32, "cuda")):
        if not op.supports_dtype(torch.float32, "cpu"):
            continue
        spent, verdict = 0.0, "ok"
        for _, sample in zip(range(2), op.sample_inputs("cpu", torch.float32), strict=False):
            given = sample.input, sample.args, sample.kwargs
            first, args, options = tree_map_only(torch.Tensor, lambda it: it.to(device), given)
            start = time.perf_counter()
            try:
                found = tree_map_only(torch.Tensor, torch.Tensor.cpu, op(first, *args, **options))
                spent += time.perf_counter() - start
                expected = op(sample.input, *sample.args, **sample.kwargs)
                torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3, equal_nan=True)
            except AssertionError:
                verdict = "differs"
            except Exception as error:
                verdict = f"fails: {error}".splitlines()[0]
        print(f"{op.name}.{op.variant_test_name}".replace(" ", "_"), spent, verdict, flush=True)


if __name__ == "__main__":
    job, device, output = sys.argv[1:]
    with torch.no_grad():
        result = globals()[job](device)
    if result is not None:
        torch.save(result.cpu(), output)
