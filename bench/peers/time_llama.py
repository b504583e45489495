"""llama.cpp: prompts and steps on the same quantised files as linattn. The files are made once, in $PEERS_HOME."""

import json
import os
import subprocess
from pathlib import Path

import random_gguf
from harness import THREADS, report

TYPES = ("Q4_K_M", "Q8_0")

# These are the calls of BenchmarkFile, as llama-bench's flags.
CALLS = {"prompt": ["-p", "512", "-n", "0", "-r", "2"], "steps": ["-p", "0", "-n", "16", "-d", "100", "-r", "5"]}


def quantised(model: str, kind: str) -> Path:
    home = Path(os.environ["PEERS_HOME"])
    path, source, partial = home / f"{model}-{kind}.gguf", home / f"{model}.gguf", home / "partial.gguf"
    if not path.exists():
        random_gguf.write(source, random_gguf.MODELS[model])
        subprocess.run(["llama-quantize", source, partial, kind], capture_output=True, check=True)
        partial.rename(path)
        source.unlink()
    return path


def seconds(path: Path, flags: list[str]) -> list[float]:
    command = ["llama-bench", "-m", str(path), "-t", str(THREADS), "-o", "json", *flags]
    (result,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return [nanoseconds / 1e9 for nanoseconds in result["samples_ns"]]


def seconds_of_batches(path: Path) -> list[float]:
    command = ["llama-batched-bench", "-m", str(path), "-t", str(THREADS), "--output-format", "jsonl", "-c", "2048"]
    command += ["-npp", "16", "-ntg", "16", "-npl", "8,8"]  # Eight sequences, twice over.
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return [json.loads(line)["t_tg"] for line in lines if line.startswith(b"{")]


if __name__ == "__main__":
    files = {(model, kind): quantised(model, kind) for model in random_gguf.MODELS for kind in TYPES}
    for (model, kind), path in files.items():
        for call, flags in CALLS.items():
            case = f"model={model}/type={kind}/call={call}"
            report("llama.cpp", case, seconds(path, flags), f"File/{call}", "-gguf", str(path))
        case = f"model={model}/type={kind}/sequences=8"
        report("llama.cpp", case, seconds_of_batches(path), "File/batches", "-gguf", str(path))
