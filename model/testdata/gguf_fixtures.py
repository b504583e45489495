"""Converts the tiny models that gguf/cases.json lists, with llama.cpp's own converter.

Run `python gguf_fixtures.py LLAMA_CPP [CASE...]`, given a checkout of llama.cpp, where torch and transformers are
installed. A case names a folder. It may change the folder's config and drop some of its tensors, since GGUF cannot
express every setting. The script also writes the folders under gguf/, and a tensor of each quantised type.
"""

import importlib
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from experts import KIMI
from fixtures import GRANITE, QWEN, QWEN_EXPERTS, rotary
from safetensors.torch import load_file, save_file
from transformers import PreTrainedModel

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
TOKENIZER = ROOT / "cmd/linattn/testdata/chat"

sys.path[:0] = [sys.argv[1], sys.argv[1] + "/gguf-py"]
conversion = importlib.import_module("conversion")
gguf = importlib.import_module("gguf")


def save(name: str, model: PreTrainedModel) -> None:
    """Saves a model whose matrices Q8_0 holds exactly, even once the converter has moved their columns."""
    for key, weight in model.named_parameters():
        if weight.dim() == 2:
            levels = (48 * torch.randn_like(weight)).round().clamp(-127, 127)
            levels[:, ::16] = torch.where(levels[:, ::16] < 0, -127, 127)
            if "kv_b_proj" in key:
                levels[levels.shape[0] // 2] = levels[0] = 127  # The converter transposes the keys of both heads.
            weight.copy_(levels / 256)
        else:
            weight.copy_(0.4 * torch.randn_like(weight))
    folder = HERE / "gguf" / name
    model.to(torch.bfloat16).save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)


def write_folders() -> None:
    """Writes what the other fixtures lack: several key heads in a mixer, rows of 32, and no mixer at all."""
    t = transformers
    torch.manual_seed(0)
    groups = QWEN | {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    groups |= {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "linear_key_head_dim": 3}
    save("qwen3_next", t.Qwen3NextForCausalLM(t.Qwen3NextConfig(**groups | QWEN_EXPERTS)))

    wide: dict[str, Any] = {"hidden_size": 32, "intermediate_size": 32, "linear_value_head_dim": 16}
    wide |= {"num_attention_heads": 4, "vocab_size": 512, "tie_word_embeddings": True, "eos_token_id": None}
    save("quantised", t.Qwen3_5ForCausalLM(t.Qwen3_5TextConfig(**groups | wide)))

    granite = GRANITE | rotary(80) | {"num_hidden_layers": 1, "layer_types": ["full_attention"]}
    granite |= {"num_attention_heads": 2, "head_dim": 10, "position_embedding_type": "rope"}
    granite |= {"num_local_experts": 0, "num_experts_per_tok": 0}
    save("granite-attention", t.GraniteMoeHybridForCausalLM(t.GraniteMoeHybridConfig(**granite)))

    kimi = KIMI | {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    kimi |= {"num_attention_heads": 2, "num_key_value_heads": 2, "qk_nope_head_dim": 32, "kv_lora_rank": 32}
    kimi |= {"q_lora_rank": 6, "attention_bias": True, "n_shared_experts": 2}
    save("kimi_linear", t.KimiLinearForCausalLM(t.KimiLinearConfig(**kimi)))


def as_published(config: dict[str, Any]) -> dict[str, Any]:
    """Spells a config as the published models do, which is all that the converter reads."""
    if config["model_type"] == "granitemoehybrid":
        older = {"linear_attention": "mamba", "full_attention": "attention"}
        config["layer_types"] = [older.get(kind, kind) for kind in config["layer_types"]]
    if config["model_type"] == "kimi_linear":
        full = [index + 1 for index, kind in enumerate(config["layer_types"]) if kind == "full_attention"]
        config["linear_attn_config"] = {"full_attn_layers": full, "head_dim": config["linear_head_dim"]}
        config["linear_attn_config"]["short_conv_kernel_size"] = config["linear_conv_kernel_dim"]
        config["first_k_dense_replace"] = 1
    if config["model_type"] == "nemotron_h":
        letters = {"linear_attention": "M", "full_attention": "*", "mlp": "-", "moe": "E"}
        config["hybrid_override_pattern"] = "".join(letters[kind] for kind in config["layers_block_type"])
        config["mamba_d_head"] = config["mamba_head_dim"]  # Without it, the converter asserts a width of 64.
        if "E" not in config["hybrid_override_pattern"]:
            config = {key: value for key, value in config.items() if not re.search("expert|moe|_group$", key)}
    return config


def convert(name: str, case: dict[str, Any], folder: Path) -> None:
    source = HERE / case["folder"]
    config = as_published(json.loads((source / "config.json").read_text()) | case.get("config", {}))
    (folder / "config.json").write_text(json.dumps(config))
    tensors = load_file(source / "model.safetensors")
    # The converter would add 1 to a norm in float16, and so round it.
    kept = {key: value.float() for key, value in tensors.items() if not re.search(case.get("drop", "$^"), key)}
    # transformers saves Kimi's dense block under the name of its experts, and the published model does not.
    kept = {re.sub(r"block_sparse_moe(\.\w+_proj)", r"mlp\1", key): value for key, value in kept.items()}
    save_file(kept, folder / "model.safetensors")

    class Converter(conversion.get_model_class(config["architectures"][0])):  # type: ignore[misc]
        model_arch = conversion.get_model_class(config["architectures"][0]).model_arch
        no_mtp = True

        def set_vocab(self) -> None:
            if case.get("tokenizer"):
                super().set_vocab()

        def modify_tensors(self, data: torch.Tensor, name: str, layer: int | None) -> object:
            if case.get("unsplit") and "in_proj_qkvz" in name:
                return [(f"blk.{layer}.ssm_in.weight", data)]  # as older files of Qwen3-Next have it
            return super().modify_tensors(data, name, layer)

        def get_vocab_base_pre(self, _: object) -> str:
            return "qwen35"  # The converter knows only published vocabularies, by their hashes.

        def _get_suppress_tokens(self) -> None:
            """Spares MiniMax a tokenizer."""

    if case.get("tokenizer"):
        for file in "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "generation_config.json":
            shutil.copy(TOKENIZER / file, folder)
    kind = case.get("type", "BF16")
    file_type = gguf.LlamaFileType["ALL_F32" if kind == "F32" else "MOSTLY_" + kind]
    path = HERE / "gguf" / f"{name}.gguf"
    Converter(folder, file_type, path, eager=True, hparams=config, model_name=name, **case.get("options", {})).write()


def write_types() -> None:
    """Writes random bytes in each quantised type, beside the weights that llama.cpp takes them for."""
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(ROOT / "internal/checkpoint/gguf/testdata/types.gguf", "types")
    names = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "MXFP4"]
    for name in [*names, "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"]:
        kind = gguf.GGMLQuantizationType[name]
        packet_weights, packet_bytes = gguf.GGML_QUANT_SIZES[kind]
        weights = np.array(np.nan)
        while not np.isfinite(weights).all():
            stored = random.integers(256, size=(2, 256 // packet_weights * packet_bytes), dtype=np.uint8)
            weights = gguf.dequantize(stored, kind)
        writer.add_tensor(name, stored, raw_dtype=kind)
        writer.add_tensor(name + ".want", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    write_types()
    write_folders()
    cases = json.loads((HERE / "gguf/cases.json").read_text())
    for name in sys.argv[2:] or cases:
        with tempfile.TemporaryDirectory() as temporary:
            convert(name, cases[name], Path(temporary))
