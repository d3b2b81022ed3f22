import json
from collections import Counter
from zipfile import ZipFile

import numpy as np
import pytest

from ehtnn.bundle.manifest_json import SCHEMA_PATH
from ehtnn.schema import first_violation
from helpers import PROJECT

SCHEMA = json.loads(SCHEMA_PATH.read_bytes())
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    1.5,
    400.0,
    10**9,
    "",
    "gate",
    "a.onnx\n",
    "a" * 300,
    [],
    ["a", "a"],
    [1] * 70,
]
VALUES += [{}, {"label": "a", "node": "b"}, dict.fromkeys(map(str, range(17)))]


def places(item):
    for key in item if isinstance(item, dict) else range(min(1, len(item))):
        yield item, key
        if isinstance(item[key], (dict, list)) and key != "provenance":
            yield from places(item[key])


def test_it_judges_damaged_manifests_as_a_full_validator_does():
    fastjsonschema = pytest.importorskip("fastjsonschema")
    validate, random, verdicts = fastjsonschema.compile(SCHEMA), np.random.default_rng(0), Counter()

    def judge(document):
        try:
            is_valid = bool(validate(document))
        except fastjsonschema.JsonSchemaValueException:
            is_valid = False
        assert (first_violation(document, SCHEMA, "manifest") is None) == is_valid
        verdicts[is_valid] += 1

    for name in ("format-1/bundle.zip", "format-2/keywords.zip"):
        with ZipFile(PROJECT / "tests/stored" / name) as bundle:
            document = json.loads(bundle.read("manifest.json"))
        for parent, key in list(places(document)):
            for choice in random.choice(len(VALUES), 5, replace=False):
                own, parent[key] = parent[key], VALUES[choice]
                judge(document)
                parent[key] = own
            if isinstance(parent, dict):
                own = parent.pop(key)
                judge(document)
                parent[key] = own
    assert min(verdicts[True], verdicts[False]) > 100


@pytest.mark.parametrize(
    ("rules", "good", "bad", "problem"),
    [
        ({"type": "integer"}, 400.0, True, "x must be integer"),
        ({"enum": [1, 2]}, 1, True, "x must be one of [1, 2]"),
        ({"items": {"maximum": 1}}, [1, "a"], [0, 2], "x[1] must be at most 1"),
        ({"properties": {"a": {"minLength": 1}}}, {"b": ""}, {"a": ""}, "x.a must have 1 or more characters"),
        ({"pattern": "^a$"}, "a", "a\n", "x must match ^a$"),
        ({"uniqueItems": True}, [[], {}], [[], []], "x must not repeat an item"),
    ],
)
def test_a_violation_names_its_place_and_rule(rules, good, bad, problem):
    assert (first_violation(good, rules, "x"), first_violation(bad, rules, "x")) == (None, problem)


def test_a_keyword_that_it_lacks_is_not_ignored():
    with pytest.raises(KeyError):
        first_violation(1, {"multipleOf": 2}, "x")
