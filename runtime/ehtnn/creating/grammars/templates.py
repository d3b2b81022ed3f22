"""Reading and merging files of sentence templates."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import fastjsonschema
import yaml
from hassil import Intents, parse_sentence
from hassil.parser import ParseError
from hassil.util import is_template, merge_dict

from ehtnn.errors import UsageError
from ehtnn.settings_file import read_settings

MAX_VALUES = 1_000_000  # With YAML's aliases expanded.
_SUFFIXES = (".yaml", ".yml")
_TEXT = {"type": "string"}
_MAPPING = {"type": "object"}
_TEXTS = {"type": "array", "items": _TEXT}
_RULES = {"type": "object", "additionalProperties": _TEXT}
_VALUE = {"type": ["string", "object"], "required": ["in"], "properties": {"in": _TEXT, "context": _MAPPING}}
_RANGE = {
    "type": "object",
    "required": ["from", "to"],
    "properties": {name: {"type": ["number", "string"]} for name in ("from", "to", "step", "multiplier")},
}
_LIST = {"type": "object", "properties": {"values": {"type": "array", "items": _VALUE}, "range": _RANGE}}
_SHARED = {"lists": {"type": "object", "additionalProperties": _LIST}, "expansion_rules": _RULES}
_GROUP = {
    "type": "object",
    "required": ["sentences"],
    "properties": {"sentences": _TEXTS, "name_domains": _TEXTS, "required_keywords": _TEXTS, **_SHARED}
    | dict.fromkeys(("slots", "requires_context", "excludes_context", "settings"), _MAPPING),
}
_INTENT = {"type": "object", "required": ["data"], "properties": {"data": {"type": "array", "items": _GROUP}}}
_FILE = {
    "type": "object",
    "properties": {
        "language": _TEXT,
        "intents": {"type": "object", "additionalProperties": _INTENT},
        "skip_words": _TEXTS,
        "settings": _MAPPING,
        **_SHARED,
    },
}
_EXAMPLE = """A file looks like this, with each template in quotes:
language: en
intents:
  SetColour:
    data:
      - sentences: ["make it {colour}"]
lists:
  colour:
    values: [red, green]"""


def read_templates(paths: Iterable[str | Path]) -> tuple[Intents, list[str]]:
    """Merge YAML files, or folders of them, as Home Assistant does. Returns them, and notes for the user."""
    merged: dict[str, Any] = {"intents": {}}
    notes: list[str] = []
    for path in dict.fromkeys(file.resolve() for each in paths for file in _files(Path(each))):
        content = _read(path, notes)
        languages = {_family(each["language"]) for each in (merged, content) if "language" in each}
        if len(languages) > 1:
            raise UsageError(f"{path} mixes {' and '.join(sorted(languages))}. A model has one language.")
        try:
            merge_dict(merged, content)
        except AssertionError as error:
            raise UsageError(f"{path} gives a name of an earlier file another type. {error}") from error
    if not merged["intents"]:
        raise UsageError(f"The sentence files have no intents. {_EXAMPLE}")
    return Intents.from_dict(merged | {"language": _family(merged.get("language", "en"))}), notes


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in _SUFFIXES)
    if not found:
        raise UsageError(f"{path} has no .yaml files. Name a file of sentence templates.")
    return found


def _family(language: str) -> str:
    return re.split("[-_]", language.strip().lower())[0]


def _read(path: Path, notes: list[str]) -> dict[str, Any]:
    try:
        # Composing builds no objects, and leaves each scalar as it was typed.
        root = yaml.compose(read_settings(path), yaml.SafeLoader)
        content = {} if root is None else _Plain(path, notes).value(root, typed=False) or {}
        _validator()(content)
        for template in _templates(content):
            _parse(template)
        Intents.from_dict({"language": "en", "intents": {}} | content)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"Cannot read {path}. Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        problem = str(error).replace('in "<unicode string>", ', "at ")
        raise UsageError(
            f"{path} is not valid YAML. Indent with spaces, and quote templates.\n{problem}"
        ) from error
    except fastjsonschema.JsonSchemaValueException as error:
        problem = re.sub(r"^data\.", "", re.sub("^data ", "the file ", error.message))
        raise UsageError(f"In {path}, {problem}. {_EXAMPLE}") from error
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply.") from error
    except (AssertionError, ValueError, OverflowError) as error:
        raise UsageError(f"In {path}: {error}.") from error
    return content


@cache
def _validator() -> Any:
    return fastjsonschema.compile(_FILE)


def _templates(content: dict[str, Any]) -> Iterator[str]:
    groups = [group for intent in content.get("intents", {}).values() for group in intent["data"]]
    for scope in [content, *groups]:
        yield from scope.get("sentences", []) if scope is not content else []
        yield from scope.get("expansion_rules", {}).values()
        for name, listed in scope.get("lists", {}).items():
            if not ("values" in listed or "range" in listed or listed.get("wildcard")):
                raise ValueError(f"the list {name!r} needs `values` or a `range`")
            texts = (value if isinstance(value, str) else value["in"] for value in listed.get("values", []))
            yield from filter(is_template, texts)


def _parse(template: str) -> None:
    try:
        parse_sentence(template)
    except (ParseError, AssertionError) as error:
        raise ValueError(f"the template {template!r} is empty, or its brackets do not match") from error


class _Plain:
    """YAML nodes as JSON values. Unlike in YAML 1.1, `on`, `no` and `7:30` stay words."""

    _TYPED = frozenset(
        {"out", "slots", "range", "wildcard", "context", "requires_context", "excludes_context"}
    )

    def __init__(self, path: Path, notes: list[str]) -> None:
        self._path, self._notes, self._count = path, notes, 0

    def value(self, node: yaml.Node, typed: bool) -> Any:
        self._count += 1
        if self._count > MAX_VALUES:
            raise ValueError(f"there are over {MAX_VALUES:,} values")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, typed)
        if isinstance(node, yaml.SequenceNode):
            return [each for item in node.value if (each := self.value(item, typed)) is not None]
        kind = node.tag.removeprefix("tag:yaml.org,2002:")
        if kind.startswith("!"):
            raise ValueError(
                f"line {node.start_mark.line + 1} uses {kind}. Give the other file to --sentences"
            )
        if kind == "null":
            return None
        if typed and kind == "bool" and node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        if typed and kind in ("int", "float") and re.fullmatch(r"[-+]?(0|[1-9]\d{0,17})(\.\d+)?", node.value):
            return float(node.value) if kind == "float" else int(node.value)
        return node.value

    def _mapping(self, node: yaml.MappingNode, typed: bool) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"the template on line {line} needs quotes")
            value = self.value(item, typed or key.value in self._TYPED)
            if key.value == "<<":
                for base in value if isinstance(value, list) else [value]:
                    inherited = base | inherited if isinstance(base, dict) else inherited
            elif value is not None or (typed and key.value != "out"):
                if key.value in own:
                    self._notes.append(f"{self._path}, line {line}: {key.value!r} replaces an earlier one.")
                own[key.value] = value
        return inherited | own
