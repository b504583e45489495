"""ggml: the recurrent kernels of llama.cpp, which have no backward pass. Its libraries lie beside llama-bench."""

import ctypes
import shutil
import sys
from collections.abc import Sequence
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from harness import HEADS, THREADS, TOKENS, WIDTH, Arrays, Call, race
from numpy.typing import NDArray

FLOAT32 = 0  # GGML_TYPE_F32
ARENA = np.empty(1 << 29, np.uint8)  # It holds the inputs and results of one case at a time.
SCALE = WIDTH**-0.5

llama_bench = shutil.which("llama-bench") or sys.exit("llama-bench is not on the path")
ggml = ctypes.CDLL(str(Path(llama_bench).resolve().with_name("libggml-cpu.so")))


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


def pointer_from(function: str, *arguments: object) -> c_void_p:
    call = getattr(ggml, function)
    call.restype = c_void_p
    return c_void_p(call(*arguments))


def floats_of(tensor: c_void_p, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Returns the first elements of a tensor, in its own memory."""
    data = ctypes.cast(pointer_from("ggml_get_data", tensor), ctypes.POINTER(c_float))
    return np.ctypeslib.as_array(data, shape)


def operation(context: c_void_p, arrays: Arrays) -> c_void_p:
    def tensor(x: NDArray[np.float32]) -> c_void_p:
        axes = map(c_int64, reversed(x.shape))  # ggml lists the fastest axis first
        made = pointer_from("ggml_new_tensor_4d", context, c_int(FLOAT32), *axes)
        floats_of(made, x.shape)[...] = x
        return made

    q, k, v, g = (arrays[name] for name in "qkvg")
    if "beta" in arrays:
        state, snapshots = np.zeros((1, HEADS, WIDTH, WIDTH), np.float32), c_int64(1)
        inputs = map(tensor, (q, k, v, g, arrays["beta"], state))
        return pointer_from("ggml_gated_delta_net", context, *inputs, snapshots)

    # The other two take the decays in place of the gates, and a state for each sequence as a row.
    decays, state = np.exp(g), np.zeros((1, 1, 1, HEADS * WIDTH * WIDTH), np.float32)
    if "a" in arrays:
        inputs = map(tensor, (q * np.float32(SCALE), decays, k, v, arrays["a"], arrays["b"], state))
        return pointer_from("ggml_rwkv_wkv7", context, *inputs)
    inputs = map(tensor, (k, v, q, decays, state))
    return pointer_from("ggml_gated_linear_attn", context, *inputs, c_float(SCALE))


def tunings(arrays: Arrays) -> Sequence[Call]:
    context = pointer_from("ggml_init", InitParams(mem_size=ARENA.nbytes, mem_buffer=ARENA.ctypes.data))
    result = operation(context, arrays)
    graph = pointer_from("ggml_new_graph", context)
    ggml.ggml_build_forward_expand(graph, result)

    def forward() -> Arrays:
        if ggml.ggml_graph_compute_with_ctx(context, graph, c_int(THREADS)) != 0:
            sys.exit("ggml could not compute the graph")
        return {"o": floats_of(result, (1, TOKENS, HEADS, WIDTH))}

    return [forward]


if __name__ == "__main__":
    ggml.ggml_cpu_init()
    race("ggml", tunings, ["delta"], passes=1)
    race("ggml", tunings, ["gla", "dplr"], passes=1, gates=["key"])
