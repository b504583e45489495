"""Writes the fixtures of Kimi Linear, MiniMax and Nemotron-H with experts, as fixtures.py does the others."""

import json
from pathlib import Path
from types import MethodType
from typing import Any

import torch
import transformers
from fixtures import COMMON, HYBRID, rotary, write
from transformers import PreTrainedModel

LAYERS = {"num_hidden_layers": 3, "layer_types": ["linear_attention", "full_attention", "linear_attention"]}
KIMI = COMMON | LAYERS | {"intermediate_size": 7, "moe_intermediate_size": 3, "num_experts_per_tok": 3}
KIMI |= {"linear_num_heads": 2, "linear_head_dim": 5, "linear_conv_kernel_dim": 3, "num_local_experts": 6}
KIMI |= {"num_attention_heads": 3, "num_key_value_heads": 3, "kv_lora_rank": 7, "v_head_dim": 5}
KIMI |= {"qk_nope_head_dim": 4, "qk_rope_head_dim": 3, "rms_norm_eps": 0.01}
MINIMAX = HYBRID | LAYERS | {"num_attention_heads": 3, "num_key_value_heads": 1, "head_dim": 6, "block_size": 8}
MINIMAX |= {"num_local_experts": 4, "intermediate_size": 3, "mlp_alpha_factor": 1.4, "mlp_beta_factor": 0.7}
MINIMAX |= {"linear_attn_alpha_factor": 1.9, "linear_attn_beta_factor": 1.2}
MINIMAX |= {"full_attn_alpha_factor": 0.8, "full_attn_beta_factor": 1.6}
NEMOTRON = HYBRID | {"mamba_num_heads": 4, "mamba_head_dim": 3, "ssm_state_size": 5, "n_groups": 2, "chunk_size": 32}
NEMOTRON |= {"n_routed_experts": 6, "moe_intermediate_size": 4, "moe_shared_expert_intermediate_size": 5}


def with_corrections(model: PreTrainedModel) -> PreTrainedModel:
    """Gives each router a bias that changes its choices."""
    for name, buffer in model.named_buffers():
        if name.endswith("e_score_correction_bias"):
            buffer.copy_((0.2 * torch.randn_like(buffer)).bfloat16())
    return model


def write_kimis() -> None:
    t = transformers
    groups = {"n_group": 3, "topk_group": 2}
    write("kimi_linear", with_corrections(t.KimiLinearForCausalLM(t.KimiLinearConfig(**KIMI | groups))))

    # With some seeds the terms of A_log's gradient nearly cancel, and autograd's own is then off by over 1e-4.
    torch.manual_seed(1)
    unusual: dict[str, Any] = {"q_lora_rank": 6, "attention_bias": True, "n_shared_experts": 2}
    unusual |= {"norm_topk_prob": False, "routed_scaling_factor": 0.8, "tie_word_embeddings": True}
    unusual |= {"num_hidden_layers": 2, "layer_types": ["full_attention", "linear_attention"]}
    unusual |= {"mlp_layer_types": ["sparse", "dense"]}
    model = with_corrections(t.KimiLinearForCausalLM(t.KimiLinearConfig(**KIMI | unusual)))
    write("kimi_linear-ranks", model, save_original_format=False)


def authors_layer(layer: torch.nn.Module, h: torch.Tensor, **arguments: object) -> torch.Tensor:
    """Is a layer of MiniMax without postnorm."""
    mixed, _ = layer.self_attn(hidden_states=layer.input_layernorm(h), **arguments)
    h = layer.attn_alpha_factor * h + layer.attn_beta_factor * mixed
    return layer.mlp_alpha_factor * h + layer.mlp_beta_factor * layer.mlp(layer.post_attention_layernorm(h))


def write_authors_minimax() -> None:
    """Sets transformers' model up to follow the keys of the authors' config, and saves it with those."""
    t = transformers
    base, heads, width, rotated = 50, 3, 6, 4
    model = t.MiniMaxForCausalLM(t.MiniMaxConfig(**MINIMAX | rotary(base)))

    # transformers pairs channel i with i + width/2, and the authors with i + rotated/2. So the pair of
    # channels that does not turn is moved from the end of each head to the ends of its halves.
    turning = base ** -(torch.arange(0, rotated, 2) / rotated)
    model.model.rotary_emb.inv_freq.copy_(torch.cat([turning, torch.zeros(1)]))
    order = [0, 1, 4, 2, 3, 5]
    attention = model.model.layers[1].self_attn
    for projection in attention.q_proj, attention.k_proj:
        projection.register_forward_hook(lambda _, __, y: y.unflatten(-1, (-1, width))[..., order].flatten(-2))

    alibi_slopes = torch.tensor([2**-4, 2**-8, 2**-2]).view(heads, 1, 1)
    for index, layer in enumerate(model.model.layers):
        layer.forward = MethodType(authors_layer, layer)
        if layer.block_type == "linear_attention":
            slopes = alibi_slopes * (1 - index / (len(model.model.layers) - 1) + 1e-5)
            names = ["slope_rate", "query_decay", "key_decay", "diagonal_decay"]
            for name, table in zip(names, [slopes, *layer.self_attn.decay_factors(slopes)], strict=True):
                layer.self_attn.register_buffer(name, table, persistent=False)
    write("minimax_m1", model)

    path = Path(__file__).with_name("minimax_m1") / "config.json"
    config = json.loads(path.read_text())
    for name, authors_name in {"linear_attn": "linear_attention", "full_attn": "full_attention", "mlp": "mlp"}.items():
        for factor in "alpha", "beta":
            config[f"layernorm_{authors_name}_{factor}"] = config.pop(f"{name}_{factor}_factor")
    config["attn_type_list"] = [int(kind == "full_attention") for kind in config.pop("layer_types")]
    config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
    config |= {"model_type": "minimax_m1", "architectures": ["MiniMaxM1ForCausalLM"], "rotary_dim": rotated}
    config |= {"shared_intermediate_size": 0, "shared_moe_mode": "sigmoid"}
    path.write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")


def write_minimaxes() -> None:
    write("minimax", transformers.MiniMaxForCausalLM(transformers.MiniMaxConfig(**MINIMAX)))
    write_authors_minimax()


def nemotron(**keys: object) -> PreTrainedModel:
    model = transformers.NemotronHForCausalLM(transformers.NemotronHConfig(**NEMOTRON | keys))
    for layer in model.model.layers:
        layer.mixer.time_step_limit = model.config.time_step_limit  # as in NVIDIA's code
    return with_corrections(model)


def write_nemotrons() -> None:
    write("nemotron_h-experts", nemotron(hybrid_override_pattern="ME*E", routed_scaling_factor=2.5))
    latent = nemotron(hybrid_override_pattern="EM", moe_latent_size=7, mlp_bias=True, n_group=2, norm_topk_prob=False)
    write("nemotron_h-latent", latent)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for group in write_kimis, write_minimaxes, write_nemotrons:
        torch.manual_seed(0)
        group()
