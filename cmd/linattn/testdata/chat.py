"""Writes the folder "chat": a tiny random Qwen3.5, with transformers' greedy answers in answers.json,
and its loss on a text in score.json.

It takes package tokenizer's tiny tokenizer, whose template drops earlier thinking as Qwen's does. Here that
template opens the thinking only if it is asked to, so that most answers have content.
conversation-v1.zip was saved with these weights and the config of transformers 5.17, so both have to stay the same.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, Qwen3_5ForCausalLM, Qwen3_5TextConfig

FOLDER = Path(__file__).parent / "chat"
TOKENIZER = Path(__file__).parents[3] / "tokenizer/testdata/tiny"
TOKENS = 12


def save_model() -> Qwen3_5ForCausalLM:
    torch.manual_seed(1)
    config = Qwen3_5TextConfig(
        vocab_size=512,  # more than the tokenizer's 460
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=2,
        layer_types=["linear_attention", "full_attention"],
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=8,
        linear_num_key_heads=1,
        linear_num_value_heads=2,
        linear_key_head_dim=8,
        linear_value_head_dim=8,
        max_position_embeddings=1024,
        initializer_range=0.4,
    )
    model: Any = Qwen3_5ForCausalLM(config)
    # With small embeddings, an answer depends on the earlier turns and not only on the last tokens.
    model.get_input_embeddings().weight.data *= 0.1
    model.to(torch.bfloat16).save_pretrained(FOLDER)
    return Qwen3_5ForCausalLM.from_pretrained(FOLDER, dtype=torch.float32)


def main() -> None:
    shutil.copytree(TOKENIZER, FOLDER, dirs_exist_ok=True)
    template = FOLDER / "chat_template.jinja"
    template.write_text(template.read_text().replace("enable_thinking is false", "not enable_thinking"))
    tokenizer: Any = AutoTokenizer.from_pretrained(FOLDER)
    model: Any = save_model()

    def continued(ids: list[int], **settings: float) -> list[int]:
        output = model.generate(
            torch.tensor([ids]),
            max_new_tokens=TOKENS,
            do_sample=False,
            output_scores=True,
            return_dict_in_generate=True,
            **settings,
        )
        best = torch.cat(output.scores).topk(2).values
        assert (best[:, 0] - best[:, 1]).min() > 5e-4, "rounding could change a token"
        new: list[int] = output.sequences[0, len(ids) :].tolist()
        assert tokenizer.eos_token_id not in new
        return new

    def chat(prompts: list[str], system: str = "", think: bool = False, **settings: float) -> list[str]:
        messages = [{"role": "system", "content": system}] if system else []
        for prompt in prompts:
            messages.append({"role": "user", "content": prompt})
            encoded = tokenizer.apply_chat_template(messages, add_generation_prompt=True, enable_thinking=think)
            answer = tokenizer.decode(continued(encoded["input_ids"], **settings))
            messages.append({"role": "assistant", "content": answer})
        return [message["content"] for message in messages if message["role"] == "assistant"]

    def raw(prompts: list[str], **settings: float) -> list[str]:
        ids: list[int] = []
        answers = []
        for prompt in prompts:
            ids += tokenizer.encode(prompt)
            new = continued(ids, **settings)
            answers.append(tokenizer.decode(new))
            ids += new
        return answers

    prompts = ["Why is the sky blue?", "And at night?", "Thanks,\nthat helps."]
    answers = {
        "prompts": prompts,
        "chat": chat(prompts),
        "system": chat(prompts, system="Be brief."),
        "thinking": chat(prompts[:1], think=True),
        "kept": chat(prompts[:2], system="Be brief.", think=True),
        "penalized": chat(prompts, repetition_penalty=1.1),
        "raw": raw(prompts),
        "unrepeated": raw(prompts, no_repeat_ngram_size=1),
    }
    texts = [turns[-1] for turns in answers.values()]
    assert len(set(texts)) == len(texts), "the tests could not tell these answers apart"
    (FOLDER / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")

    text = "The sky is blue, and at night it is not.\n" * 10
    pieces = torch.split(torch.tensor([tokenizer.encode(text)]), 150, dim=1)
    losses = [model(piece, labels=piece).loss.item() * (piece.numel() - 1) for piece in pieces]
    tokens = sum(piece.numel() for piece in pieces)
    score = {"text": text, "piece": 150, "tokens": tokens, "loss": sum(losses) / (tokens - len(pieces))}
    (FOLDER / "score.json").write_text(json.dumps(score, indent=1) + "\n")


if __name__ == "__main__":
    main()
