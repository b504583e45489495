"""Does what fixtures.py does, for flash-linear-attention's RWKV-7."""

import importlib
from typing import Any

# The order matters, since rwkv7_naive has to be the first to import torch.
models = importlib.import_module("rwkv7_naive").models
fixtures = importlib.import_module("fixtures")

COMMON: dict[str, Any] = {"vocab_size": fixtures.VOCABULARY, "num_hidden_layers": 3, "max_position_embeddings": 1000}
COMMON |= {"decay_low_rank_dim": 3, "a_low_rank_dim": 2, "v_low_rank_dim": 4, "gate_low_rank_dim": 5}

CONFIGS = {
    # As in the published models, num_heads is wrong and fuse_norm is off. rwkv7_blinkdl.py runs this one too.
    "rwkv7": models.RWKV7Config(
        **COMMON, hidden_size=15, head_dim=5, num_heads=32, intermediate_size=9, fuse_norm=False
    ),
    "rwkv7-hybrid": models.RWKV7Config(
        **COMMON | {"v_low_rank_dim": None},
        hidden_size=8,
        head_dim=None,
        num_heads=2,
        value_dim=16,
        hidden_ratio=1.5,
        hidden_act="gelu",
        norm_first=False,
        norm_bias=False,
        norm_eps=1e-3,
        attn={"layers": [1], "num_heads": 2, "num_kv_heads": 1},
    ),
}

if __name__ == "__main__":
    fixtures.torch.set_grad_enabled(False)
    for name, config in CONFIGS.items():
        fixtures.torch.manual_seed(0)
        fixtures.write(name, fixtures.transformers.AutoModelForCausalLM.from_config(config))
