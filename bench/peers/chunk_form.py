"""The chunked form, for any framework that spells its operations as NumPy does."""

from types import ModuleType
from typing import Any

from harness import WIDTH

Array = Any  # of whichever framework xp is


def advance(xp: ModuleType, causal: Array, state: Array, q: Array, k: Array, v: Array, g: Array) -> tuple[Array, Array]:
    """Returns the next state [H,K,V] and the output, for one chunk of [H,C,·] inputs."""
    elapsed = xp.cumsum(g, 1)
    whole = elapsed[:, -1:]
    faded_q = q * (WIDTH**-0.5 * xp.exp(elapsed))
    if g.shape[2] == 1:
        weights = q @ k.mT * (WIDTH**-0.5 * xp.exp(xp.clip(elapsed - elapsed.mT, None, 0)))
    else:
        # The peers may factor the decay. It overflows on strong gates, but is their fastest way.
        weights = faded_q @ (k * xp.exp(-elapsed)).mT
    output = (causal * weights) @ v + faded_q @ state
    return xp.exp(whole).mT * state + (k * xp.exp(whole - elapsed)).mT @ v, output
