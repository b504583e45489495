"""JAX: the chunked form as a scan, under jit."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from chunk_form import advance
from harness import HEADS, TOKENS, WIDTH, Arrays, Call, inputs_in, race


def output(chunk: int, *inputs: jax.Array) -> jax.Array:
    pieces = [x.reshape(TOKENS // chunk, chunk, HEADS, -1).swapaxes(1, 2) for x in inputs]
    step = partial(advance, jnp, jnp.tri(chunk))
    _, parts = jax.lax.scan(lambda state, piece: step(state, *piece), jnp.zeros((HEADS, WIDTH, WIDTH)), pieces)
    return parts.swapaxes(1, 2).reshape(1, TOKENS, HEADS, WIDTH)


def attend(chunk: int, arrays: dict[str, jax.Array]) -> dict[str, jax.Array]:
    names = inputs_in(arrays)
    inputs = [arrays[name] for name in names]
    if "do" not in arrays:
        return {"o": output(chunk, *inputs)}
    o, backward = jax.vjp(partial(output, chunk), *inputs)
    return {"o": o, **{"d" + name: d for name, d in zip(names, backward(arrays["do"]))}}


def tunings(arrays: Arrays) -> Sequence[Call]:
    placed, compiled = jax.device_put(arrays), jax.jit(attend, static_argnums=0)
    return [partial(lambda chunk: jax.block_until_ready(compiled(chunk, placed)), chunk) for chunk in (32, 64, 128)]


if __name__ == "__main__":
    race(f"JAX-{jax.__version__}", tunings, ["gla"])
