"""Writes GGUF files with the sizes of published Qwen3.5 models, and random bfloat16 weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

Shapes = dict[str, tuple[int, ...]]

HEAD, KEY_HEADS = 256, 2  # of attention
MIXER_HEAD, MIXER_KEY_HEADS, TAPS = 128, 16, 4
ATTENTION_INTERVAL = 4


@dataclass(frozen=True)
class Sizes:
    layers: int
    hidden: int
    vocabulary: int
    heads: int
    mixer_value_heads: int
    inner: int  # of a feed-forward block, or of one expert
    experts: int = 0


MODELS = {
    "Qwen3.5-0.8B": Sizes(layers=24, hidden=1024, vocabulary=248320, heads=8, mixer_value_heads=16, inner=3584),
    # A tenth of the layers gets a tenth of the vocabulary, so that the head keeps its share of the time.
    "tenth-of-35B-A3B": Sizes(
        layers=4, hidden=2048, vocabulary=24832, heads=16, mixer_value_heads=32, inner=512, experts=256
    ),
}


def counts(s: Sizes) -> dict[str, int]:
    shared = {
        "block_count": s.layers,
        "context_length": 1 << 18,
        "embedding_length": s.hidden,
        "vocab_size": s.vocabulary,
        "full_attention_interval": ATTENTION_INTERVAL,
        "attention.head_count": s.heads,
        "attention.head_count_kv": KEY_HEADS,
        "attention.key_length": HEAD,
        "attention.value_length": HEAD,
        "rope.dimension_count": HEAD // 4,
        "ssm.conv_kernel": TAPS,
        "ssm.state_size": MIXER_HEAD,
        "ssm.group_count": MIXER_KEY_HEADS,
        "ssm.time_step_rank": s.mixer_value_heads,
        "ssm.inner_size": s.mixer_value_heads * MIXER_HEAD,
    }
    if not s.experts:
        return shared | {"feed_forward_length": s.inner}
    return shared | {
        "expert_count": s.experts,
        "expert_used_count": 8,
        "expert_feed_forward_length": s.inner,
        "expert_shared_feed_forward_length": s.inner,
    }


def attention(s: Sizes) -> Shapes:
    return {
        "attn_q.weight": (2 * s.heads * HEAD, s.hidden),
        "attn_k.weight": (KEY_HEADS * HEAD, s.hidden),
        "attn_v.weight": (KEY_HEADS * HEAD, s.hidden),
        "attn_output.weight": (s.hidden, s.heads * HEAD),
        "attn_q_norm.weight": (HEAD,),
        "attn_k_norm.weight": (HEAD,),
    }


def mixer(s: Sizes) -> Shapes:
    values = s.mixer_value_heads * MIXER_HEAD
    channels = 2 * MIXER_KEY_HEADS * MIXER_HEAD + values
    return {
        "attn_qkv.weight": (channels, s.hidden),
        "attn_gate.weight": (values, s.hidden),
        "ssm_alpha.weight": (s.mixer_value_heads, s.hidden),
        "ssm_beta.weight": (s.mixer_value_heads, s.hidden),
        "ssm_conv1d.weight": (channels, TAPS),
        "ssm_a": (s.mixer_value_heads,),
        "ssm_dt.bias": (s.mixer_value_heads,),
        "ssm_norm.weight": (MIXER_HEAD,),
        "ssm_out.weight": (s.hidden, values),
    }


def feed_forward(s: Sizes) -> Shapes:
    gated = {"gate": (s.inner, s.hidden), "up": (s.inner, s.hidden), "down": (s.hidden, s.inner)}
    if not s.experts:
        return {f"ffn_{name}.weight": shape for name, shape in gated.items()}
    routed = {f"ffn_{name}_exps.weight": (s.experts, *shape) for name, shape in gated.items()}
    shared = {f"ffn_{name}_shexp.weight": shape for name, shape in gated.items()}
    return {**routed, **shared, "ffn_gate_inp.weight": (s.experts, s.hidden), "ffn_gate_inp_shexp.weight": (s.hidden,)}


def tensors(s: Sizes) -> Iterator[tuple[str, tuple[int, ...]]]:
    yield "token_embd.weight", (s.vocabulary, s.hidden)
    yield "output_norm.weight", (s.hidden,)
    for layer in range(s.layers):
        is_attention = (layer + 1) % ATTENTION_INTERVAL == 0
        shapes = (attention(s) if is_attention else mixer(s)) | feed_forward(s)
        shapes["attn_norm.weight"] = shapes["post_attention_norm.weight"] = (s.hidden,)
        for name, shape in shapes.items():
            yield f"blk.{layer}.{name}", shape


def write(path: Path, s: Sizes) -> None:
    writer = gguf.GGUFWriter(path, "qwen35moe" if s.experts else "qwen35")
    for key, count in counts(s).items():
        writer.add_uint32(f"{writer.arch}.{key}", count)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e7)
    writer.add_rope_dimension_sections([11, 11, 10, 0])
    writer.add_tokenizer_model("none")

    # Drawing every weight would take minutes, so each tensor is cut from one repeated run, at a place of its own.
    random = np.random.default_rng(0)
    run = random.normal(0, 0.02, (1 << 22) + 1).astype(np.float32)
    largest = max(math.prod(shape) for _, shape in tensors(s))
    halves = np.resize((run.view(np.uint32) >> 16).astype(np.uint16), largest + run.size)
    for name, shape in tensors(s):
        start, size = random.integers(run.size), math.prod(shape)
        if name.endswith("norm.weight"):
            writer.add_tensor(name, np.ones(shape, np.float32))
        elif name.endswith("ssm_a"):
            writer.add_tensor(name, np.full(shape, -0.1, np.float32))
        elif len(shape) == 1 or "conv1d" in name or "gate_inp" in name:
            writer.add_tensor(name, random.normal(0, 0.05, shape).astype(np.float32))
        else:
            writer.add_tensor(name, halves[start:][:size].reshape(shape), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
