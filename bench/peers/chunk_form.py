"""The chunked form, for any framework that spells its operations as NumPy does."""

from types import ModuleType
from typing import Any

from harness import WIDTH

Array = Any  # of whichever framework xp is


def advance(xp: ModuleType, causal: Array, state: Array, *inputs: Array) -> tuple[Array, Array]:
    """Returns the next state [H,K,V] and the output, for one chunk of [H,C,·] inputs.

    With a fifth input, beta, it is the delta rule, which only PyTorch runs here.
    """
    q, k, v, g = inputs[:4]
    elapsed = xp.cumsum(g, 1)
    whole, since_start = elapsed[:, -1:], xp.exp(elapsed)
    scalar = g.shape[2] == 1
    # The peers may factor a decay for each key. It overflows on strong gates, but is their fastest way.
    pairwise = causal * xp.exp(xp.clip(elapsed - elapsed.mT, None, 0)) if scalar else causal
    keys = k.mT if scalar else (k / since_start).mT

    def read(x: Array) -> tuple[Array, Array]:
        """Returns what x reads from the state, and its weights on the chunk's values."""
        decayed = x * since_start
        return decayed @ state, ((x if scalar else decayed) @ keys) * pairwise

    if len(inputs) == 5:
        beta, (known, weights) = inputs[4], read(k)
        v = xp.linalg.solve_triangular(beta * weights, beta * (v - known), upper=False, unitriangular=True)
    output, weights = read(q * WIDTH**-0.5)
    return xp.exp(whole).mT * state + (k * xp.exp(whole - elapsed)).mT @ v, output + weights @ v
