"""YAML text to plain data, with the line of every key.

Scalars stay as typed, since only the key knows whether `01` or `no` is a name, a number or a switch.
The exception is what we hand on to a library: `params` and `kwargs` take YAML's own types.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from leastcost.costs.names import class_name
from leastcost.errors import ConfigError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_NESTING = 32

Keys = tuple[str | int, ...]

_STANDARD = "tag:yaml.org,2002:"
_KINDS = {"map", "seq", "str", "int", "float", "bool", "null", "timestamp", "merge", "value"}
_TOO_DEEP = f"The config is nested more than {MAX_NESTING} deep, or an alias refers to itself. Flatten it."


class BadLine(ConfigError):
    """A fault in the YAML itself."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Document:
    """A config's values, and the line on which each key stands."""

    values: dict[str, Any]
    lines: dict[Keys, int]


def parse_document(text: str) -> Document:
    """Read one YAML mapping, within the limits. Raises `BadLine`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _CountingComposer
    # The warning would quote the line, which may hold credentials.
    yaml.composer.warn_double_anchors = False
    try:
        root = yaml.compose(text)
    except BadLine:
        raise
    except MarkedYAMLError as error:
        raise _syntax_fault(error, text) from None
    except RecursionError:
        raise BadLine(_TOO_DEEP) from None
    # ruamel asserts on an unknown %YAML version, and lets chr() fail on a bad escape.
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        raise BadLine(f"Not valid YAML: {str(error).splitlines()[0]}. Save it as plain UTF-8 text.") from None
    if not isinstance(root, MappingNode):
        raise BadLine(
            "Expected `key: value` lines with at least name, data and costs. `leastcost init` writes them."
        )
    reader = _Reader(yaml, text)
    return Document(reader.read(root, (), depth=0), reader.lines)


def document_of(mapping: Mapping[Any, Any]) -> Document:
    """A copy of a config that was written in Python, within the same limits."""
    values = count()

    def copied(value: Any, depth: int) -> Any:
        if depth > MAX_NESTING or next(values) > MAX_VALUES:
            raise BadLine(
                f"It is nested more than {MAX_NESTING} deep, or has over {MAX_VALUES:,} values. Cut it down."
            )
        if isinstance(value, Mapping):
            return {
                k if isinstance(k, str) else class_name(k): copied(v, depth + 1) for k, v in value.items()
            }
        if isinstance(value, list | tuple):
            return [copied(each, depth + 1) for each in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return Document(copied(mapping, 0), {})


class _CountingComposer(Composer):
    """Stops at the limit, since a megabyte of tiny values would take half a minute and 500 MB."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise BadLine(f"The config has more than {MAX_VALUES:,} keys and values. Is it the data?")
        return super().compose_node(parent, index)


class _Reader:
    """Walks the nodes, expanding aliases against a budget."""

    def __init__(self, yaml: YAML, text: str) -> None:
        self.yaml = yaml
        self.text = text
        self.lines: dict[Keys, int] = {}
        self.values = 0
        self.characters = 0

    def read(self, node: Node, keys: Keys, depth: int) -> Any:
        self.admit(node, depth)
        if isinstance(node, MappingNode):
            return self.mapping(node, keys, depth)
        if isinstance(node, SequenceNode):
            self.lines.update({(*keys, index): _line(item) for index, item in enumerate(node.value)})
            return [self.read(item, (*keys, index), depth + 1) for index, item in enumerate(node.value)]
        if _kind(node) == "null":
            return None
        return self.typed(node) if _for_a_library(keys) else node.value

    def admit(self, node: Node, depth: int) -> None:
        self.values += 1
        self.characters += len(node.value)
        if self.values > MAX_VALUES or self.characters > MAX_BYTES:
            raise BadLine(
                f"With its aliases expanded, the config is over the limit of 1 MB or {MAX_VALUES:,} values. "
                "Use fewer aliases."
            )
        if depth > MAX_NESTING:
            raise BadLine(_TOO_DEEP, _line(node))
        if _kind(node) not in _KINDS:
            raise BadLine("YAML tags are not allowed. Put a value that starts with ! in quotes.", _line(node))

    def mapping(self, node: MappingNode, keys: Keys, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            self.admit(key, depth)
            if not isinstance(key, ScalarNode):
                raise BadLine(
                    "A key must be text. Put one that has brackets or braces in quotes.", _line(key)
                )
            if node.flow_style and self.lacks_value(key, value):
                raise BadLine(_why_no_value(key.value), _line(key))
            name = _class_key(key) if _holds_classes(keys) else key.value
            if name in own:
                where = ".".join(map(str, (*keys, name)))
                first = self.lines[*keys, name]
                raise BadLine(f"{where}: This key is repeated from line {first}. Keep one.", _line(key))
            self.lines[*keys, name] = _line(key)
            if _kind(key) == "merge":
                own[name] = self.merged(value, keys, depth + 1)
            else:
                own[name] = self.read(value, (*keys, name), depth + 1)
        merges = any(_kind(key) == "merge" for key, _ in node.value)
        return {**own.pop("<<", {}), **own} if merges else own

    def merged(self, node: Node, keys: Keys, depth: int) -> dict[str, Any]:
        """What `<<: *anchor` brings in. Of several mappings, the first wins."""
        sources = node.value if isinstance(node, SequenceNode) else [node]
        if not all(isinstance(source, MappingNode) for source in sources):
            raise BadLine("<< merges mappings only. As a name, put it in quotes.", _line(node))
        return {k: v for source in reversed(sources) for k, v in self.read(source, keys, depth).items()}

    def lacks_value(self, key: Node, value: Node) -> bool:
        """Whether an entry inside { } has no colon, which YAML would take for a key with a null value."""
        empty = value.value == "" and _kind(value) == "null"
        return empty and not self.text.startswith(":", key.end_mark.index)

    def typed(self, node: Node) -> Any:
        if _kind(node) not in ("int", "float", "bool") or re.fullmatch(r"0[0-9]+", node.value):
            return node.value
        try:
            return self.yaml.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError, YAMLError):
            raise BadLine(f"{node.value[:80]!r} is not a valid {_kind(node)}.", _line(node)) from None


def _kind(node: Node) -> str:
    return str(node.tag).removeprefix(_STANDARD)


def _line(node: Node) -> int:
    return node.start_mark.line + 1


def _for_a_library(keys: Keys) -> bool:
    return keys[:2] == ("learner", "params") or (keys[:1] == ("checks",) and keys[3:4] == ("kwargs",))


def _holds_classes(keys: Keys) -> bool:
    return keys in (("weights",), ("priors",)) or (len(keys) == 2 and keys[0] == "costs")


def _class_key(key: ScalarNode) -> str:
    """Unquoted, `True` is the boolean class and `+1` the number."""
    if _kind(key) == "bool" and key.value.lower() in ("true", "false"):
        return key.value.lower()
    return key.value.removeprefix("+") if _kind(key) in ("int", "float") else key.value


def _why_no_value(entry: str) -> str:
    if ":" in entry:
        return "Inside { }, put a space after each colon."
    return (
        "An entry inside { } has no value. There a comma ends the value, so write 1000 and not 1,000, "
        '0.5 and not 0,5, and put a formula with commas in quotes: "max(a, b)".'
    )


def _syntax_fault(error: MarkedYAMLError, text: str) -> BadLine:
    """ruamel's own message quotes the line, which may hold credentials, and seldom says what to do."""
    mark = error.problem_mark or error.context_mark
    line = "".join(text.split("\n")[mark.line : mark.line + 1]) if mark else ""
    problem = ", ".join(part for part in (error.context, error.problem) if part)
    number = mark.line + 1 if mark else None
    # After a colon it makes the key plain text, and YAML stumbles only some lines later.
    if (hidden := text.find(":\N{NO-BREAK SPACE}", 0, mark.index if mark else 0)) >= 0:
        line, number = "\N{NO-BREAK SPACE}", text.count("\n", 0, hidden) + 1
    if "\t" in line:
        remedy = "This line has a tab. Use spaces."
    elif "\N{NO-BREAK SPACE}" in line:
        remedy = "This line has a no-break space. Use ordinary spaces."
    elif "${" in line:
        remedy = 'Inside { } or [ ], quote a value that names a variable: "${NAME}/rows".'
    else:
        remedy = (
            "Check the indentation and brackets, and quote a value that has a colon or starts with * or %."
        )
    return BadLine(f"Not valid YAML: {problem[:300]}. {remedy}", number)
