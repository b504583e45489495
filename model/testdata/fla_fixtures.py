"""Does what fixtures.py does, for flash-linear-attention's GLA, RetNet, DeltaNet and Gated DeltaNet."""

import importlib
from typing import Any

# The order matters, since fla_naive has to be the first to import torch.
models = importlib.import_module("fla_naive").models
fixtures = importlib.import_module("fixtures")

COMMON: dict[str, Any] = {"hidden_size": 12, "vocab_size": fixtures.VOCABULARY, "intermediate_size": 7}
COMMON |= {"num_hidden_layers": 2, "max_position_embeddings": 1000}
# A first token's output can be close to 0, where a norm with the usual ε magnifies rounding.
COMMON |= {"norm_eps": 1e-3}

GROUPED = {"num_heads": 4, "num_kv_heads": 2, "use_short_conv": True, "conv_size": 3, "feature_map": "gelu"}
PLAIN_SOFTMAX = {"layers": [1], "num_heads": 3, "num_kv_heads": 1}
BIASED_SOFTMAX = {"layers": [2], "num_heads": 2, "qkv_bias": True, "o_bias": True, "rotary_dim": 4, "rope_theta": 50}

CONFIGS = {
    "gla": models.GLAConfig(**COMMON, num_heads=2),
    "gla-hybrid": models.GLAConfig(
        **COMMON | GROUPED | {"num_hidden_layers": 3, "attn": [PLAIN_SOFTMAX, BIASED_SOFTMAX]},
        expand_k=1,
        clamp_min=-0.05,
        elementwise_affine=False,
        tie_word_embeddings=True,
    ),
    "retnet": models.RetNetConfig(**COMMON | GROUPED, expand_k=2, expand_v=1, use_output_gate=False, pad_token_id=3),
    "delta_net": models.DeltaNetConfig(**COMMON, num_heads=2, use_gate=True, allow_neg_eigval=True, hidden_act="powlu"),
    "delta_net-sum": models.DeltaNetConfig(
        **COMMON, num_heads=3, expand_v=0.75, qk_activation="elu", qk_norm="sum", use_beta=False, use_short_conv=False
    ),
    "gated_deltanet": models.GatedDeltaNetConfig(
        **COMMON,
        num_heads=2,
        num_v_heads=4,
        head_dim=6,
        expand_v=0.5,
        output_gate_activation="sigmoid",
        allow_neg_eigval=True,
        attn=PLAIN_SOFTMAX,
    ),
    "gated_deltanet-bare": models.GatedDeltaNetConfig(
        **COMMON, num_heads=1, head_dim=5, use_gate=False, use_short_conv=False, fuse_norm=False
    ),
}

if __name__ == "__main__":
    fixtures.torch.set_grad_enabled(False)
    for name, config in CONFIGS.items():
        fixtures.torch.manual_seed(0)
        fixtures.write(name, fixtures.transformers.AutoModelForCausalLM.from_config(config))
