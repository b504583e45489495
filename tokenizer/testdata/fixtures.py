"""Writes a tiny tokenizer beside this script, and what transformers makes of it and of its variants.

Run `python fixtures.py` where transformers 5.17 is installed. tiny/ is a folder in Qwen's style.
Each variant in variants.json replaces some keys of its tokenizer.json, and gives it another config.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

Json = dict[str, Any]
HERE = Path(__file__).parent

TEXTS = [
    "",
    "hello world",
    "It's WE'LL it'\u017f HelloWorld a/b;\n/c",
    "  a  b   c    \n\n \t\r\n d\u00a0\u3000\u0085e\x1c ",
    "1234567 3.14 \u00b2\u00bd\u0663 x2",
    "...!? $5+a--b \u3002\u300c\u2e43a\u166da -",
    "\u4f60\u597d \u0928\u092e\u0938\u094d\u0924\u0947 \U0001f600\u200d\U0001f600 \u0432\u043e",
    "e\u0301 a\u0302\u0323 \u212b \u1112\u1161\u11ab \u0958 \U00010041\u0301 \U00011935\U00011930",
    "a" + "\u0315" * 31 + "\u0301",
    "aaaaaaa abababa lllll",
    "<|im_start|>a <|im_end|> b<|im_end|><think>  </think><|im_end",
    "a <l>  <r>  b <l><r> word words sword word_ (word) caf\u00e9 cafe\u0301 \u212aELVINS KELVINS <extra> <pad>",
]

QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GRANITE = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
NEMOTRON = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# Like Qwen's, this drops the thinking from answers. Like Nemotron's, it deletes a command from questions.
TEMPLATE = """\
{% for message in messages %}
    {% if message.role == 'assistant' %}
        {% set content = message.content.split('</think>')[-1] %}
    {% elif message.role in ['system', 'user'] %}
        {% set content = message.content.replace('/quiet', '') %}
    {% else %}
        {{ raise_exception('Unknown role.') }}
    {% endif %}
<|im_start|>{{ message.role }}
{{ content | trim }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{{ '<think></think>' if enable_thinking is false else '<think>' }}
{%- endif %}
"""

CHATS = [
    [("user", "hello world")],
    [("system", " Be brief./quiet\n"), ("user", "\n\n1 < 2 <think> \ufdd0\ufdd1 <\u0338 e\u0301")],
    [("user", "a"), ("assistant", "<think>\nhm\n</think>\n\nb"), ("user", "")],
]


def byte_level(**settings: bool) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False} | settings


def split(pattern: str, behavior: str = "Isolated", invert: bool = False, kind: str = "Regex") -> Json:
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def cut_by(*steps: Json) -> Json:
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": list(steps)}}


def added(content: str, *flags: str) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"content": content} | {name: name in flags for name in names}


def numbered(tokens: list[Json], first: int) -> list[Json]:
    return [{"id": first + i} | token for i, token in enumerate(tokens)]


def train() -> Json:
    """Trains on uncut texts, so that merges cross the edges of words and a wrong cut changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=480, initial_alphabet=alphabet, max_token_length=6, show_progress=False)
    tokenizer.train_from_iterator(TEXTS + ["hello", " world"] * 3, trainer)
    file: Json = json.loads(tokenizer.to_str())
    vocabulary = file["model"]["vocab"]
    assert "\u0120sword" not in vocabulary
    vocabulary["\u0120sword"] = len(vocabulary)  # No merge makes this word, so only ignore_merges finds it.
    tokens = [added("<|im_start|>", "special"), added("<|im_end|>", "special"), added("<think>"), added("</think>")]
    file["added_tokens"] = numbered(tokens, len(vocabulary))
    file["normalizer"] = {"type": "NFC"}
    file["post_processor"] = byte_level()
    file["decoder"] = byte_level()
    return file | cut_by(split(QWEN), byte_level())


def variants(tiny: Json) -> dict[str, tuple[Json, Json]]:
    """Returns each variant's changes to tokenizer.json, and its config."""
    size = len(tiny["model"]["vocab"])

    def with_tokens(*tokens: Json) -> Json:
        return {"added_tokens": tiny["added_tokens"] + numbered(list(tokens), size + len(tiny["added_tokens"]))}

    text = {"Sequence": {"id": "A", "type_id": 0}}
    template = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "s", "type_id": 0}}, text, {"SpecialToken": {"id": "e", "type_id": 0}}],
        "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {
            "s": {"id": "s", "ids": [size], "tokens": ["<|im_start|>"]},
            "e": {"id": "e", "ids": [size + 1], "tokens": ["<|im_end|>"]},
        },
    }
    few_letters = {"type": "BPE", "vocab": {"?": 0, "a": 1, "b": 2, "ab": 3}, "merges": ["a b"]}
    files: dict[str, Json] = {
        "qwen": {},
        "granite": {"normalizer": None} | cut_by(split(GRANITE, "Removed", invert=True), byte_level()),
        "nemotron": {
            "normalizer": {"type": "Sequence", "normalizers": []},
            "model": {"ignore_merges": True},
            "post_processor": {"type": "Sequence", "processors": [byte_level(), template]},
        }
        | cut_by(split(NEMOTRON), byte_level()),
        "neox": {
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        }
        | with_tokens(added("   ", "normalized"), added("  ", "normalized")),
        "falcon": cut_by(
            {"type": "Punctuation", "behavior": "Contiguous"},
            byte_level(use_regex=True),
            {"type": "Digits", "individual_digits": True},
        ),
        "prefix space": cut_by(
            {"type": "Digits", "individual_digits": False}, {"type": "Punctuation"}, byte_level(add_prefix_space=True)
        ),
        "literal pattern": cut_by(split(".", kind="String"), byte_level()),
        "empty matches": cut_by(split("l*|^a"), byte_level()),
        "flags": with_tokens(
            added("<l>", "lstrip"),
            added("<r>", "rstrip"),
            added("word", "single_word"),
            added("cafe\u0301", "normalized"),
            added("KELVINS", "normalized", "special"),
            added("  "),
        ),
        "dropped bytes": {"model": few_letters, "added_tokens": []},
        "unknown bytes": {"model": few_letters | {"unk_token": "?"}, "added_tokens": []},
        "fused unknown bytes": {"model": few_letters | {"unk_token": "?", "fuse_unk": True}, "added_tokens": []},
        "truncation and padding": {
            "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
            "padding": {
                "strategy": {"Fixed": 8},
                "direction": "Left",
                "pad_to_multiple_of": None,
                "pad_id": size + 1,
                "pad_type_id": 0,
                "pad_token": "<|im_end|>",
            },
        },
    }
    for behavior in ["Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]:
        files[behavior] = cut_by(split("[ l.]", behavior), byte_level())
        files[behavior + " inverted"] = cut_by(split("[ l.]", behavior, invert=True), byte_level())

    config = {
        "added_tokens_decoder": {size + 1: added("<|im_end|>", "special", "rstrip"), size + 4: added("<l>", "lstrip")},
        "add_bos_token": True,
        "bos_token": "<|im_start|>",
        "pad_token": {"__type": "AddedToken"} | added("<pad>", "special", "lstrip"),
        "additional_special_tokens": ["<extra>"],
        "image_token": "<r>",
    }
    return {name: (file, {}) for name, file in files.items()} | {"config": ({}, config)}


def write_folder(folder: Path, tiny: Json, changes: Json, config: Json) -> None:
    file = tiny | changes | {"model": tiny["model"] | changes.get("model", {})}
    (folder / "tokenizer.json").write_text(json.dumps(file, ensure_ascii=False) + "\n")
    (folder / "tokenizer_config.json").write_text(json.dumps(config) + "\n")


def results(folder: Path, texts: list[str]) -> Json:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = [tokenizer.encode(text) for text in texts]
    plain = [tokenizer.encode(text, split_special_tokens=True) for text in texts]
    decoded = [tokenizer.decode(row) for row in ids]
    return {
        "ids": ids,
        "plain": {i: row for i, row in enumerate(plain) if row != ids[i]},
        "decoded": {i: text for i, text in enumerate(decoded) if text != texts[i]},
    }


def write_lines(name: str, rows: list[Any]) -> None:
    lines = [json.dumps(row, separators=(",", ":")) for row in rows]
    (HERE / name).write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> None:
    tiny = train()
    generic = {"tokenizer_class": "TokenizersBackend"}
    folder = HERE / "tiny"
    folder.mkdir(exist_ok=True)
    write_folder(folder, tiny, {}, generic | {"eos_token": "<|im_end|>"})
    (folder / "chat_template.jinja").write_text(TEMPLATE)

    tokenizer = AutoTokenizer.from_pretrained(folder)
    chats = []
    for turns in CHATS:
        messages = [{"role": role, "content": content} for role, content in turns]
        for prompt, variables in [(True, {}), (True, {"enable_thinking": False}), (False, {})]:
            ids = tokenizer.apply_chat_template(messages, add_generation_prompt=prompt, return_dict=False, **variables)
            chats.append({"messages": messages, "prompt": prompt, "variables": variables, "ids": ids})
    write_lines("chats.json", chats)

    rows = []
    for name, (changes, config) in variants(tiny).items():
        with tempfile.TemporaryDirectory() as scratch:
            write_folder(Path(scratch), tiny, changes, generic | config)
            rows.append({"name": name, "changes": changes, "config": config} | results(Path(scratch), TEXTS))
    write_lines("variants.json", rows)
    write_lines("texts.json", TEXTS)


if __name__ == "__main__":
    main()
