"""Writes what PyTorch and transformers compute when they train tiny models.

Run `python fixtures.py NAME...` where torch and transformers 5.17 or later are installed, with the names of models
of package model's tests. With no name it writes models of its own, for the settings that those lack. For each model,
NAME.safetensors has:

    tokens, lengths, prompts   a batch, end to end
    loss, gradient/*           its mean cross-entropy, and autograd's gradients of that
    start/*                    the mean and the deviation of each parameter of an untrained model

adamw.safetensors has the parameters of qwen3_next after ten steps on its batch, with each step's loss and norm.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, PreTrainedModel

HERE = Path(__file__).parent
SERVED = HERE.parent.parent / "model" / "testdata"

# The first sequence is longer than a chunk of any operator, and the second shorter than a convolution.
LENGTHS, PROMPTS, VOCABULARY = [70, 2, 19], [0, 1, 6], 19
TOKENS = torch.randint(VOCABULARY, (sum(LENGTHS),), generator=torch.Generator().manual_seed(0))


def write_model(name: str, model: PreTrainedModel) -> Path:
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(torch.randn_like(weight) * (0.25 if weight.dim() > 1 else 0.7))
    shutil.rmtree(HERE / name, ignore_errors=True)
    model.to(torch.bfloat16).save_pretrained(HERE / name)
    (HERE / name / "generation_config.json").unlink()
    return HERE / name


def write_own_models() -> list[Path]:
    t = transformers
    common: dict[str, Any] = {"hidden_size": 8, "num_hidden_layers": 2, "vocab_size": VOCABULARY}
    qwen = common | {"layer_types": ["linear_attention", "full_attention"], "num_experts": 0, "intermediate_size": 5}
    qwen |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8, "attention_bias": True}
    qwen |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 9}
    qwen |= {"linear_value_head_dim": 4, "pad_token_id": 3}
    # A first token's output can be close to 0, where a norm with the usual ε magnifies rounding from step to step.
    qwen |= {"rms_norm_eps": 0.01}
    mamba = common | {"num_heads": 4, "head_dim": 4, "state_size": 3, "n_groups": 1, "use_bias": True}
    mamba |= {"time_step_limit": (0.4, 1.1), "tie_word_embeddings": True}
    return [
        write_model("qwen3_next", t.Qwen3NextForCausalLM(t.Qwen3NextConfig(**qwen))),
        write_model("mamba2-clamped", t.Mamba2ForCausalLM(t.Mamba2Config(**mamba))),
    ]


def load(folder: Path) -> PreTrainedModel:
    has_vision = hasattr(AutoConfig.from_pretrained(folder), "vision_config")
    auto = AutoModelForImageTextToText if has_vision else AutoModelForCausalLM
    model = auto.from_pretrained(folder, dtype=torch.float32)
    if model.config.model_type == "nemotron_h":
        for layer in model.model.layers:
            layer.mixer.time_step_limit = model.config.time_step_limit  # as in NVIDIA's code
    return model


def parameters(model: PreTrainedModel) -> dict[str, torch.nn.Parameter]:
    """Returns the language model's parameters, under the names that they are saved with."""
    prefix = "backbone." if model.config.model_type == "nemotron_h" else "model."
    return {name.replace("model.", prefix, 1): p for name, p in model.named_parameters() if "visual" not in name}


def backward(model: PreTrainedModel) -> torch.Tensor:
    losses = []
    for tokens, prompt in zip(TOKENS.split(LENGTHS), PROMPTS, strict=True):
        logits, first = model(tokens[None], use_cache=False).logits[0], max(prompt, 1)
        losses.append(torch.nn.functional.cross_entropy(logits[first - 1 : -1], tokens[first:], reduction="none"))
    loss = torch.cat(losses).mean()
    loss.backward()
    return loss.detach()


def describe_start(model: PreTrainedModel) -> dict[str, torch.Tensor]:
    draws = [parameters(AutoModelForCausalLM.from_config(model.config)) for _ in range(100)]
    pooled = {name: torch.stack([draw[name] for draw in draws]).detach().float() for name in draws[0]}
    return {"start/" + name: torch.stack([x.mean(), x.std()]) for name, x in pooled.items()}


def write_gradients(folder: Path) -> None:
    model = load(folder)
    tensors = {"tokens": TOKENS, "lengths": torch.tensor(LENGTHS), "prompts": torch.tensor(PROMPTS)}
    tensors["loss"] = backward(model)
    tensors |= {"gradient/" + name: p.grad for name, p in parameters(model).items()}
    if not hasattr(model.config, "vision_config"):
        tensors |= describe_start(model)
    save_file(tensors, HERE / f"{folder.name}.safetensors")


def write_steps(folder: Path) -> None:
    model = load(folder)
    weights = list(model.parameters())
    matrices = {"params": [w for w in weights if w.dim() > 1], "weight_decay": 0.3}
    vectors = {"params": [w for w in weights if w.dim() == 1], "weight_decay": 0}
    optimiser = torch.optim.AdamW([matrices, vectors], betas=(0.8, 0.95), eps=1e-5)
    losses, norms = [], []
    for step in range(10):
        optimiser.zero_grad()
        losses.append(backward(model))
        norms.append(torch.nn.utils.clip_grad_norm_(weights, 0.7))
        for group in optimiser.param_groups:
            group["lr"] = 0.005 - 0.0002 * step
        optimiser.step()
    assert min(norms) < 0.7 < max(norms), f"only some steps should be clipped: {norms}"
    tensors = {name: p.detach() for name, p in parameters(model).items()}
    save_file(tensors | {"losses": torch.stack(losses), "norms": torch.stack(norms)}, HERE / "adamw.safetensors")


if __name__ == "__main__":
    torch.manual_seed(0)
    for model_folder in [SERVED / name for name in sys.argv[1:]] or write_own_models():
        write_gradients(model_folder)
    if not sys.argv[1:]:
        write_steps(HERE / "qwen3_next")
