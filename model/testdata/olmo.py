"""Writes the tiny OLMo Hybrids, as fixtures.py does the other families. Run `python olmo.py`."""

from pathlib import Path

import torch
from fixtures import HYBRID, rotary, write
from safetensors.torch import load_file, save_file
from transformers import OlmoHybridConfig, OlmoHybridForCausalLM

SIZES = HYBRID | {"num_hidden_layers": 2, "linear_num_key_heads": 2, "linear_num_value_heads": 2}


def publish(name: str, config: OlmoHybridConfig) -> None:
    """Gives a saved model the tensors of the published ones, which transformers reads and does not write."""
    path = Path(__file__).with_name(name) / "model.safetensors"
    tensors = load_file(path)
    keys = config.linear_num_key_heads * config.linear_key_head_dim
    for index, layer_type in enumerate(config.layer_types):
        layer = f"model.layers.{index}."
        if layer_type == "full_attention":
            tensors[layer + "post_attention_layernorm.weight"] = tensors.pop(layer + "feedforward_layer_norm.weight")
        else:
            names = [f"{layer}linear_attn.{letter}_conv1d.weight" for letter in "qkv"]
            parts = torch.cat([tensors[name] for name in names]).tensor_split([keys, 2 * keys])
            tensors |= {name: part.clone() for name, part in zip(names, parts, strict=True)}
    save_file(tensors, path, {"format": "pt"})


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    published = OlmoHybridConfig(**SIZES | {"rope_parameters": {"rope_theta": None}})
    write("olmo_hybrid", OlmoHybridForCausalLM(published))
    publish("olmo_hybrid", published)

    # Its 19 channels of convolution are saved as 7, 7 and 5.
    unusual = {"linear_num_key_heads": 1, "linear_num_value_heads": 3, "linear_conv_kernel_dim": 3}
    unusual |= {"linear_key_head_dim": 5, "linear_value_head_dim": 3, "linear_allow_neg_eigval": False}
    unusual |= {"attention_bias": True, "tie_word_embeddings": True}
    resaved = OlmoHybridConfig(**SIZES | unusual | rotary(200) | {"rms_norm_eps": 0.01})
    write("olmo_hybrid-resaved", OlmoHybridForCausalLM(resaved))
