"""Writes cases.json beside this script: random patterns, and where Oniguruma finds them in some texts.

Run `python cases.py [COUNT]` where tokenizers is installed.
"""

import json
import random
import sys
from pathlib import Path

from tokenizers import Regex, normalizers

CHARACTERS: list[str] = [
    *"aab .\u00e9-",
    *r"\s \S \d \D \n \. \x41 \u4f60 \x{1F600} \p{L} \P{Lu} \p{^N} \p{Han} [ab] [Aa] [^a] [a-c-] [^\n] [\s\S]".split(),
    *r"[^\s\S] [^\S\n] [a[^\p{L}]] [\p{L}&&[^\p{Han}a]] [^\p{L}&&\p{Ll}] [\t-\r\]] [^[^b]]".split(),
]
REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}", "{2,}", "{0,2}?"]
ALPHABET = "aaabbA  \n\t.-1\u00e9\u4f60\u00a0\u0663\u017f\U0001f600"


def element(draw: random.Random, depth: int) -> str:
    character = draw.choice(CHARACTERS)
    kind = draw.random()
    if kind < 0.1:
        return draw.choice(["(?=", "(?!", "(?<=", "(?<!"]) + character + ")"
    if kind < 0.15:
        return draw.choice(["^", "$", r"\A", r"\z", "(?i:a|[bs])"])
    if kind < 0.22:
        return character + draw.choice(["?+", "*+", "++"])
    if kind < 0.4 and depth > 0:
        # A group opens with a character, since one that can be empty may not be repeated.
        return draw.choice(["(", "(?:"]) + character + "(?:" + pattern(draw, depth - 1) + "))" + draw.choice(REPEATS)
    return character + draw.choice(REPEATS)


def pattern(draw: random.Random, depth: int) -> str:
    branches = ["".join(element(draw, depth) for _ in range(draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
    return "|".join(branches)


def main() -> None:
    draw = random.Random(0)
    rows = []
    for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 150):
        expression = pattern(draw, 1)
        text = "".join(draw.choices(ALPHABET, k=10))
        replaced = normalizers.Replace(Regex(expression), "#").normalize_str(text)
        rows.append(json.dumps({"pattern": expression, "text": text, "replaced": replaced}))
    Path(__file__).with_name("cases.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
