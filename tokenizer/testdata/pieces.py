"""Writes a tiny SentencePiece tokenizer in pieces/, and what transformers makes of its variants in pieces.json.

Run `python pieces.py` where transformers 5.27, sentencepiece and protobuf are installed. Each variant replaces
some keys of pieces/tokenizer.json, and gives it a config.
"""

import json
import random
import tempfile
from pathlib import Path

import sentencepiece
from fixtures import HERE, Json, added, cut_by, numbered, results, split, write_folder, write_lines
from transformers import AutoTokenizer

SPACE = "\u2581"
TRAINING = ["hello world", "a  b   c", "It's a word, hello.", "12 caf\u00e9 \u4f60 <s/>", "   sword words"]
TEXTS = [
    "",
    " ",
    "hello world",
    " hello  world   ",
    "  a\n\tb \u2581c\u2581\u2581",
    "\u4f60\u597d\u597d \U0001f600\u597dx caf\u00e9 cafe\u0301 123",
    "<s>hello</s> world <s> a <unk></s></s>b",
    "a<0x41> <n> word<n>word <x> <y>\u2581<y>",
]


def train() -> Json:
    """Trains with Llama's settings, and converts the result as the error for a lone tokenizer.model advises."""
    with tempfile.TemporaryDirectory() as scratch:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TRAINING * 5),
            model_prefix=f"{scratch}/tokenizer",
            model_type="bpe",
            vocab_size=320,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            minloglevel=2,
        )
        config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}
        Path(scratch, "tokenizer_config.json").write_text(json.dumps(config))
        file: Json = json.loads(AutoTokenizer.from_pretrained(scratch).backend_tokenizer.to_str())
    return file


def replace(pattern: str, content: str, kind: str = "String") -> Json:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def metaspace(scheme: str, splits: bool) -> Json:
    return {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": scheme, "split": splits}


def normalized_by(*steps: Json) -> Json:
    return {"normalizer": {"type": "Sequence", "normalizers": list(steps)}}


def decoded_by(*steps: Json) -> Json:
    return {"decoder": {"type": "Sequence", "decoders": list(steps)}}


def variants(tiny: Json) -> dict[str, tuple[Json, Json]]:
    vocabulary = tiny["model"]["vocab"]
    older = normalized_by({"type": "Prepend", "prepend": SPACE}, replace(" ", SPACE)) | {"pre_tokenizer": None}
    more = numbered([added("<n>", "normalized"), added("<x>"), added(SPACE + "<y>", "normalized", "special")], 320)
    with_more = {"added_tokens": tiny["added_tokens"] + more}
    all_normalized = {"added_tokens": [token | {"normalized": True} for token in with_more["added_tokens"]]}
    few_bytes = {token.replace("<0xF0>", "<F0>").replace("<0x0A>", "<0A>"): id for token, id in vocabulary.items()}
    fallback, fuse = {"type": "ByteFallback"}, {"type": "Fuse"}
    strip = {"type": "Strip", "content": " ", "start": 2, "stop": 0}
    files = {
        "converted": with_more,
        "older": older | with_more,
        "normalized tokens": older | all_normalized,
        "older metaspace": {"pre_tokenizer": {"type": "Metaspace", "replacement": SPACE, "add_prefix_space": True}},
        "after a split": cut_by(split(r"\d"), metaspace("always", False)),
        "squeezed": normalized_by({"type": "NFC"}, replace(" {2,}", "x", "Regex"), replace("<0", "")),
        "unknown": {"model": {"byte_fallback": False, "unk_token": "<unk>", "fuse_unk": False}},
        "some bytes": {"model": {"vocab": few_bytes, "unk_token": "<unk>", "fuse_unk": True}},
        "late edits": decoded_by(fallback, metaspace("always", True), fuse, replace("l", "LL"), strip),
        "each stripped": decoded_by(replace(SPACE + "+", "   ", "Regex"), strip, fallback),
    }
    for scheme in ["always", "first", "never"]:
        files[scheme] = {"pre_tokenizer": metaspace(scheme, True), "decoder": metaspace(scheme, True)} | with_more

    listed = {token["id"]: added(token["content"], "special") for token in tiny["added_tokens"]}
    configs: dict[str, Json] = {
        "llama": {},
        "llama legacy": {"legacy": True, "add_prefix_space": None, "tokenizer_class": "LlamaTokenizerFast"},
        "llama no space": {"legacy": None, "add_prefix_space": False},
        "llama listed": {"added_tokens_decoder": listed, "add_bos_token": False, "add_eos_token": True},
    }
    llama = {"tokenizer_class": "LlamaTokenizer"}
    return (
        {name: (file, {"tokenizer_class": "TokenizersBackend"}) for name, file in files.items()}
        | {name: (older | with_more, llama | config) for name, config in configs.items()}
        | {"llama defaults": ({"added_tokens": [], "post_processor": None}, llama | {"unk_token": None})}
    )


def streams(folder: Path, vocabulary: dict[str, int]) -> list[Json]:
    """Decodes ids that no text would give, alone and after others."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = [SPACE, SPACE * 2, SPACE + "hello", "l", "<s>", "<0x20>", "<0x41>", "<0xC3>", "<0xA9>"]
    choices = [vocabulary[token] for token in tokens] + [1000]
    draw = random.Random(0)
    rows = [draw.choices(choices, k=draw.randint(1, 5)) for _ in range(14)]
    rows += [[vocabulary[token] for token in ["<0x20>", "<0xC3>", "<0xA9>", last]] for last in ["l", "<0xC3>"]]
    word = vocabulary["a"]
    return [{"ids": ids, "alone": tokenizer.decode(ids), "after": tokenizer.decode([word, *ids])[1:]} for ids in rows]


def main() -> None:
    tiny = train()
    (HERE / "pieces").mkdir(exist_ok=True)
    write_folder(HERE / "pieces", tiny, {}, {"tokenizer_class": "LlamaTokenizer"})
    rows = []
    for name, (changes, config) in variants(tiny).items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_folder(folder, tiny, changes, config)
            row = {"name": name, "changes": changes, "config": config}
            rows.append(row | results(folder, TEXTS) | {"streams": streams(folder, tiny["model"]["vocab"])})
    write_lines("pieces.json", rows)
    write_lines("pieces/texts.json", TEXTS)


if __name__ == "__main__":
    main()
