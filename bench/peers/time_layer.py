"""transformers: a whole Qwen3.5 layer of the sizes that package bench times, in two types."""

import timeit
from functools import partial

import torch
import transformers
from harness import HEADS, RUNS, THREADS, WIDTH, report
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5GatedDeltaNet

HIDDEN, PROMPT = 1024, 1024


def race_layer(type_name: str) -> None:
    config = transformers.Qwen3_5TextConfig(
        hidden_size=HIDDEN,
        num_hidden_layers=1,
        layer_types=["linear_attention"],
        linear_num_key_heads=HEADS,
        linear_num_value_heads=HEADS,
        linear_key_head_dim=WIDTH,
        linear_value_head_dim=WIDTH,
    )
    dtype, peer = getattr(torch, type_name), f"transformers-{transformers.__version__}-{type_name}"
    mixer, prompt = Qwen3_5GatedDeltaNet(config, 0).to(dtype), torch.randn(1, PROMPT, HIDDEN).to(dtype)
    report(peer, "layer=prefill", timeit.repeat(partial(mixer, prompt), number=1, repeat=RUNS), "LayerPrefill")

    cached = partial(mixer, cache_params=transformers.DynamicCache(config=config))
    cached(prompt)
    report(peer, "layer=step", timeit.repeat(partial(cached, prompt[:, :1]), number=1, repeat=300), "LayerStep")


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    race_layer("float32")
    race_layer("bfloat16")
