"""Names for work that can be taken up again."""

import hashlib


def fingerprint(*facts: object) -> str:
    """It is the same only if these are."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
