"""Writes the fixtures beside this script, with PyTorch autograd in float64.

They are an oracle that shares nothing with the Go code. Run `python fixtures.py`
where torch and safetensors are installed.
"""

from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import save_file

Tensors = dict[str, torch.Tensor]


def attend(x: Tensors, offsets: list[int], epsilon: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the output and the final states, one token at a time."""
    batch, _, heads, _ = x["v"].shape
    readers, width = max(heads, x["q"].shape[2]), x["q"].shape[3]

    def repeat(t: torch.Tensor, axis: int, count: int) -> torch.Tensor:
        return t.repeat_interleave(count // t.shape[axis], axis)

    def normed(t: torch.Tensor) -> torch.Tensor:
        return t * (t.square().sum(-1, keepdim=True) + epsilon).rsqrt() if epsilon else t

    def outer(key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        return torch.einsum("bhk,bhv->bhkv", key, value)

    def read(key: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return torch.einsum("bhk,bhkv->bhv", key, state)

    q, k = repeat(normed(x["q"]), 2, readers), repeat(normed(x["k"]), 2, heads)
    gates = torch.zeros_like(k)
    if "g_gamma" in x:
        gates = gates + x["g_gamma"][:, None]
    if "g" in x:
        gates = gates + x["g"].reshape(*k.shape[:3], -1)

    outputs, finals = [], []
    for state, (lo, hi) in zip(x["initial_state"].split(batch), pairwise(offsets)):
        for t in range(lo, hi):
            decayed, value = gates[:, t, :, :, None].exp() * state, x["v"][:, t]
            if "beta" in x:
                value = x["beta"][:, t, :, None] * (value - read(k[:, t], decayed))
            if "a" in x:
                a, b = (repeat(x[name][:, t], 1, heads) for name in "ab")
                decayed = decayed + outer(b, read(a, state))
            state = decayed + outer(k[:, t], value)
            outputs.append(read(q[:, t], repeat(state, 1, readers)) * width**-0.5)
        finals.append(state)
    return torch.stack(outputs, 1), torch.cat(finals)


def write(name: str, batch: int, offsets: list[int], heads: tuple[int, int, int], others: Tensors) -> None:
    """Saves one call, given the heads of Q, K and V. Its inputs are float32 values.

    A name that ends in "normed" has the delta rule's norm, with an epsilon of 1e-6.
    """
    tokens, sequences = offsets[-1], batch * (len(offsets) - 1)
    inputs = {
        "q": torch.randn(batch, tokens, heads[0], 5),
        "k": torch.randn(batch, tokens, heads[1], 5),
        "v": torch.randn(batch, tokens, heads[2], 3),
        "initial_state": torch.randn(sequences, heads[2], 5, 3),
    } | others
    leaves = {key: value.double().requires_grad_() for key, value in inputs.items()}
    o, final = attend(leaves, offsets, 1e-6 if name.endswith("normed") else 0)
    do, dfinal = torch.randn(o.shape), torch.randn(final.shape)
    grads = torch.autograd.grad([o, final], list(leaves.values()), [do.double(), dfinal.double()])

    saved = inputs | {"o": o, "final_state": final, "do": do, "dfinal_state": dfinal}
    saved |= {"d" + key: grad for key, grad in zip(leaves, grads)}
    if len(offsets) > 2:
        saved["cu_seqlens"] = torch.tensor(offsets)
    path = Path(__file__).with_name(name + ".safetensors")
    save_file({key: value.detach().contiguous() for key, value in saved.items()}, path)


def main() -> None:
    torch.manual_seed(0)
    write("gamma", 2, [0, 35], (2, 2, 2), {"g_gamma": torch.tensor([-0.7, -0.01])})
    write("token-more-queries", 1, [0, 40], (4, 1, 2), {"g": -torch.rand(1, 40, 2)})
    both = {"g": -torch.rand(1, 45, 4, 5), "g_gamma": -torch.rand(4) / 10}
    write("key-packed-more-values", 1, [0, 1, 1, 20, 45], (2, 2, 4), both)
    extremes = torch.tensor([0, -1e-6, -0.01, -0.01, -10, -1e4, -torch.inf])
    write("key-extremes", 1, [0, 70], (1, 1, 1), {"g": extremes[torch.randint(7, (1, 70, 1, 5))]})

    def unit(*shape: int) -> torch.Tensor:
        return torch.nn.functional.normalize(torch.randn(shape), dim=-1)

    qwen = {"g": -torch.rand(1, 45, 4), "beta": 2 * torch.rand(1, 45, 4)}
    write("delta-token-packed-normed", 1, [0, 1, 1, 20, 45], (2, 2, 4), qwen)
    kda = {"k": unit(2, 35, 1, 5), "g": extremes[torch.randint(7, (2, 35, 1, 5))], "beta": torch.rand(2, 35, 1)}
    write("delta-key-more-queries", 2, [0, 35], (2, 1, 1), kda)
    kappa = unit(1, 45, 1, 5)
    rwkv = {"g": -torch.rand(1, 45, 2, 5), "a": -kappa, "b": kappa * torch.rand(kappa.shape)}
    write("dplr-key-packed", 1, [0, 1, 1, 20, 45], (1, 1, 2), rwkv)


if __name__ == "__main__":
    main()
