"""transformers: the forward and backward passes of the Qwen3.5 that package bench trains, in float32."""

import timeit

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

if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    model = transformers.AutoModelForCausalLM.from_config(CONFIG, dtype=torch.float32).train()
    tokens = torch.randint(CONFIG.vocab_size, (SEQUENCES, LENGTH))
    times = timeit.repeat(lambda: model(tokens, labels=tokens, use_cache=False).loss.backward(), number=1, repeat=RUNS)
    report(f"transformers-{transformers.__version__}-float32", "train=backward", times, "TrainBackward")
