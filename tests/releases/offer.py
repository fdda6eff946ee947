"""What a build offers, as facts about named subjects, and how an upgrade may change them."""

import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tests.releases.questions import Question, send
from tests.support.daemon import BIN, Daemon, environment

Facts = dict[str, Any]
Offer = dict[str, Facts]
Subjects = Iterator[tuple[str, Facts]]

# Whether a fact's new value keeps the old one's promise. Any other list may grow, and any other
# value stays. A bound of None is no bound.
RULES: dict[str, Callable[[Any, Any], bool]] = {
    "type": lambda old, new: new == old or (old == "integer" and new in ("number", "size")),
    "default": lambda old, new: new in (old, str(old)),  # a size's is text
    "types": lambda old, new: set(old) <= {*new, *["integer"] * ("number" in new)},
    "min": lambda old, new: new is None or (old is not None and new <= old),
    "max": lambda old, new: new is None or (old is not None and new >= old),
    "needs": lambda old, new: set(new) <= set(old),
    "may be": lambda old, new: set(new) <= set(old),
    "optional": lambda old, new: old or not new,
    "public": lambda old, new: new or not old,
}


def keeps(fact: str, old: Any, new: Any) -> bool:
    if fact in RULES:
        return RULES[fact](old, new)
    return set(old) <= set(new or []) if isinstance(old, list) else bool(old == new)


def breaks(old: Offer, new: Offer) -> list[str]:
    gone = [f"{subject} is gone" for subject in old if subject not in new]
    return gone + [
        f"{subject}: {fact} was {value}, and is {new[subject].get(fact)}"
        for subject in old
        if subject in new
        for fact, value in old[subject].items()
        if not keeps(fact, value, new[subject].get(fact))
    ]


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, env=environment({"LC_ALL": "C"}), text=True)


# The registry


def parameter(subject: str, declared: Any) -> Subjects:
    facts = {name: declared.get(name) for name in ("type", "default", "min", "max")}
    choices = {"choices": declared["choices"]} if "choices" in declared else {}
    yield f"{subject} parameter {declared['name']}", facts | choices


def result_member(subject: str, field: Any) -> Subjects:
    types = [field["type"], field.get("or_type"), field["nullable"] and "null"]
    facts = {name: field[name] for name in ("optional", "choices", "length") if name in field}
    yield subject, {"may be": [each for each in types if each], **facts}
    for member in field.get("members", []):
        yield from result_member(f"{subject}.{member['name']}", member)
    if "items" in field:
        yield from result_member(f"{subject}[]", field["items"])


def operations(catalogue: Any) -> Subjects:
    for declared in catalogue["output_parameters"]:
        yield from parameter("output", declared)
    for op in catalogue["ops"]:
        subject, inputs = f"op {op['name']}", [each["name"] for each in op["inputs"]]
        needs = [each["name"] for each in op["inputs"] if each["required"]]
        yield subject, {"measures": op["measures"], "inputs": inputs, "needs": needs}
        for declared in op["parameters"]:
            yield from parameter(subject, declared)
        for field in op["result"]:
            yield from result_member(f"{subject} result.{field['name']}", field)


# The OpenAPI document


class Document:
    """It leaves the schemas of single operations, and their unions, to the registry."""

    def __init__(self, root: Any) -> None:
        self.root = root

    def resolved(self, node: Any) -> Any:
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self.resolved(self.root["components"][kind][name])

    def types(self, schema: Any) -> list[str]:
        schema = self.resolved(schema)
        if union := schema.get("anyOf", schema.get("oneOf")):
            return sorted({name for each in union for name in self.types(each)})
        named = schema.get("type", [])
        return [named] if isinstance(named, str) else list(named)

    def accepted(self, subject: str, schema: Any) -> Subjects:
        schema = self.resolved(schema)
        facts = {"types": self.types(schema), "needs": schema.get("required", [])}
        facts["default"] = schema.get("default", schema.get("x-default"))
        for end in ("min", "max"):
            bounds = [schema.get(end + kind) for kind in ("imum", "Length", "Items")]
            facts[end] = next((bound for bound in bounds if bound is not None), None)
        yield subject, facts | ({"choices": schema["enum"]} if "enum" in schema else {})
        for name, member in schema.get("properties", {}).items():
            yield from self.accepted(f"{subject}.{name}", member)

    def replied(self, subject: str, schema: Any, optional: bool, *within: Any) -> Subjects:
        schema = self.resolved(schema)
        choices = {"choices": schema["enum"]} if "enum" in schema else {}
        yield subject, {"may be": self.types(schema), "optional": optional, **choices}
        if schema in within:
            return
        for name, member in schema.get("properties", {}).items():
            optional = name not in schema.get("required", [])
            yield from self.replied(f"{subject}.{name}", member, optional, schema, *within)
        if "items" in schema:
            yield from self.replied(f"{subject}[]", schema["items"], False, schema, *within)

    def route(self, subject: str, route: Any, shared: list[Any], detailed: bool) -> Subjects:
        given = [self.resolved(each) for each in shared + route.get("parameters", [])]
        parameters = {f"{each['in']} {each['name']}": each for each in given}
        body = route.get("requestBody", {})
        needs = [name for name, each in parameters.items() if each.get("required")]
        facts = {
            "id": route["operationId"],
            "public": not route.get("security", self.root["security"]),
            "parameters": list(parameters),
            "bodies": list(body.get("content", {})),
            "needs": needs + ["body"] * body.get("required", False),
        }
        yield subject, facts
        if detailed:
            for name, each in {**parameters, **body.get("content", {})}.items():
                yield from self.accepted(f"{subject} {name}", each["schema"])
        for status, reply in route["responses"].items():
            if status < "400":
                yield from self.reply(f"{subject} {status}", self.resolved(reply), detailed)

    def reply(self, subject: str, reply: Any, detailed: bool) -> Subjects:
        content = reply.get("content", {})
        yield subject, {"headers": list(reply.get("headers", {})), "formats": list(content)}
        if detailed and "application/json" in content:
            yield from self.replied(f"{subject} json", content["application/json"]["schema"], False)

    def routes(self) -> Subjects:
        for path, item in self.root["paths"].items():
            detailed = not re.fullmatch(r"/v1/ops/\w+", path)
            for method, route in item.items():
                if isinstance(route, dict):
                    subject = f"{method.upper()} {path}"
                    yield from self.route(subject, route, item.get("parameters", []), detailed)

    def errors(self) -> Subjects:
        """A code that no route lists comes first, and stays without a status."""
        schemas = self.root["components"]["schemas"]
        yield from self.replied("problem", schemas["Problem"], False)
        yield from ((f"error {code}", {}) for code in schemas["ProblemCode"]["enum"])
        for name, reply in self.root["components"]["responses"].items():
            if re.fullmatch(r"Problem\d+", name):
                headers = list(reply.get("headers", {}))
                for code in schemas[name]["properties"]["code"]["enum"]:
                    yield f"error {code}", {"status": int(name[-3:]), "headers": headers}


# The daemon's other faces


def metrics(text: str) -> Subjects:
    for name, kind in re.findall(r"(?m)^# TYPE (\w+) (\w+)", text):
        samples = " ".join(re.findall(rf"(?m)^{name}(?:_bucket)?{{(.*)}}", text))
        labels = sorted(set(re.findall(r'(\w+)="', samples)))
        yield f"metric {name}", {"type": kind, "labels": labels}


def options(program: str, usage: str) -> Subjects:
    pattern = r"(?m)^ +(?:(-\w), )?(--[\w-]+)(\[=\w+\]| [A-Z]+\b)?(.*(?:\n {8,}.*)*)"
    for letter, name, value, text in re.findall(pattern, usage):
        text = " ".join(text.split())
        default = re.search(r"; default (\S+)\)|; (\d+)$|(\S+) by default", text)
        facts = {
            "letters": letter.split(),
            "value": "optional" if "=" in value else "needed" if value else "none",
            "variables": re.findall(r"SMALTI_\w+", text),
            **({"default": "".join(default.groups("")).strip("`")} if default else {}),
        }
        yield f"{program} {name}", facts


def of_daemon(daemon: Daemon) -> Offer:
    """It must have keys, so that it tells of them, and have run a job, for its metrics' labels."""
    targets = ("/openapi.json", "/v1/ops", "/metrics")
    root, catalogue, figures = (send(daemon, Question("GET", each), {}) for each in targets)
    document = Document(root.json())
    return {
        **dict(operations(catalogue.json())),
        **dict(document.routes()),
        **dict(document.errors()),
        **dict(metrics(figures.body.decode())),
        **dict(options("smaltid", output(BIN / "smaltid", "--help"))),
    }


# The command and the library


def subcommands(usage: str) -> Subjects:
    section = usage.partition("Commands:\n")[2].partition("\n\n")[0]
    for name, rest in re.findall(r"(?m)^  ([a-z-]+(?: [a-z-]+)?)((?: \S+)*)", section):
        operands = re.sub(r"\[.*?\]", "", rest).split()
        facts = {"operands": len(operands), "options": re.findall(r"\[(-[\w-]+)", rest)}
        yield f"smalti {name}", facts


def symbols(library: Path) -> Subjects:
    yield "libsmalti", {"names": re.findall(r"SONAME +(\S+)", output("objdump", "-p", library))}
    table = output("objdump", "-T", library)
    for version, name in re.findall(r"(?m)\.text\s+\w+ +\(?([\w.]+)\)? +(\w+)$", table):
        yield f"symbol {name}@{version}", {}


def declarations(header: Path) -> Subjects:
    """Without the names of parameters."""
    code = re.sub(r"(?ms)/\*.*?\*/|^#.*?$|SMALTI_API", "", header.read_text())
    text = " ".join(code.split())
    for name, value in re.findall(r"\b(SMALTI_\w+) = (\w+)", text):
        yield f"smalti.h {name}", {"value": value}
    for statement in re.split("[;{}]", text):
        if named := re.search(r"(smalti_\w+)(\(|$)", statement):
            declared = re.sub(r" ?(?<=[ *])\w+(?=[,)])", "", statement.strip())
            yield f"smalti.h {named[1]}", {"declared": declared}


def of_client(header: Path) -> Offer:
    usage = output(BIN / "smalti", "--help")
    return {
        **dict(subcommands(usage)),
        **dict(options("smalti", usage.partition("Options:\n")[2])),
        **dict(symbols(BIN.parent / "lib/libsmalti.so")),
        **dict(declarations(header)),
    }
