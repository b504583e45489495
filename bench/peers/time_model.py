"""transformers: a whole random model of Qwen3.5-0.8B's sizes, in two types, beside each of linattn's precisions."""

import timeit
from functools import partial

import torch
import transformers
from harness import THREADS, report

PROMPT, POSITION = 512, 100

# linattn's precisions that each type is held against. transformers has no int8 products for a CPU.
PRECISIONS = {"float32": ["float32"], "bfloat16": ["bfloat16", "int8"]}

CONFIG = transformers.Qwen3_5TextConfig(
    vocab_size=248320,
    tie_word_embeddings=True,
    num_hidden_layers=24,
    hidden_size=1024,
    intermediate_size=3584,
    num_attention_heads=8,
    num_key_value_heads=2,
    head_dim=256,
    linear_num_key_heads=16,
    linear_num_value_heads=16,
)


def time_model(type_name: str) -> dict[str, list[float]]:
    """Returns the times of each benchmark. The model's memory is free again before linattn runs."""
    model = transformers.AutoModelForCausalLM.from_config(CONFIG, dtype=getattr(torch, type_name)).eval()
    tokens = torch.randint(CONFIG.vocab_size, (1, PROMPT))
    prompts = timeit.repeat(partial(model, tokens, logits_to_keep=1), number=1, repeat=3)
    cache = model(tokens[:, :POSITION], logits_to_keep=1).past_key_values
    steps = timeit.repeat(partial(model, tokens[:, :1], past_key_values=cache), number=1, repeat=16)
    return {"Prompt": prompts, "Step": steps}


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    for type_name, precisions in PRECISIONS.items():
        peer = f"transformers-{transformers.__version__}-{type_name}"
        for name, times in time_model(type_name).items():
            for precision in precisions:
                case = f"precision={precision}"
                report(peer, f"model={name.lower()}/{case}", times, f"Model{name}/{case}")
