"""Writes what fixtures.py would for the published form of OLMo Hybrid, whose modules have other names than its tensors.

Run `python olmo.py`.
"""

import torch
from fixtures import HERE, SERVED, write_gradients
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

NAME = "olmo_hybrid"
NORMS = {"input_layernorm": "attention_layer_norm", "post_attention_layernorm": "feedforward_layer_norm"}

if __name__ == "__main__":
    torch.manual_seed(0)
    write_gradients(SERVED / NAME)
    path = HERE / f"{NAME}.safetensors"
    tensors = load_file(path)
    config = AutoConfig.from_pretrained(SERVED / NAME)
    keys = config.linear_num_key_heads * config.linear_key_head_dim

    for kind in "gradient", "start":
        layer = f"{kind}/model.layers.0."  # the only linear one
        for module, stored in NORMS.items():
            tensors[f"{layer}{stored}.weight"] = tensors.pop(f"{layer}{module}.weight")
        joined = tensors.pop(layer + "linear_attn.conv1d.weight")
        parts = joined.tensor_split([keys, 2 * keys]) if kind == "gradient" else [joined] * 3
        for letter, part in zip("qkv", parts, strict=True):
            tensors[f"{layer}linear_attn.{letter}_conv1d.weight"] = part.clone()
    save_file(tensors, path)
