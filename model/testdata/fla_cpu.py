"""Makes flash-linear-attention's models run on a CPU, forward and backward, with its kernels in Triton's interpreter.

Import this before anything else that imports torch. It registers the models with transformers' Auto classes, and needs
`pip install --no-deps flash-linear-attention fla-core triton einops`.
"""

import contextlib
import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

# Triton and torch read these as they are imported.
os.environ["TRITON_INTERPRET"] = "1"
os.environ["TORCHDYNAMO_DISABLE"] = "1"
torch = importlib.import_module("torch")
autotuner = importlib.import_module("triton.runtime.autotuner").Autotuner

# There is no device to select, and none on which to time a kernel's configurations.
torch.cpu.device = lambda _: contextlib.nullcontext()
autotuner._bench = lambda *_, **__: [0.0]
autotuner.prune_configs = lambda self, _: self.configs[:1]

models = importlib.import_module("fla.models")


def attend(q: "Tensor", k: "Tensor", v: "Tensor", causal: bool, window_size: tuple[int, int]) -> "Tensor":
    """Stands in for FlashAttention, which needs a GPU. The tensors are [batch, tokens, heads, width]."""
    assert window_size[0] < 0 or window_size[0] >= q.shape[1] - 1, "a sliding window would hide some tokens"
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True).transpose(1, 2)


vars(importlib.import_module("fla.layers.attn"))["flash_attn_func"] = attend
