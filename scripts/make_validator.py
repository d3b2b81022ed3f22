"""Compiles the manifest's schema to Python. Doing that at each start would take a seventh of the start-up."""

import hashlib
import json

import fastjsonschema

from ehtnn.bundle import manifest_validator
from ehtnn.bundle.manifest_json import SCHEMA_PATH

schema = json.loads(SCHEMA_PATH.read_bytes())
digest = hashlib.sha256(json.dumps(schema).encode()).hexdigest()
# Detailed exceptions would copy the schema into every check.
code = fastjsonschema.compile_to_code(schema, detailed_exceptions=False)
with open(manifest_validator.__file__, "w", encoding="utf-8", newline="\n") as file:
    file.write(f'"""Generated from {SCHEMA_PATH.name} by scripts/make_validator.py. Do not edit it."""\n')
    file.write(f'# mypy: ignore-errors\nSCHEMA_SHA256 = "{digest}"\n{code}\n')
