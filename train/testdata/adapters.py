"""Writes LoRA adapters with PEFT, and what it computes with them.

Run `python adapters.py` where torch, transformers and peft are installed. Each folder in `adapters` is named after a
model of package model's tests, and perhaps after a dot a variant. Beside the adapter it has expected.safetensors:

    logits             of the last sequence in the batch of fixtures.py
    loss, gradient/*   that batch's mean cross-entropy, and autograd's gradients of that

Run `python adapters.py BASE ADAPTER OUT...` to have PEFT load any adapters, and write the same logits to files.
"""

import json
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

import fixtures
import torch
from experts import load
from fixtures import HERE, LENGTHS, SERVED, TOKENS
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, PreTrainedModel

# PEFT refuses Mamba's out_proj in three families.
NO_OUTPUT: dict[str, Any] = {"target_modules": r".*\.(?!out_proj)\w+_proj"}
EXPERTS: dict[str, Any] = {"target_parameters": ["experts.gate_up_proj", "experts.down_proj", "gate.weight"]}

CASES: dict[str, dict[str, Any]] = {
    "falcon_h1": NO_OUTPUT,
    "granite": {},
    "granite-experts": {"target_parameters": ["experts.down_proj", "router.weight"]},
    "kimi_linear": {},
    "kimi_linear-ranks": {},
    "llama": {},
    "mamba2": NO_OUTPUT,
    "minimax": EXPERTS,
    "nemotron_h": NO_OUTPUT,
    "nemotron_h-latent": NO_OUTPUT | {"target_parameters": ["experts.up_proj"]},
    "olmo_hybrid": {},
    "qwen3": {},
    "qwen3_5": {"exclude_modules": ".*visual.*"},
    "qwen3_5_moe": EXPERTS,
    "qwen3_next": {},
    "llama.patterns": {
        "target_modules": ["q_proj", "self_attn.v_proj", "down_proj"],
        "layers_to_transform": [1],
        "rank_pattern": {"q_proj": 1, "^model.layers.1.mlp.down_proj": 3},
        "alpha_pattern": {"[qv]_proj": 1.5},
        "use_rslora": True,
    },
}


def logits(model: torch.nn.Module) -> torch.Tensor:
    with torch.no_grad():
        return torch.Tensor(model(TOKENS[None, -LENGTHS[-1] :], use_cache=False).logits[0])


def write_adapter(name: str, base: PreTrainedModel, settings: dict[str, Any]) -> None:
    torch.manual_seed(0)
    model = get_peft_model(base, LoraConfig(**{"r": 2, "lora_alpha": 3, "target_modules": "all-linear"} | settings))
    factors = {key.replace(".default", ""): p for key, p in model.named_parameters() if p.requires_grad}
    with torch.no_grad():
        for factor in factors.values():
            factor.copy_((torch.randn_like(factor) * 0.15).bfloat16())
    expected = {"logits": logits(model)}
    model.double()  # In float32, autograd's own gradient of a factor with two elements can be 8e-5 off.
    expected["loss"] = fixtures.backward(base).float()
    expected |= {"gradient/" + key: p.grad.float() for key, p in factors.items() if p.grad is not None}

    folder = HERE / "adapters" / name
    shutil.rmtree(folder, ignore_errors=True)
    model.to(torch.bfloat16).save_pretrained(str(folder))
    (folder / "README.md").unlink()
    config = json.loads((folder / "adapter_config.json").read_text()) | {"base_model_name_or_path": name}
    (folder / "adapter_config.json").write_text(json.dumps(config) + "\n")
    save_file(expected, folder / "expected.safetensors")


def check_text_class_fails(base: str, adapter: str) -> None:
    """The text class of a multimodal model has other names, so it must refuse the adapter and not leave it out."""
    try:
        PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), adapter)
    except ValueError:
        return
    sys.exit(f"the text class of {base} did not refuse the adapter")


if __name__ == "__main__":
    if not sys.argv[1:]:
        for case, options in CASES.items():
            write_adapter(case, load(SERVED / case.split(".")[0]), options)
    warnings.filterwarnings("error", ".*(missing adapter keys|no parameter was matched).*")
    for model_folder, adapter, out in zip(sys.argv[1::3], sys.argv[2::3], sys.argv[3::3], strict=True):
        base = load(Path(model_folder))
        if hasattr(base.config, "vision_config"):
            check_text_class_fails(model_folder, adapter)
        save_file({"logits": logits(PeftModel.from_pretrained(base, adapter))}, out)
