"""Does what fla_naive.py does, for RWKV-7 too. It also lets that model have softmax layers, as its config promises."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

naive = importlib.import_module("fla_naive")
torch, models, functional = naive.torch, naive.models, naive.functional
LAYER, MODEL = "fla.layers.rwkv7", "fla.models.rwkv7.modeling_rwkv7"


def shift(x: "Tensor", *_: object, **__: object) -> "tuple[Tensor, None]":
    return functional.pad(x, (0, 0, 1, -1)) - x, None


def recur(r: "Tensor", w: "Tensor", k: "Tensor", v: "Tensor", a: "Tensor", b: "Tensor", **_: object) -> object:
    """The tensors are [batch, tokens, heads, width], and a state is [batch, heads, keys, values]."""
    state, outputs = (k[:, 0, ..., None] * v[:, 0, :, None]).detach() * 0, []
    for t in range(r.shape[1]):
        held = a[:, t, :, None] @ state
        state = w[:, t, ..., None].exp() * state + b[:, t, ..., None] * held + k[:, t, ..., None] * v[:, t, :, None]
        outputs.append((r[:, t, :, None] @ state)[:, :, 0])
    return torch.stack(outputs, 1), None


def recur_with_rate(kk: "Tensor", a: "Tensor", **more: "Tensor") -> object:
    return recur(a=-kk, b=kk * a, **more)


def read_out(o: "Tensor", r: "Tensor", k: "Tensor", r_k: "Tensor", v: "Tensor", g: "Tensor") -> "Tensor":
    return (o + ((r * k * r_k).sum(-1, keepdim=True) * v).flatten(2)) * g


def layer_norm(norm: "Module", x: "Tensor", residual: "Tensor | None" = None, prenorm: bool = False) -> object:
    x = x if residual is None else x + residual
    y = functional.layer_norm(x, x.shape[-1:], norm.weight, norm.bias, norm.eps)
    return (y, x) if prenorm else y


def group_norm(norm: "Module", x: "Tensor") -> "Tensor":
    return functional.group_norm(x.flatten(0, 1), norm.num_groups, norm.weight, norm.bias, norm.eps).view_as(x)


def attend(layer: "Module", *args: object, **more: object) -> tuple[object, ...]:
    """RWKV-7's layer expects the first values back, and fails on softmax attention, which does not return them."""
    first_values = [more.pop("v_first")] if "v_first" in more else []
    return (*plain_attend(layer, *args, **more), *first_values)


naive.replace(LAYER, shift, "token_shift")
naive.replace(MODEL, shift, "token_shift")
naive.replace(LAYER, lambda x, delta, *shares: [x + delta * share for share in shares], "fused_addcmul_rwkv7")
naive.replace(LAYER, naive.unit, "l2_norm")
naive.replace(LAYER, lambda k, a, share: k * (1 + (a - 1) * share), "fused_k_rwkv7")
naive.replace(LAYER, recur, "chunk_rwkv7")
naive.replace(LAYER, recur_with_rate, "fused_mul_recurrent_rwkv7")
naive.replace(LAYER, read_out, "gate_output_correction")
naive.modules.LayerNorm.forward = layer_norm
naive.modules.GroupNorm.forward = group_norm
Attention = importlib.import_module("fla.layers").Attention
plain_attend, Attention.forward = Attention.forward, attend
