"""Writes the tokens of tiny/ as RWKV's World vocabulary in world/, and as Kimi's tiktoken.model in kimi/.

Run `python lines.py` where rwkv and tiktoken are installed. Each folder's cases.json has what they make of some texts.
"""

import base64
import json
from collections.abc import Callable

import tiktoken
from fixtures import HERE, TEXTS, Json, added, write_lines
from rwkv.rwkv_tokenizer import TRIE_TOKENIZER
from transformers.convert_slow_tokenizer import bytes_to_unicode

LEAD = r"[^\r\n\p{L}\p{N}]?"
CAPITAL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
SMALL = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
KIMI = (
    rf"[\p{{Han}}]+|{LEAD}{CAPITAL}*{SMALL}+{SUFFIX}|{LEAD}{CAPITAL}+{SMALL}*{SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MORE_TEXTS = ["a\u4f60A\u4f60\u597d sword", "\\'\" \u00a0\u00e9\n\n\n a\n\n", "<|reserved_token_600|>[EOS]"]


def tiny_tokens() -> list[bytes]:
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    vocabulary = json.loads((HERE / "tiny/tokenizer.json").read_text())["model"]["vocab"]
    tokens = [bytes(byte_of[letter] for letter in token) for token in sorted(vocabulary, key=vocabulary.get)]
    more = [text.encode() for text in ["\n\n", "\n\n\n", "\\'\"", "\u00a0\u00e9", "a\u4f60", "A\u4f60"]]
    return list(dict.fromkeys(tokens + more))


def write_folder(name: str, file: str, lines: list[str], config: Json) -> None:
    (HERE / name).mkdir(exist_ok=True)
    (HERE / name / file).write_text("\n".join(lines) + "\n")
    (HERE / name / "tokenizer_config.json").write_text(json.dumps(config) + "\n")


def write_cases(name: str, encode: Callable[[str], list[int]]) -> None:
    write_lines(f"{name}/cases.json", [{"text": text, "ids": encode(text)} for text in TEXTS + MORE_TEXTS])


def literal(token: bytes) -> str:
    try:
        return repr(token.decode())
    except UnicodeDecodeError:
        return repr(token)


def write_world(tokens: list[bytes]) -> None:
    end = "<|rwkv_tokenizer_end_of_text|>"
    config = {"added_tokens_decoder": {0: added(end, "special")}, "bos_token": end, "eos_token": "\n\n"}
    lines = [f"{id} {literal(token)} {len(token)}" for id, token in enumerate(tokens, start=1)]
    write_folder("world", "rwkv_vocab_v20230424.txt", lines, config | {"tokenizer_class": "RwkvTokenizer"})
    write_cases("world", TRIE_TOKENIZER(HERE / "world/rwkv_vocab_v20230424.txt").encode)


def write_kimi(tokens: list[bytes]) -> None:
    size = len(tokens)
    named = {size + 1: added("[EOS]", "special"), size + 2: added("<|im_end|>", "special"), size + 9: added("<think>")}
    config = {"added_tokens_decoder": named, "eos_token": "[EOS]", "tokenizer_class": "TikTokenTokenizer"}
    lines = [f"{base64.b64encode(token).decode()} {rank}" for rank, token in enumerate(tokens)]
    write_folder("kimi", "tiktoken.model", lines, config)

    special = {
        named[id]["content"] if id in named else f"<|reserved_token_{id}|>": id for id in range(size, size + 256)
    }
    ranks = {token: rank for rank, token in enumerate(tokens)}
    encoding = tiktoken.Encoding("kimi", pat_str=KIMI, mergeable_ranks=ranks, special_tokens=special)
    write_cases("kimi", lambda text: encoding.encode(text, allowed_special="all"))


if __name__ == "__main__":
    write_world(tiny_tokens())
    write_kimi(tiny_tokens())
