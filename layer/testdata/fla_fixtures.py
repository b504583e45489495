"""Does what fixtures.py does, for the mixers of flash-linear-attention that can run alone."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    # The order matters, since fla_naive has to be the first to import torch.
    sys.path.append(str(Path(__file__).resolve().parents[2] / "model" / "testdata"))
    models = importlib.import_module("fla_naive").models
    fixtures = importlib.import_module("fixtures")
    torch = fixtures.torch

    common = fixtures.COMMON | {"num_hidden_layers": 2, "intermediate_size": 1, "num_heads": 2}
    common |= {"attn": {"layers": [0], "num_heads": 6, "num_kv_heads": 1}}
    torch.set_grad_enabled(False)
    for config in [
        models.GLAConfig(**common, num_kv_heads=1, feature_map="sqrelu"),
        models.DeltaNetConfig(**common, expand_k=0.5, qk_activation="relu"),
        models.GatedDeltaNetConfig(**common, head_dim=5),
    ]:
        torch.manual_seed(0)
        model = fixtures.transformers.AutoModel.from_config(config)
        model.layers[1].attn.register_forward_hook(lambda _, __, results: results[0])  # without the cache
        fixtures.write(config.model_type, model, "attn", torch.bfloat16)
