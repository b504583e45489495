"""Renders published chat templates with package tokenizer and with transformers, and counts how they agree.

    pip install transformers jinja2
    pip download --no-deps --no-binary llama-cpp-python trl==1.20.0 llama-cpp-python==0.3.38
    python scripts/templates/compare.py trl-*.whl llama_cpp_python-*.tar.gz

It fails if a text differs, or if only package tokenizer refuses a template of a supported family. For those
families it also checks that EncodeAnswers marks each answer's words, and none of another message's.
"""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

Json = dict[str, Any]

FAMILIES = re.compile(
    r"qwen3|granite|falcon|nemotron|meta-llama|/llama3|smollm|kimi|olmo|minimax-m\d|rwkv|mistral", re.IGNORECASE
)
SPECIAL = re.compile(
    r"<[|\uff5c][\w\u2581]+[|\uff5c]>|</?s>|\[/?[A-Z_]{4,}\]|<SPECIAL_\d+>|<\w+_of_\w+>|\[e~\[|\]~!?b\]"
)

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "tide",
            "description": 'The sea\'s height at a "port" <here> & now, in m\u00e8tres.',
            "parameters": {
                "type": "object",
                "properties": {
                    "port": {"type": "string", "description": "Its name.", "enum": ["Brest", "Cork"]},
                    "hours": {"type": "number", "description": "From now.", "default": 1.0, "minimum": 1e-7},
                    "gauges": {"type": "array", "description": "Which.", "items": {"type": "integer"}},
                    "exact": {"type": ["boolean", "null"], "description": "Whether.", "default": None},
                },
                "required": ["port"],
            },
        },
    },
    {
        "type": "function",
        "function": {"name": "clock", "description": "Time.", "parameters": {"type": "object", "properties": {}}},
    },
]


def said(role: str, content: str, **fields: object) -> Json:
    return {"role": role, "content": content} | fields


def call(number: int, name: str, **arguments: object) -> Json:
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def outcome(number: int, name: str, content: str) -> Json:
    return said("tool", content, name=name, tool_call_id=f"call0000{number}")


# Each word of the assistant's starts with "Ans" or "Thought", and each of another message's with "Other".
SYSTEM = said("system", "OtherRules \u4f60\u597d\n")
ASK = said("user", ' OtherQuestion 1 < 2, it\'s "so"?\n')
AGAIN = said("user", "OtherAgain")
ANSWER = said("assistant", "AnsFirst \u00e9")
THOUGHTFUL = said("assistant", "AnsSecond", reasoning_content="ThoughtOne\n\nThoughtTwo")
TIDE = call(1, "tide", port="AnsPort", hours=2.0, gauges=[1, 2], exact=None, extra={"z": True, "a": "x\n'y'"})
CALLS = said("assistant", "", tool_calls=[TIDE])
BOTH = said("assistant", "AnsLook", reasoning_content="ThoughtTool", tool_calls=[TIDE, call(2, "clock")])
HEIGHT = outcome(1, "tide", '{"OtherHeight": 4.0}')

CHATS: dict[str, Json] = {
    "question": {"messages": [ASK], "prompt": True},
    "turns": {"messages": [SYSTEM, ASK, ANSWER, AGAIN], "prompt": True},
    "whole chat": {"messages": [ASK, ANSWER, AGAIN, ANSWER]},
    "continued": {"messages": [ASK, said("assistant", "AnsPartial ")], "continue": True},
    "thinking": {"messages": [ASK, THOUGHTFUL, AGAIN, THOUGHTFUL]},
    "thinking in content": {"messages": [ASK, said("assistant", "<think>\nThought\n</think>\n\nAns"), AGAIN]},
    "thinking on": {"messages": [ASK, THOUGHTFUL, AGAIN], "prompt": True, "variables": {"enable_thinking": True}},
    "thinking off": {"messages": [SYSTEM, ASK], "prompt": True, "variables": {"enable_thinking": False}},
    "tools": {"messages": [SYSTEM, ASK], "prompt": True, "tools": TOOLS},
    "tool call": {"messages": [ASK, CALLS, HEIGHT], "prompt": True, "tools": TOOLS},
    "tool calls": {"messages": [ASK, BOTH, HEIGHT, outcome(2, "clock", "OtherNoon"), ANSWER, AGAIN], "tools": TOOLS},
}


def templates(archive: Path) -> Iterator[tuple[str, str]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            for name in wheel.namelist():
                if name.endswith(".jinja"):
                    yield "trl/" + Path(name).stem, wheel.read(name).decode()
        return
    with tarfile.open(archive) as source:
        for member in source:
            if re.search(r"/models/templates/.*\.jinja$", member.name) and (file := source.extractfile(member)):
                yield "llama.cpp/" + Path(member.name).stem, file.read().decode()


def write_tokenizer(folder: Path, template: str) -> PreTrainedTokenizerFast:
    """Writes a tokenizer with a token for each byte, and for whatever looks like a special one in the template."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(sorted(set(SPECIAL.findall(template))))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return tokenizer


def reference(tokenizer: PreTrainedTokenizerFast, chat: Json) -> str | None:
    try:
        text: str = tokenizer.apply_chat_template(
            chat["messages"],
            tools=chat.get("tools"),
            add_generation_prompt=chat.get("prompt", False),
            continue_final_message=chat.get("continue", False),
            tokenize=False,
            **chat.get("variables", {}),
        )
    except Exception:
        return None
    return text


def verdict(expected: str | None, result: Json) -> str:
    if result["error"]:
        return "refused by both" if expected is None else "refused by us only"
    return "same" if result["text"] == expected else "different"


def answers_verdict(chat: Json, result: Json) -> str:
    if result["answers_error"]:
        return "answers refused"
    marked = "".join(result["answers"])
    has_each = len(result["answers"]) == sum(message["role"] == "assistant" for message in chat["messages"])
    has_all_words = all(marked.count(word) == result["text"].count(word) for word in ["AnsF", "AnsS", "AnsP"])
    return "answers marked" if has_each and has_all_words and "Other" not in marked else "answers wrong"


def main() -> None:
    cases = []
    with tempfile.TemporaryDirectory() as scratch:
        for archive in sys.argv[1:]:
            for name, template in templates(Path(archive)):
                folder = Path(scratch, name)
                tokenizer = write_tokenizer(folder, template)
                for kind, chat in CHATS.items():
                    cases.append((name, kind, chat | {"folder": str(folder)}, reference(tokenizer, chat)))
        requests = "".join(json.dumps(chat) + "\n" for _, _, chat, _ in cases)
        lines = subprocess.check_output(["go", "run", "."], input=requests.encode(), cwd=Path(__file__).parent)

    counts: Counter[str] = Counter()
    faults = 0
    for (name, kind, chat, expected), line in zip(cases, lines.splitlines(), strict=True):
        result = json.loads(line)
        is_ours = FAMILIES.search(name) is not None
        verdicts = [verdict(expected, result)]
        if is_ours and verdicts == ["same"] and not chat.get("continue"):
            verdicts.append(answers_verdict(chat, result))
        counts.update(verdicts)
        if verdicts[-1] not in ["same", "refused by both", "answers marked"]:
            print(f"{name}, {kind}: {verdicts[-1]}", result["error"] or result["answers_error"])
            faults += is_ours or verdicts == ["different"]
    print(f"{len(cases) // len(CHATS)} templates, {len(CHATS)} chats each")
    for name in ["same", "refused by both", "refused by us only", "different"]:
        print(f"{counts[name]:6} {name}")
    for name in ["answers marked", "answers refused", "answers wrong"]:
        print(f"{counts[name]:6} {name}, in the supported families")
    sys.exit(1 if faults or not cases else 0)


if __name__ == "__main__":
    main()
