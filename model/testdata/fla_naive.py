"""Does what fla_cpu.py does, and then swaps kernels for flash-linear-attention's naive forms or for plain PyTorch.

The layers' own code still runs. Triton's interpreter is slow, and cannot run the chunked kernels that training picks.
"""

import importlib
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

fla_cpu = importlib.import_module("fla_cpu")
torch, models = fla_cpu.torch, fla_cpu.models
functional = torch.nn.functional
modules = importlib.import_module("fla.modules")

# An output, and the state that nothing here needs.
Stateless: TypeAlias = "tuple[Tensor, None]"


def replace(module: str, function: object, *names: str) -> None:
    members = vars(importlib.import_module(module))
    assert members.keys() >= set(names), f"{module} lacks one of {names}"
    members.update(dict.fromkeys(names, function))


def heads_first(*tensors: "Tensor") -> list["Tensor"]:
    return [x.transpose(1, 2) for x in tensors]


def unit(x: "Tensor") -> "Tensor":
    return x / (x.square().sum(-1, keepdim=True) + 1e-6).sqrt()


def gla(q: "Tensor", k: "Tensor", v: "Tensor", **more: "Tensor") -> Stateless:
    gates = more["g"] if "g" in more else more["gk"]
    return importlib.import_module("fla.ops.gla.naive").naive_recurrent_gla(q, k, v, gates)[0], None


def retention(q: "Tensor", k: "Tensor", v: "Tensor", **_: object) -> Stateless:
    o = importlib.import_module("fla.ops.retention.naive").naive_retention(*heads_first(q, k, v))
    return o.transpose(1, 2), None


def delta(q: "Tensor", k: "Tensor", v: "Tensor", beta: "Tensor", **more: object) -> Stateless:
    if more["use_qk_l2norm_in_kernel"]:
        q, k = unit(q), unit(k)
    o, _ = importlib.import_module("fla.ops.delta_rule.naive").delta_rule_recurrence(*heads_first(q, k, v, beta))
    return o.transpose(1, 2), None


def gated_delta(q: "Tensor", k: "Tensor", v: "Tensor", g: "Tensor", beta: "Tensor", **more: "Tensor") -> Stateless:
    q, k = (unit(x).repeat_interleave(v.shape[2] // x.shape[2], 2) for x in (q, k))
    g = -more["A_log"].exp() * functional.softplus(g + more["dt_bias"])
    beta = beta.sigmoid() * (2 if more["allow_neg_eigval"] else 1)
    naive = importlib.import_module("fla.ops.gated_delta_rule.naive")
    return naive.naive_recurrent_gated_delta_rule(q, k, v, beta, g)[0], None


def convolve(conv: "Module", x: "Tensor", **_: object) -> Stateless:
    y = torch.nn.Conv1d.forward(conv, x.mT)[..., : x.shape[1]].mT
    return (functional.silu(y) if conv.activation else y), None


def normalise(
    norm: "Module", x: "Tensor", residual: "Tensor | None" = None, prenorm: bool = False
) -> "Tensor | tuple[Tensor, Tensor]":
    x = x if residual is None else x + residual
    y = functional.rms_norm(x, x.shape[-1:], norm.weight, norm.eps)
    return (y, x) if prenorm else y


def normalise_and_gate(norm: "Module", x: "Tensor", g: "Tensor") -> "Tensor":
    return normalise(norm, x) * (g.sigmoid() if norm.activation == "sigmoid" else functional.silu(g))


def rotate(x: "Tensor", cos: "Tensor", sin: "Tensor", **_: object) -> "Tensor":
    tokens = x.shape[1]
    return importlib.import_module("fla.modules.rotary.ops").rotary_embedding_ref(x, cos[:tokens], sin[:tokens])


replace("fla.layers.gla", gla, "chunk_gla", "fused_recurrent_gla")
replace("fla.layers.multiscale_retention", retention, "chunk_retention", "fused_recurrent_retention")
replace("fla.layers.delta_net", delta, "chunk_delta_rule", "fused_recurrent_delta_rule")
replace("fla.layers.gated_deltanet", gated_delta, "chunk_gated_delta_rule", "fused_recurrent_gated_delta_rule")
replace("fla.modules.rotary.ops", rotate, "rotary_embedding")
importlib.import_module("fla.layers").GatedDeltaNet._use_fused_qkv_conv = lambda *_, **__: False
modules.ShortConvolution.forward = convolve
modules.RMSNorm.forward = normalise
modules.FusedRMSNormGated.forward = normalise_and_gate
