"""Checks the expected logits of an RWKV-7 fixture against BlinkDL's own code, which shares nothing with fla's.

Run `python rwkv7_blinkdl.py [FOLDER]` where torch and the package rwkv are installed. The model must have the default
options, apart from its sizes and a fuse_norm of false.
"""

import importlib
import os
import re
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file

TOLERANCE = 1e-5

# Each pattern in flash-linear-attention's names is replaced in turn.
RENAMES = {
    r"^model\.embeddings": "emb",
    r"^model\.norm": "ln_out",
    r"^lm_head": "head",
    r"^model\.layers": "blocks",
    r"pre_norm": "ln0",
    r"attn_norm": "ln1",
    r"ffn_norm": "ln2",
    r"g_norm": "ln_x",
    r"\.attn\.": ".att.",
    r"r_proj": "receptance",
    r"k_proj": "key",
    r"v_proj": "value",
    r"o_proj": "output",
    r"_lora\.lora\.2\.bias": "0",
    r"_lora\.lora\.0\.weight": "1",
    r"_lora\.lora\.2\.weight": "2",
}


def convert(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    converted = {}
    for name, weight in weights.items():
        is_transposed = "_lora" in name and weight.dim() == 2
        new_name = name
        for pattern, replacement in RENAMES.items():
            new_name = re.sub(pattern, replacement, new_name)
        converted[new_name] = weight.T if is_transposed else weight
    return converted


def group_norm(x: torch.Tensor, num_groups: int, eps: float, **weights: torch.Tensor) -> torch.Tensor:
    """The package fixes ε at its value for heads of 64, which all published models have. fla's follows the width."""
    width = x.shape[1] // num_groups
    return torch.group_norm(x, num_groups, eps=eps * width / 64, **weights)


def main(folder: Path) -> None:
    os.environ["RWKV_V7_ON"] = "1"  # The package reads this as it is imported.
    # It asks for TorchScript, which changes no result, and which recent versions of torch lack.
    vars(torch.jit).update(ScriptModule=torch.nn.Module, script=lambda f: f, script_method=lambda f: f)
    vars(torch._C).update(_jit_set_autocast_mode=lambda _: None)
    vars(torch.nn.functional).update(group_norm=group_norm)
    with tempfile.TemporaryDirectory() as scratch:
        torch.save(convert(load_file(folder / "model.safetensors")), f"{scratch}/model.pth")
        model = importlib.import_module("rwkv.model").RWKV(f"{scratch}/model", "cpu fp32")
        expected = load_file(folder / "expected.safetensors")
        logits, _ = model.forward(expected["tokens"].tolist(), None, full_output=True)
    error = float((logits - expected["logits"]).norm() / logits.norm())
    print(f"the relative error of the logits is {error:.2g}")
    if not error <= TOLERANCE:
        sys.exit(f"want at most {TOLERANCE}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("rwkv7"))
