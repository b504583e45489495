"""Writes what fixtures.py does, for the models with experts among those of package model's tests.

The loss is the one that transformers itself returns for a padded batch. The folder `balanced` has the loss and the
gradients with output_router_logits on, whether or not that adds anything in the family.
"""

from pathlib import Path

import fixtures
import torch
from fixtures import HERE, LENGTHS, PROMPTS, SERVED, TOKENS
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, PreTrainedModel
from transformers.core_model_loading import revert_weight_conversion

# The name qwen3_next is that of a model without experts here, so that one's results are only in `balanced`.
PLAIN = ["qwen3_5_moe", "granite-experts", "minimax", "kimi_linear", "kimi_linear-ranks"]
PLAIN += ["nemotron_h-experts", "nemotron_h-latent"]
BALANCED = ["qwen3_5_moe", "qwen3_next", "granite-experts", "minimax", "kimi_linear-ranks", "nemotron_h-latent"]
ROUTER_FACTOR, IGNORED = 0.3, -100

Tensors = dict[str, torch.Tensor]


def load(folder: Path) -> PreTrainedModel:
    model = fixtures.load(folder)
    model.set_experts_implementation("eager")  # the default needs sizes that are multiples of 4
    for module in model.modules():
        if hasattr(module, "slope_rate"):  # MiniMax's stored slopes are rounded
            module.slope_rate = module.get_slope_rate()
            module.query_decay, module.key_decay, module.diagonal_decay = module.decay_factors(module.slope_rate)
    return model


def gradients(model: PreTrainedModel, folder: Path) -> Tensors:
    """Returns the loss, and its gradients under the names that the folder has."""
    sequences = TOKENS.split(LENGTHS)
    tokens = pad_sequence(sequences, batch_first=True)
    labels = pad_sequence(sequences, batch_first=True, padding_value=IGNORED)
    mask = labels != IGNORED
    for row, prompt in zip(labels, PROMPTS, strict=True):
        row[:prompt] = IGNORED
    loss = model(tokens, attention_mask=mask.long(), labels=labels, use_cache=False).loss
    loss.backward()

    found = {name: p.grad for name, p in model.named_parameters()}
    if not found.keys() <= load_file(folder / "model.safetensors").keys():
        found = revert_weight_conversion(model, found)
    return {"loss": loss.detach()} | {"gradient/" + name: x.contiguous().clone() for name, x in found.items()}


def describe_start(model: PreTrainedModel) -> Tensors:
    draws = []
    for _ in range(100):
        new = AutoModelForCausalLM.from_config(model.config)
        draws.append(revert_weight_conversion(new, {name: p.detach() for name, p in new.named_parameters()}))
    pooled = {name: torch.stack([draw[name] for draw in draws]).float() for name in draws[0]}
    return {"start/" + name: torch.stack([x.mean(), x.std()]) for name, x in pooled.items()}


if __name__ == "__main__":
    torch.manual_seed(0)
    for fixture in PLAIN:
        plain = load(SERVED / fixture)
        save_file(gradients(plain, SERVED / fixture) | describe_start(plain), HERE / f"{fixture}.safetensors")

    (HERE / "balanced").mkdir(exist_ok=True)
    for fixture in BALANCED:
        balanced = load(SERVED / fixture)
        balanced.config.output_router_logits = True
        balanced.router_aux_loss_coef = ROUTER_FACTOR
        save_file(gradients(balanced, SERVED / fixture), HERE / "balanced" / f"{fixture}.safetensors")
