"""Writes published.json: what transformers computes in float32 from a published model's weights.

For each chat it has the greedy answers, the ids of the whole chat, and a regular sample of their logits.
"""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 24
ROW_STRIDE = 8
COLUMN_STRIDE = 769

CHATS: list[dict[str, Any]] = [
    {"system": "", "prompts": ["Why is the sky blue?"]},
    {"system": "Answer in a few words.", "prompts": ["What is the capital of France?", "And of Japan?"]},
    {"system": "", "prompts": ["Traduis en anglais : « Où est la gare ? » 🚉"]},
]


def main() -> None:
    torch.set_grad_enabled(False)
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

    def answer(messages: list[dict[str, str]]) -> tuple[str, list[int]]:
        """Returns the text of the answer, and the ids of the whole chat with it."""
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        output = model.generate(
            torch.tensor([prompt]),
            max_new_tokens=TOKENS,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        best = torch.cat(output.logits).topk(2).values
        assert (best[:, 0] - best[:, 1]).min() > 2e-3, "rounding could change a token"
        ids: list[int] = output.sequences[0].tolist()
        return tokenizer.decode(ids[len(prompt) :], skip_special_tokens=True), ids

    results = []
    for chat in CHATS:
        messages = [{"role": "system", "content": chat["system"]}] if chat["system"] else []
        answers = []
        for prompt in chat["prompts"]:
            messages.append({"role": "user", "content": prompt})
            text, ids = answer(messages)
            messages.append({"role": "assistant", "content": text})
            answers.append(text)
        sample = model(torch.tensor([ids])).logits[0, ::ROW_STRIDE, ::COLUMN_STRIDE]
        logits = [[float(f"{logit:.8g}") for logit in row] for row in sample.tolist()]
        results.append({**chat, "answers": answers, "ids": ids, "logits": logits})

    expected = {"model": MODEL, "tokens": TOKENS, "rowStride": ROW_STRIDE, "columnStride": COLUMN_STRIDE}
    (Path(__file__).parent / "published.json").write_text(json.dumps({**expected, "chats": results}) + "\n")


if __name__ == "__main__":
    main()
