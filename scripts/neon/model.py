"""Models the inner loops of the NEON products with llvm-mca, and prints a table.

Run it from the repository's root, with llvm-mca and llvm-objdump 22 on the PATH. A figure is
the loop's rate of multiplying instructions, as a share of the rate that the model gives those
instructions alone. The model has no caches, so every load hits.
"""

import argparse
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

CORES = ["neoverse-n1", "neoverse-v2"]
KERNELS = r"(mul(|Causal|T|Panel|Few|Float32|BF16|F16)|updatePanels)NEON|mul(Codes\d|Blocks)NEON\w+"

# A kernel's products are those of the first of these that it has.
PRODUCTS = {
    "smmla": "smmla v{}.4s, v30.16b, v31.16b",
    "sdot": "sdot v{}.4s, v30.16b, v31.4b[0]",
    "fmla": "fmla v{}.4s, v30.4s, v31.s[0]",
}
ROUND_INPUTS = 16
ROUND_PRODUCTS = 4
ITERATIONS = 30


@dataclass(frozen=True)
class Instruction:
    address: int
    mnemonic: str
    text: str
    target: int | None  # Where it branches to.


Code = list[Instruction]


def run(*command: str, stdin: str = "") -> str:
    env = os.environ | {"GOOS": "linux", "GOARCH": "arm64"}
    return subprocess.check_output(command, input=stdin, text=True, env=env)


def disassemble(pattern: str) -> dict[str, Code]:
    """Returns the instructions of each kernel whose name matches."""
    with tempfile.TemporaryDirectory() as folder:
        binary = f"{folder}/simd.test"
        run("go", "test", "-c", "-vet=off", "-o", binary, "./internal/simd")
        table = run("llvm-objdump", "--syms", binary)
        symbols = [m[0] for m in re.finditer(rf"\S+/simd\.({pattern})\.abi0", table)]
        return {s.split(".")[-2]: instructions(binary, s) for s in symbols}


def instructions(binary: str, symbol: str) -> Code:
    options = ["--no-show-raw-insn", f"--disassemble-symbols={symbol}"]
    listing = run("llvm-objdump", *options, binary)
    code = []
    for address, mnemonic, operands in re.findall(r"^ *(\w+):\s+(\S+)(.*)", listing, re.MULTILINE):
        target = None
        if re.fullmatch(r"b|b\.\w+", mnemonic):
            target, operands = int(operands.split()[0], 16), " ."
        code.append(Instruction(int(address, 16), mnemonic, mnemonic + operands, target))
    return code


def loops(code: Code) -> list[Code]:
    """Returns the body of every loop, with the branch that closes it."""
    return [
        [i for i in code if last.target <= i.address <= last.address]
        for last in code
        if last.target is not None and last.target <= last.address
    ]


def count(code: Code, mnemonic: str) -> int:
    return sum(i.mnemonic == mnemonic for i in code)


def usual_path(body: Code, rounds: int) -> Code:
    """Returns what one pass of a loop runs, if a loop inside it runs so many times.

    The generator branches over what is rare, so a branch is taken unless it skips a loop.
    """
    path: Code = []
    resume = 0
    for i in body[:-1]:
        if i.address < resume:
            continue
        path.append(i)
        if i.target is None:
            continue
        if i.target <= i.address:
            path += [j for j in path if j.address >= i.target] * (rounds - 1)
        elif not loops([j for j in body if i.address < j.address < i.target]):
            resume = i.target
    return [*path, body[-1]]


def cycles(core: str, lines: list[str]) -> float:
    """Returns the cycles of one pass. Two runs are subtracted, which leaves out the start."""

    def total(iterations: int) -> int:
        options = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={iterations}"]
        views = ["-instruction-info=0", "-resource-pressure=0"]
        report = run("llvm-mca", *options, *views, stdin="\n".join(lines))
        return int(re.findall(r"Total Cycles: +(\d+)", report)[0])

    return (total(2 * ITERATIONS) - total(ITERATIONS)) / ITERATIONS


@cache
def peak(core: str, product: str) -> float:
    """Returns how many such instructions the core runs in a cycle."""
    chains = 24
    return chains / cycles(core, [PRODUCTS[product].format(i) for i in range(chains)])


def report(name: str, path: Code, product: str) -> None:
    products = count(path, product)
    cells = [name, f"{products} {product} in {len(path)}"]
    for core in CORES:
        if product == "smmla" and core == "neoverse-n1":
            cells.append("")
            continue
        rate = products / cycles(core, [i.text for i in path])
        cells.append(f"{rate / peak(core, product):.0%}")
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", default=KERNELS, help="a pattern of their names")
    parser.add_argument("--tiles", type=int, default=1, help="how many, tallest first")
    args = parser.parse_args()

    print("| Kernel | Instructions |", " | ".join(CORES), "|\n|---|---|--:|--:|")
    for name, code in disassemble(args.kernels).items():
        product = next(p for p in PRODUCTS if count(code, p))
        bodies = [body for body in loops(code) if count(body, product)]
        if product == "fmla":
            # A tile has a loop over whole rounds, and then one over what is left.
            innermost = [body for body in bodies if not loops(body[:-1])]
            rounds = [
                body
                for body, rest in pairwise(innermost)
                if count(body, product) == ROUND_PRODUCTS * count(rest, product)
            ]
            if not rounds:
                raise SystemExit(f"{name} has no loop over whole rounds")
            for body in rounds[: args.tiles]:
                report(name, usual_path(body, 1), product)
            continue
        groups = [body for body in bodies if len(loops(body[:-1])) == 1]
        for body in groups[: args.tiles]:
            for inputs in (32, 64):
                path = usual_path(body, inputs // ROUND_INPUTS)
                report(f"{name}, groups of {inputs}", path, product)


if __name__ == "__main__":
    main()
