"""Writes cases.json: what Python's Jinja, as transformers sets it up, makes of each template in templates.txt.

Run `python cases.py` where transformers is installed. Each line of templates.txt is a template in which a
pilcrow stands for a line break. A template that fails has no "output".
"""

import json
from pathlib import Path

from transformers.utils.chat_template_utils import _compile_jinja_template

HERE = Path(__file__).parent


def render(template: str, variables: object) -> dict[str, str]:
    try:
        return {"template": template, "output": _compile_jinja_template(template).render(variables)}
    except Exception:
        return {"template": template}


def main() -> None:
    variables = json.loads((HERE / "variables.json").read_text())
    lines = (HERE / "templates.txt").read_text().splitlines()
    templates = [line.replace("\N{PILCROW SIGN}", "\n") for line in lines if line]
    rows = [json.dumps(render(template, variables), ensure_ascii=False) for template in templates]
    (HERE / "cases.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
