"""Trains one LoRA adapter with linattn and one with PEFT on a real text, and prints both held-out losses.

    python heldout.py LINATTN MODEL TEXT

The settings and the examples are the same. Each program draws its own first weights and its own order, so the two
curves agree as two seeds would. The exit status is 1 if they are ever further apart than a tenth of PEFT's gain.
"""

import csv
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

STEPS, BATCH, PIECE = 24, 2, 128
RATE, WARM_UP, RANK = 1e-3, 2, 16
EVAL_EVERY = 6
SKIPPED, TRAINING, HELD_OUT = 20_000, 26_000, 3_000  # characters of the text

Piece = list[int]


def train_with_linattn(linattn: str, model: str, training: str, held_out: str) -> dict[int, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "training.txt").write_text(training, encoding="utf-8")
        (folder / "held-out.txt").write_text(held_out, encoding="utf-8")
        flags = {
            "o": folder / "tuned",
            "eval": folder / "held-out.txt",
            "eval-every": EVAL_EVERY,
            "steps": STEPS,
            "batch": BATCH,
            "piece": PIECE,
            "rate": RATE,
            "warm-up": WARM_UP,
            "rank": RANK,
            "recompute": "false",
        }
        command = [linattn, "train", model, str(folder / "training.txt")]
        subprocess.run(command + [f"-{flag}={value}" for flag, value in flags.items()], check=True)
        with (folder / "tuned" / "losses.csv").open() as table:
            rows = [row for row in csv.DictReader(table) if row["held_out_loss"]]
    return {int(row["step"]): float(row["held_out_loss"]) for row in rows}


def pieces_of(ids: list[int]) -> list[Piece]:
    return [ids[start : start + PIECE + 1] for start in range(0, len(ids) - 1, PIECE)]


def mean_loss(model: torch.nn.Module, pieces: list[Piece]) -> torch.Tensor:
    total = torch.zeros(())
    for piece in pieces:
        logits = model(torch.tensor([piece[:-1]])).logits[0]
        total += torch.nn.functional.cross_entropy(logits, torch.tensor(piece[1:]), reduction="sum")
    return total / sum(len(piece) - 1 for piece in pieces)


def share_of_rate(made: int) -> float:
    return (made + 1) / (WARM_UP + 1) if made < WARM_UP else (STEPS - made) / (STEPS - WARM_UP)


def train_with_peft(name: str, training: str, held_out: str) -> dict[int, float]:
    torch.manual_seed(0)
    random.seed(0)
    tokenizer: Any = AutoTokenizer.from_pretrained(name)
    base = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear"))
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, lr=RATE, weight_decay=0)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share_of_rate)

    pieces = pieces_of([*tokenizer.encode(training), tokenizer.eos_token_id])
    held_out_pieces = pieces_of([*tokenizer.encode(held_out), tokenizer.eos_token_id])
    batches: list[list[Piece]] = []
    while len(batches) < STEPS:
        random.shuffle(pieces)
        batches += [pieces[first : first + BATCH] for first in range(0, len(pieces), BATCH)]

    def evaluate() -> float:
        with torch.no_grad():
            return float(mean_loss(model, held_out_pieces))

    losses = {0: evaluate()}
    for step, batch in enumerate(batches[:STEPS], start=1):
        torch.autograd.backward(mean_loss(model, batch))
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % EVAL_EVERY == 0:
            losses[step] = evaluate()
    return losses


def main() -> None:
    linattn, model, path = sys.argv[1:]
    text = Path(path).read_text(encoding="utf-8")[SKIPPED:]
    training = text[:TRAINING].strip()
    held_out = text[TRAINING : TRAINING + HELD_OUT].strip()
    ours = train_with_linattn(linattn, model, training, held_out)
    theirs = train_with_peft(model, training, held_out)

    print("step  linattn    PEFT")
    for step, loss in theirs.items():
        print(f"{step:4}  {ours[step]:7.4f}  {loss:6.4f}")
    bound = (theirs[0] - theirs[STEPS]) / 10
    follows = all(abs(ours[step] - loss) <= bound for step, loss in theirs.items())
    sys.exit(0 if follows else 1)


if __name__ == "__main__":
    main()
