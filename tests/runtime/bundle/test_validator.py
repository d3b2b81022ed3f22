import hashlib
import json

from ehtnn.bundle.manifest_json import SCHEMA_PATH
from ehtnn.bundle.manifest_validator import SCHEMA_SHA256


def test_the_validator_was_generated_from_the_published_schema():
    digest = hashlib.sha256(json.dumps(json.loads(SCHEMA_PATH.read_bytes())).encode()).hexdigest()
    assert digest == SCHEMA_SHA256, "Run: python scripts/make_validator.py"
