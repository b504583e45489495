"""Writes tiny random checkpoints beside this script, and what transformers computes from them.

Run `python fixtures.py` where torch and transformers 5.17 are installed. Each folder gets
expected.safetensors, with the input x and the output y of layer 1's token mixer in float32.
"""

import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from transformers import PreTrainedModel

HIDDEN, TOKENS = 24, 37
COMMON: dict[str, Any] = {
    "hidden_size": HIDDEN,
    "num_hidden_layers": 3,
    "vocab_size": 16,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
HYBRID = COMMON | {
    "layer_types": ["full_attention", "linear_attention", "linear_attention"],
    "intermediate_size": 4,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
}
QWEN = HYBRID | {
    "head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 6,
    "linear_value_head_dim": 5,
}
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 4, "shared_expert_intermediate_size": 4}
MAMBA = COMMON | {"num_heads": 4, "head_dim": 12, "state_size": 7, "chunk_size": 16, "n_groups": 1}


def normalise_by_group(mixer: torch.nn.Module) -> None:
    """Gives Mamba-2 the norm of its authors' code, which transformers' plain form lacks."""

    def forward(x: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
        groups = (x * torch.nn.functional.silu(z)).unflatten(-1, (mixer.n_groups, -1))
        normed = groups * (groups.square().mean(-1, keepdim=True) + mixer.norm.variance_epsilon).rsqrt()
        return normed.flatten(-2) * mixer.norm.weight

    mixer.norm.forward = forward


def write(name: str, model: PreTrainedModel, block: str, dtype: torch.dtype, shard_size: str = "1GB") -> None:
    """Saves a model with random weights, and its mixer's result."""
    for weight in model.parameters():
        weight.copy_((torch.randn_like(weight) * (0.3 if weight.dim() == 2 else 1)).to(dtype))
    model.eval()
    mixer = next(module for path, module in model.named_modules() if path.endswith("layers.1." + block))
    if model.config.model_type == "mamba2" and mixer.n_groups > 1:
        normalise_by_group(mixer)
    x = torch.randn(1, TOKENS, HIDDEN)
    y = mixer(x, None, None)[0] if name == "minimax" else mixer(x)

    folder = Path(__file__).with_name(name)
    shutil.rmtree(folder, ignore_errors=True)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    (folder / "generation_config.json").unlink(missing_ok=True)
    save_file({"x": x[0], "y": y[0].contiguous()}, folder / "expected.safetensors")


def write_hybrid_mambas() -> None:
    t = transformers
    shared = HYBRID | {"mamba_n_heads": 4, "mamba_d_state": 3, "mamba_n_groups": 2}
    granite = shared | {"mamba_expand": 1, "num_local_experts": 0, "shared_intermediate_size": 4}
    write("granite", t.GraniteMoeHybridModel(t.GraniteMoeHybridConfig(**granite)), "mamba", torch.bfloat16)

    falcon = shared | {"num_hidden_layers": 2, "head_dim": 2, "mamba_d_ssm": 8, "mamba_rms_norm": True}
    falcon |= {"mamba_norm_before_gate": False, "ssm_in_multiplier": 0.8, "ssm_multipliers": [0.5, 0.7, 0.9, 1.1, 1.3]}
    del falcon["layer_types"]
    write("falcon_h1", t.FalconH1Model(t.FalconH1Config(**falcon)), "mamba", torch.bfloat16)

    # transformers floors the step at time_step_min, which NVIDIA's code does not.
    nemotron = {"hybrid_override_pattern": "-M", "intermediate_size": 4, "time_step_min": 1e-30}
    nemotron |= {"mamba_num_heads": 4, "mamba_head_dim": 3, "ssm_state_size": 5, "n_groups": 2}
    write("nemotron_h", t.NemotronHModel(t.NemotronHConfig(**COMMON | nemotron)), "mixer", torch.bfloat16)


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    t = transformers
    write("mamba2", t.Mamba2ForCausalLM(t.Mamba2Config(**MAMBA)), "mixer", torch.bfloat16)
    unusual = {"n_groups": 2, "use_bias": True, "use_conv_bias": False, "conv_kernel": 3, "time_step_limit": (0.2, 1.5)}
    write("mamba2-groups", t.Mamba2Model(t.Mamba2Config(**MAMBA | unusual)), "mixer", torch.float32)

    minimax = HYBRID | {"num_attention_heads": 3, "head_dim": 6, "block_size": 8, "num_local_experts": 2}
    write("minimax", t.MiniMaxForCausalLM(t.MiniMaxConfig(**minimax)), "self_attn", torch.float16)

    qwen_next = t.Qwen3NextForCausalLM(t.Qwen3NextConfig(**QWEN | EXPERTS))
    write("qwen3_next", qwen_next, "linear_attn", torch.bfloat16, shard_size="12KB")
    write("qwen3_5_text", t.Qwen3_5ForCausalLM(t.Qwen3_5TextConfig(**QWEN)), "linear_attn", torch.float16)
    vision = {"depth": 1, "hidden_size": 4, "intermediate_size": 4, "num_heads": 1, "patch_size": 1}
    vision |= {"num_position_embeddings": 4, "out_hidden_size": HIDDEN}
    multimodal = t.Qwen3_5MoeConfig(text_config=QWEN | EXPERTS, vision_config=vision)
    write("qwen3_5_moe", t.Qwen3_5MoeForConditionalGeneration(multimodal), "linear_attn", torch.bfloat16)

    latent = {"kv_lora_rank": 4, "qk_rope_head_dim": 2, "qk_nope_head_dim": 2, "v_head_dim": 2}
    kimi = HYBRID | latent | {"linear_num_heads": 3, "linear_head_dim": 6, "mlp_layer_types": ["dense"] * 3}
    write("kimi_linear", t.KimiLinearForCausalLM(t.KimiLinearConfig(**kimi)), "self_attn", torch.bfloat16)
    write_hybrid_mambas()


if __name__ == "__main__":
    main()
