"""A quantised language model in llama.cpp, with every layer on the GPU against none."""

import json
import os
import re
import subprocess
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "distilbert/distilgpt2"
PROMPT = "The capital of France is"


def convert(path):
    config, tokenizer = (
        json.loads(Path(hf_hub_download(MODEL, f"{name}.json")).read_text())
        for name in ("config", "tokenizer")
    )
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_merges(merges)
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for theirs, values in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if name := names.get_name(theirs, try_suffixes=(".weight", ".bias")):
            # GPT-2 keeps its layers' matrices transposed.
            writer.add_tensor(name, values.T.copy() if name.startswith("blk.") else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run(*command, **changes):
    done = subprocess.run(command, env=os.environ | changes, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_it_generates_the_same_text(tmp_path):
    convert(whole := tmp_path / "f32.gguf")
    run("llama-quantize", whole, model := tmp_path / "q8.gguf", "Q8_0")
    generate = "llama-simple", "-m", model, "-n", "4", "-ngl", "99", PROMPT
    want, got = run(*generate, CUDA_VISIBLE_DEVICES=""), run(*generate)
    assert "CUDA0" not in want.stderr and re.search(r"offloaded (\d+)/\1 layers to GPU", got.stderr)
    assert got.stdout == want.stdout and len(want.stdout.split()) > len(PROMPT.split())
