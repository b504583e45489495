"""PyTorch: the chunked form, eager and with its step compiled."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from chunk_form import advance
from harness import HEADS, THREADS, WIDTH, Arrays, Call, inputs_in, race

Step = Callable[..., tuple[Any, Any]]


def attend(step: Step, chunk: int, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    names = inputs_in(tensors)
    inputs = [tensors[name].detach().requires_grad_("do" in tensors) for name in names]
    causal, state, parts = torch.ones(chunk, chunk).tril(), torch.zeros(HEADS, WIDTH, WIDTH), []
    for pieces in zip(*(x.squeeze(0).split(chunk) for x in inputs)):
        state, part = step(causal, state, *(x.transpose(0, 1) for x in pieces))
        parts.append(part.transpose(0, 1))
    o = torch.cat(parts)[None]
    gradients = torch.autograd.grad(o, inputs, tensors["do"]) if "do" in tensors else ()
    return {"o": o.detach(), **{"d" + name: d for name, d in zip(names, gradients)}}


def tunings(step: Step, arrays: Arrays) -> Sequence[Call]:
    tensors = {name: torch.from_numpy(x) for name, x in arrays.items()}
    return [partial(attend, step, chunk, tensors) for chunk in (32, 64, 128)]


def eager(*tensors: torch.Tensor) -> tuple[Any, Any]:
    return advance(torch, *tensors)


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    torch._dynamo.config.recompile_limit = 64  # past the limit it would fall back to eager
    race(f"PyTorch-{torch.__version__}", partial(tunings, eager), ["gla", "delta"])
    race(f"torch.compile-{torch.__version__}", partial(tunings, torch.compile(eager, dynamic=False)), ["gla", "delta"])
