"""Writes tiny random language models beside this script, and what transformers computes from them.

Run `python fixtures.py [GROUP...]` where torch and transformers 5.17 or later are installed. Each folder gets
expected.safetensors, with some tokens, their logits in float32, and a greedy continuation of the first few.
Between them the models have every optional setting, and every way to store experts.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from transformers import PreTrainedModel

# The tokens reach into a third page of the cache.
HIDDEN, VOCABULARY, TOKENS = 20, 19, 133
PROMPT, GREEDY = 7, 12

COMMON: dict[str, Any] = {"hidden_size": HIDDEN, "vocab_size": VOCABULARY, "eos_token_id": 2, "pad_token_id": 0}
HYBRID = COMMON | {
    "intermediate_size": 9,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 4,
    "max_position_embeddings": 1000,
}
THREE_LAYERS = {"num_hidden_layers": 3, "layer_types": ["full_attention", "linear_attention", "full_attention"]}
QWEN = HYBRID | THREE_LAYERS
QWEN |= {"num_attention_heads": 3, "num_key_value_heads": 1, "head_dim": 8, "linear_conv_kernel_dim": 3}
QWEN |= {"linear_num_key_heads": 1, "linear_num_value_heads": 3, "linear_key_head_dim": 7, "linear_value_head_dim": 5}
QWEN_EXPERTS = {"num_experts": 5, "num_experts_per_tok": 3, "moe_intermediate_size": 3}
QWEN_EXPERTS |= {"shared_expert_intermediate_size": 6}
MAMBA = {"mamba_n_heads": 4, "mamba_d_state": 5, "mamba_chunk_size": 32}
GRANITE = HYBRID | THREE_LAYERS | MAMBA | {"shared_intermediate_size": 7, "attention_multiplier": 0.4}
GRANITE |= {"embedding_multiplier": 1.7, "residual_multiplier": 0.6, "logits_scaling": 1.5}
FALCON = HYBRID | MAMBA | {"num_hidden_layers": 2, "mamba_d_ssm": 12, "mlp_multipliers": [1.3, 0.7]}
FALCON |= {"ssm_multipliers": [0.6, 1.4, 0.9, 1.2, 0.8], "ssm_in_multiplier": 0.75, "ssm_out_multiplier": 1.15}
FALCON |= {"attention_in_multiplier": 0.85, "attention_out_multiplier": 1.35, "key_multiplier": 1.6}
FALCON |= {"embedding_multiplier": 2.1, "lm_head_multiplier": 0.55}


def rotary(base: float, **more: object) -> dict[str, Any]:
    return {"rope_parameters": {"rope_type": "default", "rope_theta": base} | more}


def write(name: str, model: PreTrainedModel, dtype: torch.dtype = torch.bfloat16, **saving: object) -> None:
    """Saves a model with random weights, and its results."""
    for weight in model.parameters():
        weight.copy_((torch.randn_like(weight) * (0.25 if weight.dim() > 1 else 0.7)).to(dtype))
    model.eval()
    model.set_experts_implementation("eager")  # the default needs sizes that are multiples of 4
    tokens = torch.randint(VOCABULARY, (TOKENS,))
    logits = model(tokens[None], use_cache=False).logits[0]
    text = tokens[:PROMPT]
    for _ in range(GREEDY):
        text = torch.cat([text, model(text[None], use_cache=False).logits[0, -1:].argmax(-1)])

    folder = Path(__file__).with_name(name)
    shutil.rmtree(folder, ignore_errors=True)
    model.to(dtype).save_pretrained(folder, **saving)
    (folder / "generation_config.json").unlink(missing_ok=True)
    save_file({"tokens": tokens, "logits": logits, "greedy": text[PROMPT:]}, folder / "expected.safetensors")


def write_qwens() -> None:
    t = transformers
    text = QWEN | rotary(500, partial_rotary_factor=0.75, mrope_section=[1, 1, 1]) | {"tie_word_embeddings": True}
    vision = {"depth": 0, "hidden_size": 2, "num_heads": 1, "patch_size": 1, "num_position_embeddings": 4}
    vision |= {"out_hidden_size": HIDDEN}
    multimodal = t.Qwen3_5Config(text_config=text, vision_config=vision, tie_word_embeddings=True)
    write("qwen3_5", t.Qwen3_5ForConditionalGeneration(multimodal))

    moe = t.Qwen3_5MoeTextConfig(**QWEN | QWEN_EXPERTS | {"attention_bias": True})
    write("qwen3_5_moe", t.Qwen3_5MoeForCausalLM(moe), torch.float16, save_original_format=False)

    unusual = {"norm_topk_prob": False, "mlp_only_layers": [1]}
    write("qwen3_next", t.Qwen3NextForCausalLM(t.Qwen3NextConfig(**QWEN | QWEN_EXPERTS | unusual)))


def write_mambas() -> None:
    t = transformers
    mamba = COMMON | {"num_hidden_layers": 2, "num_heads": 5, "head_dim": 8, "state_size": 6, "n_groups": 1}
    write("mamba2", t.Mamba2ForCausalLM(t.Mamba2Config(**mamba)), torch.float32)

    dense = {"num_local_experts": 0, "position_embedding_type": "rope", "mamba_n_groups": 2, "mamba_proj_bias": True}
    write("granite", t.GraniteMoeHybridForCausalLM(t.GraniteMoeHybridConfig(**GRANITE | dense | rotary(80))))
    sparse = {"num_local_experts": 3, "num_experts_per_tok": 2, "intermediate_size": 4, "tie_word_embeddings": True}
    write("granite-experts", t.GraniteMoeHybridForCausalLM(t.GraniteMoeHybridConfig(**GRANITE | sparse)))

    write("falcon_h1", t.FalconH1ForCausalLM(t.FalconH1Config(**FALCON | rotary(1e11))))
    normed = {"mamba_rms_norm": True, "mamba_norm_before_gate": True, "mamba_n_groups": 2, "mamba_d_ssm": None}
    normed |= dict.fromkeys(["attention_bias", "mlp_bias", "mamba_proj_bias", "projectors_bias"], True)
    write("falcon_h1-norm", t.FalconH1ForCausalLM(t.FalconH1Config(**FALCON | normed)))

    sizes = {"mamba_num_heads": 6, "mamba_head_dim": 3, "ssm_state_size": 5, "n_groups": 3, "chunk_size": 32}
    layers = {"hybrid_override_pattern": "-M*-M", "mlp_bias": True}
    nemotron = t.NemotronHForCausalLM(t.NemotronHConfig(**HYBRID | sizes | layers))
    for layer in nemotron.model.layers:
        layer.mixer.time_step_limit = nemotron.config.time_step_limit  # as in NVIDIA's code
    write("nemotron_h", nemotron)


def write_baselines() -> None:
    t = transformers
    common = HYBRID | {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 12}
    llama3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    llama3 |= {"original_max_position_embeddings": 40}
    biases = {"attention_bias": True, "mlp_bias": True}
    write("llama", t.LlamaForCausalLM(t.LlamaConfig(**common | biases | rotary(300, **llama3))))
    linear = common | {"num_hidden_layers": 1} | rotary(300, rope_type="linear", factor=2.5)
    write("llama-linear", t.LlamaForCausalLM(t.LlamaConfig(**linear)))
    yarn = rotary(300, rope_type="yarn", factor=4.0, original_max_position_embeddings=250)
    write("qwen3", t.Qwen3ForCausalLM(t.Qwen3Config(**common | yarn | {"tie_word_embeddings": True})))


GROUPS = {"qwens": write_qwens, "mambas": write_mambas, "baselines": write_baselines}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for group in sys.argv[1:] or GROUPS:
        torch.manual_seed(0)
        GROUPS[group]()
