"""transformers: the forward and backward passes of the Qwen3.5 that package bench trains, whole and with LoRA."""

import timeit

import peft
import torch
import transformers
from harness import THREADS, report

SEQUENCES, LENGTH, RUNS = 4, 512, 5

CONFIG = transformers.Qwen3_5TextConfig(
    vocab_size=8192,
    tie_word_embeddings=True,
    num_hidden_layers=8,
    hidden_size=512,
    intermediate_size=1792,
    num_attention_heads=4,
    num_key_value_heads=4,
    head_dim=128,
    linear_num_key_heads=4,
    linear_num_value_heads=4,
)

# These are linattn's default targets in this model.
TARGETS = ["in_proj_qkv", "in_proj_z", "out_proj", "q_proj", "k_proj", "v_proj", "o_proj"]
TARGETS += ["gate_proj", "up_proj", "down_proj"]


def time_backward(model: torch.nn.Module) -> list[float]:
    tokens = torch.randint(CONFIG.vocab_size, (SEQUENCES, LENGTH))
    model.train()
    return timeit.repeat(lambda: model(tokens, labels=tokens, use_cache=False).loss.backward(), number=1, repeat=RUNS)


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    name = f"transformers-{transformers.__version__}"
    whole = transformers.AutoModelForCausalLM.from_config(CONFIG, dtype=torch.float32)
    report(f"{name}-float32", "train=backward", time_backward(whole), "TrainBackward")
    for dtype in "float32", "bfloat16":
        base = transformers.AutoModelForCausalLM.from_config(CONFIG, dtype=getattr(torch, dtype))
        adapted = peft.get_peft_model(base, peft.LoraConfig(r=16, lora_alpha=32, target_modules=TARGETS))
        report(f"{name}-peft-{peft.__version__}-{dtype}", "train=adapter", time_backward(adapted), "AdapterBackward")
