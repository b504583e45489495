"""Checks a peer, times it, and times linattn straight after on the same case."""

import os
import re
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

TOKENS, HEADS, WIDTH = 4096, 16, 128
THREADS = len(os.sched_getaffinity(0))
INPUTS = ("q", "k", "v", "g", "beta")
RUNS = 15  # of each case, shared among its tunings

# Arrays are [1,T,H,·], and named as `linattn check` names them. "do" asks for gradients,
# "beta" for the delta rule, and "a" for DPLR.
Arrays = dict[str, NDArray[np.float32]]
Call = Callable[[], Mapping[str, Any]]


def inputs_in(arrays: Mapping[str, Any]) -> list[str]:
    return [name for name in INPUTS if name in arrays]


def arguments(rule: str, gate: str, backward: bool) -> Arrays:
    rng = np.random.default_rng(0)

    def normal(width: int) -> NDArray[np.float32]:
        return rng.standard_normal((1, TOKENS, HEADS, width), dtype=np.float32)

    arrays = {name: normal(WIDTH) for name in ("q", "k", "v", "do")[: 3 + backward]}
    gates = np.log1p(np.exp(normal(WIDTH if gate == "key" else 1))) / -16
    if rule == "delta":  # the peers get their keys normalised, while linattn does that itself
        arrays["k"] /= np.linalg.norm(arrays["k"], axis=-1, keepdims=True)
        arrays["beta"] = rng.random((1, TOKENS, HEADS, 1), dtype=np.float32)
    if rule == "dplr":  # as in RWKV-7
        a = normal(WIDTH)
        arrays["a"] = a / np.linalg.norm(a, axis=-1, keepdims=True)
        arrays["b"] = -arrays["a"] * rng.random(a.shape, dtype=np.float32)
    return arrays | {"g": gates.astype(np.float32)}


def check(arrays: Mapping[str, Any], *flags: str) -> None:
    """Exits unless the results are right. Heads are independent, so two are enough."""
    ends = {name: np.asarray(x)[:, :, [0, -1]] for name, x in arrays.items()}
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        save_file({name: (x[..., 0] if x.shape[-1] == 1 else x).copy() for name, x in ends.items()}, file.name)
        command = ["linattn", "check", file.name, *flags]
        verdict = subprocess.run(command, capture_output=True, text=True, check=False)
    if verdict.returncode:
        sys.exit("the peer computes something else:\n" + verdict.stdout + verdict.stderr)


def linattn_ms(benchmark: str, runs: int, *flags: str) -> float:
    command = ["bench.test", "-test.bench", re.escape(benchmark) + "$", "-test.benchtime", f"{runs}x", *flags]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (best,) = re.findall(r"(\S+) best-ms", report)
    return float(best)


def report(peer: str, case: str, times: Sequence[float], benchmark: str, *flags: str) -> None:
    """Prints a peer's best time beside linattn's, in Go's benchmark format."""
    theirs, ours = 1e3 * min(times), linattn_ms(benchmark, len(times), *flags)
    figures = f"{theirs:.2f} best-ms\t{ours:.2f} linattn-ms\t{theirs / ours:.2f} ratio"
    print(f"BenchmarkPeer/peer={peer}/{case}\t{len(times)}\t{figures}", flush=True)


def race(
    peer: str,
    tunings: Callable[[Arrays], Sequence[Call]],
    rules: Sequence[str],
    passes: int = 2,
    gates: Sequence[str] = ("token", "key"),
) -> None:
    """Reports each case of some rules, from the fastest of a peer's tunings."""
    for rule, gate, name in product(rules, gates, ("forward", "forward+backward")[:passes]):
        case, arrays, times = f"rule={rule}/gate={gate}/pass={name}", arguments(rule, gate, name != "forward"), []
        calls = tunings(arrays)
        for call in calls:
            check({**arrays, **call()})
            times += timeit.repeat(call, number=1, repeat=RUNS // len(calls))
        report(peer, case, times, "AllCores/" + case)
