"""Writes variants.safetensors: what layer 1 of the fixtures gives under settings that transformers ignores.

Run `python variants.py` after fixtures.py. Each variant changes a part of transformers' mixer to what the
setting means in the code that has it, and runs the x of the fixture's expected.safetensors.
"""

from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn import Module
from torch.nn.functional import silu

HERE = Path(__file__).parent


def normalise(norm: Module, x: torch.Tensor) -> torch.Tensor:
    return x * (x.square().mean(-1, keepdim=True) + norm.variance_epsilon).rsqrt() * norm.weight


def sigmoid_gate(mixer: Module) -> None:
    mixer.norm.forward = lambda x, z: normalise(mixer.norm, x) * z.sigmoid()


def bounded_gate(mixer: Module) -> None:
    gate = mixer.forget_gate

    def forward(x: torch.Tensor) -> torch.Tensor:
        logits = (gate.f_b_proj(gate.f_a_proj(x)) + gate.dt_bias).unflatten(-1, (gate.num_heads, -1))
        return -5 * (gate.A_log.exp() * logits).sigmoid()

    gate.forward = forward


def step_limit_and_epsilon(mixer: Module) -> None:
    mixer.time_step_limit = (0.05, 0.5)
    mixer.norm.variance_epsilon = 0.25


def norm_before_gate(mixer: Module) -> None:
    mixer.norm.forward = lambda x, z: normalise(mixer.norm, x) * silu(z)


def no_norm(mixer: Module) -> None:
    mixer.norm.forward = lambda x, z: x * silu(z)


def skip_by_channel(mixer: Module) -> None:
    """Makes D a sixteenth of each channel's index. transformers' own D, which is by head, becomes 0."""
    channels = mixer.intermediate_size
    mixer.D.zero_()
    projected: list[torch.Tensor] = []
    mixer.in_proj.register_forward_hook(lambda _module, _inputs, output: projected.append(output))

    def forward(y: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
        xbc = projected[0][..., channels : channels + mixer.conv_dim]
        x = silu(mixer.conv1d(xbc.mT)[:, :channels, : y.shape[1]]).mT
        return normalise(mixer.norm, (y + torch.arange(channels) / 16 * x) * silu(z))

    mixer.norm.forward = forward


def authors_slopes(mixer: Module) -> None:
    """Gives three heads ALiBi's slopes, in the middle one of three layers."""
    mixer.slope_rate = torch.tensor([2.0**-4, 2.0**-8, 2.0**-2])[:, None, None] * (0.5 + 1e-5)
    mixer.query_decay, mixer.key_decay, mixer.diagonal_decay = mixer.decay_factors(mixer.slope_rate)


VARIANTS: list[tuple[str, str, Callable[[Module], None]]] = [
    ("qwen3_5_text", "linear_attn", sigmoid_gate),
    ("kimi_linear", "self_attn", bounded_gate),
    ("mamba2", "mixer", step_limit_and_epsilon),
    ("mamba2", "mixer", norm_before_gate),
    ("mamba2", "mixer", no_norm),
    ("mamba2", "mixer", skip_by_channel),
    ("minimax", "self_attn", authors_slopes),
]


def main() -> None:
    torch.set_grad_enabled(False)
    outputs = {}
    for fixture, block, change in VARIANTS:
        model = transformers.AutoModelForCausalLM.from_pretrained(HERE / fixture, dtype=torch.float32).eval()
        mixer = next(module for path, module in model.named_modules() if path.endswith("layers.1." + block))
        change(mixer)
        x = load_file(HERE / fixture / "expected.safetensors")["x"][None]
        y = mixer(x, None, None)[0] if fixture == "minimax" else mixer(x)
        outputs[change.__name__] = y[0].contiguous()
    save_file(outputs, HERE / "variants.safetensors")


if __name__ == "__main__":
    main()
