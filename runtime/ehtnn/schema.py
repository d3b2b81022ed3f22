"""Checking a document against a JSON Schema, in the part of draft 7 that ehtnn's own schemas use.

The Python libraries take a seventh of a command's start-up or more, to import or to compile a schema.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

Schema: TypeAlias = Mapping[str, Any]

# The types are exact, since Python's booleans are integers too.
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_READ_ELSEWHERE = frozenset(("$schema", "title", "description", "definitions", "then", "else"))
# By keyword: the type that it applies to, whether a value passes, and what a value must do.
_LIMITS: Mapping[str, tuple[str, Callable[[Any, Any], object], str]] = {
    "minimum": ("number", lambda value, limit: value >= limit, "be at least {}"),
    "maximum": ("number", lambda value, limit: value <= limit, "be at most {}"),
    "minLength": ("string", lambda value, limit: len(value) >= limit, "have {} or more characters"),
    "maxLength": ("string", lambda value, limit: len(value) <= limit, "have at most {} characters"),
    "pattern": ("string", lambda value, pattern: re.fullmatch(pattern, value), "match {}"),
    "minItems": ("array", lambda value, limit: len(value) >= limit, "have {} or more items"),
    "maxItems": ("array", lambda value, limit: len(value) <= limit, "have at most {} items"),
    "uniqueItems": ("array", lambda value, _: len(set(map(repr, value))) == len(value), "not repeat an item"),
    "minProperties": ("object", lambda value, limit: len(value) >= limit, "have {} or more keys"),
    "maxProperties": ("object", lambda value, limit: len(value) <= limit, "have at most {} keys"),
}


def first_violation(document: Any, schema: Schema, name: str) -> str | None:
    """Such as "manifest.mode.top must be at most 1000", where `name` is "manifest"; or None if it is valid.

    A `pattern` must match the whole string. An unknown keyword raises `KeyError`.
    """

    def passes(value: Any, rules: Schema) -> bool:
        return not any(violations(value, rules, ""))

    def violations(value: Any, rules: Schema, path: str) -> Iterator[str]:
        kind = _TYPES.get(type(value))
        for keyword, rule in rules.items():
            match keyword:
                case "type":
                    kinds = [rule] if isinstance(rule, str) else rule
                    if kind not in kinds and not ("integer" in kinds and kind == "number" and value % 1 == 0):
                        yield f"{path} must be {' or '.join(kinds)}"
                case "$ref":
                    yield from violations(value, schema["definitions"][rule.rpartition("/")[2]], path)
                case "enum":
                    if kind == "boolean" or value not in rule:
                        yield f"{path} must be one of {rule}"
                case "required":
                    if kind == "object" and (missing := [key for key in rule if key not in value]):
                        yield f"{path} must contain {missing}"
                case "properties":
                    for key in filter(value.__contains__, rule) if kind == "object" else ():
                        yield from violations(value[key], rule[key], f"{path}.{key}")
                case "additionalProperties":
                    for key in value if kind == "object" else ():
                        if key not in rules.get("properties", ()):
                            yield from violations(value[key], rule, f"{path}.{key}")
                case "items":
                    for index, item in enumerate(value if kind == "array" else ()):
                        yield from violations(item, rule, f"{path}[{index}]")
                case "if":
                    yield from violations(
                        value, rules.get("then" if passes(value, rule) else "else", {}), path
                    )
                case "allOf":
                    for part in rule:
                        yield from violations(value, part, path)
                case "oneOf":
                    if sum(passes(value, part) for part in rule) != 1:
                        yield f"{path} must fit exactly one of {rule}"
                case _ if keyword not in _READ_ELSEWHERE:
                    applies_to, is_within, demand = _LIMITS[keyword]
                    if kind == applies_to and not is_within(value, rule):
                        yield f"{path} must {demand.format(rule)}"

    return next(violations(document, schema, name), None)
