"""ONNX Runtime: its own LinearAttention kernel, which has no backward pass."""

from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime
from harness import HEADS, THREADS, TOKENS, WIDTH, Arrays, Call, inputs_in, race


def model_text(delta: bool) -> str:
    rule, declared, passed = ("gated_delta", ", float[1,T,H] beta", ", beta") if delta else ("gated", "", "")
    return f"""
    <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
    layer (float[1,T,D] q, float[1,T,D] k, float[1,T,D] v, float[1,H,K,V] past, float[1,T,G] g{declared})
       => (float[1,T,D] o, float[1,H,K,V] present) {{
        o, present = com.microsoft.LinearAttention
            <q_num_heads = {HEADS}, kv_num_heads = {HEADS}, update_rule = "{rule}"> (q, k, v, past, g{passed})
    }}
    """


def tunings(arrays: Arrays) -> Sequence[Call]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    model = onnx.parser.parse_model(model_text("beta" in arrays)).SerializeToString()
    runtime = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {name: arrays[name].reshape(1, TOKENS, -1) for name in inputs_in(arrays)}
    feed["past"] = np.zeros((1, HEADS, WIDTH, WIDTH), np.float32)
    return [lambda: {"o": runtime.run(["o"], feed)[0].reshape(arrays["v"].shape)}]


if __name__ == "__main__":
    race(f"ONNX-Runtime-{onnxruntime.__version__}", tunings, ["gla", "delta"], passes=1)
