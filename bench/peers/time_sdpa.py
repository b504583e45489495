"""PyTorch's scaled_dot_product_attention, causal and in float32, against package softmax."""

import timeit
from functools import partial

import numpy as np
import torch
from harness import HEADS, RUNS, THREADS, TOKENS, WIDTH, check, report


def attend(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Takes and returns tensors of shape [1,H,T,·], which is the order that PyTorch prefers."""
    inputs = {name: tensors[name].detach().requires_grad_("do" in tensors) for name in "qkv"}
    o = torch.nn.functional.scaled_dot_product_attention(inputs["q"], inputs["k"], inputs["v"], is_causal=True)
    gradients = torch.autograd.grad(o, list(inputs.values()), tensors["do"]) if "do" in tensors else ()
    return {"o": o.detach(), **{"d" + name: gradient for name, gradient in zip(inputs, gradients)}}


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(0)
    for passes, names in (("forward", ("q", "k", "v")), ("forward+backward", ("q", "k", "v", "do"))):
        shape = (1, HEADS, TOKENS, WIDTH)
        tensors = {name: torch.from_numpy(rng.standard_normal(shape, dtype=np.float32)) for name in names}
        check({name: x.transpose(1, 2) for name, x in (tensors | attend(tensors)).items()}, "-rule", "softmax")
        times = timeit.repeat(partial(attend, tensors), number=1, repeat=RUNS)
        case = f"rule=softmax/pass={passes}"
        report(f"PyTorch-{torch.__version__}", case, times, "Attention/" + case)
