"""python3 -m tools.reference PAGE: writes the page's tables from a daemon's /v1/ops.

What lies between `<!-- registry: NAME... -->` and `<!-- end -->` is replaced, and the rest is kept.
Operations that share a block must share their inputs, parameters and result. One that has no block
gets a section at the end.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tests.support.daemon import Daemon

Entry = dict[str, Any]

BLOCK = re.compile(r"(?ms)^<!-- registry: ([^\n]*) -->$.*?^<!-- end -->$")
FORMS = {"size": "`N` or `WxH`", "numbers": "1 to 4 numbers", "colour": "`rrggbb` or `rrggbbaa`"}
NO_LIMIT = 2**31 - 1  # and beyond: a maximum that only says what the type can hold


def table(heads: list[str], rows: Iterable[list[str]]) -> str:
    """Empty if there are no rows."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    head = ["| " + " | ".join(heads) + " |", "|" + "---|" * len(heads)]
    return "\n".join(head + lines) if lines else ""


def spelled(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value)


def one_of(choices: list[str]) -> str:
    *others, last = (f"`{choice}`" for choice in choices)
    return f"{', '.join(others)} or {last}" if others else last


def accepted(parameter: Entry) -> str:
    if "choices" in parameter:
        return one_of(parameter["choices"])
    kind: str = parameter["type"]
    form = f"{parameter['count']} numbers" if "count" in parameter else FORMS.get(kind, kind)
    if "min" not in parameter:
        return form
    if parameter["max"] >= NO_LIMIT:
        return f"{form}, {spelled(parameter['min'])} or more"
    return f"{form}, {spelled(parameter['min'])} to {spelled(parameter['max'])}"


def parameter_row(parameter: Entry) -> list[str]:
    default = "" if parameter["default"] is None else f"`{spelled(parameter['default'])}`"
    return [f"`{parameter['name']}`", accepted(parameter), default, parameter["help"]]


def input_row(file: Entry) -> list[str]:
    return [f"`{file['name']}`", "file", "required" if file["required"] else "", file["help"]]


def shape(field: Entry) -> str:
    """Such as `number[3][3]`."""
    sides = ""
    while "items" in field:
        sides += f"[{field.get('length', '')}]"
        field = field["items"]
    return one_of(field["choices"]) + sides if "choices" in field else f"`{field['type']}{sides}`"


def result_rows(fields: list[Entry], within: str = "") -> Iterator[list[str]]:
    for field in fields:
        name = within + field["name"]
        forms = [shape(field)]
        forms += [f"`{field['or_type']}`"] if "or_type" in field else []
        forms += ["null"] * field["nullable"] + ["absent"] * field["optional"]
        yield [f"`{name}`", " or ".join(forms), field["help"]]
        inner = field
        while "items" in inner:
            name, inner = name + "[]", inner["items"]
        yield from result_rows(inner.get("members", []), name + ".")


def tables(op: Entry) -> list[str]:
    arguments = [*map(input_row, op["inputs"]), *map(parameter_row, op["parameters"])]
    return [
        table(["input or parameter", "takes", "default", "meaning"], arguments),
        table(["result", "type", "meaning"], result_rows(op["result"])),
    ]


def summary(op: Entry) -> str:
    measures = " It measures: the reply is JSON unless you ask for a picture."
    return str(op["summary"]) + (measures if op["measures"] else "")


def block(ops: list[Entry]) -> str:
    names = " ".join(op["name"] for op in ops)
    if any(tables(op) != tables(ops[0]) for op in ops):
        raise ValueError(f"the tables of {names} differ; give each a block of its own")
    summaries = table(["operation", "meaning"], ([f"`{op['name']}`", summary(op)] for op in ops))
    parts = [summaries if len(ops) > 1 else summary(ops[0]), *tables(ops[0])]
    return "\n\n".join([f"<!-- registry: {names} -->", *filter(None, parts), "<!-- end -->"])


def rewritten(page: str, catalogue: Entry) -> str:
    ops = {op["name"]: op for op in catalogue["ops"]}
    named = [name for names in BLOCK.findall(page) for name in names.split()]
    if unknown := [name for name in named if name not in ops]:
        raise ValueError(f"the daemon has no {', '.join(unknown)}; was it built with SURF=0?")
    page = BLOCK.sub(lambda found: block([ops[name] for name in found[1].split()]), page)
    return page + "".join(
        f"\n## {name}\n\n{block([op])}\n" for name, op in ops.items() if name not in named
    )


def main() -> None:
    page = Path(sys.argv[1])
    with Daemon("--devices=cpu") as daemon:
        catalogue = daemon.get("/v1/ops").json()
    try:
        page.write_text(rewritten(page.read_text("utf-8"), catalogue), "utf-8")
    except ValueError as error:
        sys.exit(f"{page}: {error}")
    print(f"Wrote {page}")


if __name__ == "__main__":
    main()
