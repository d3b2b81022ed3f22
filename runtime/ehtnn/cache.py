"""Where ehtnn keeps what it can make again."""

import os
from pathlib import Path


def cache_path(part: str) -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("EHTNN_CACHE") or user_cache_dir("ehtnn"), part)


def private_cache(part: str) -> Path:
    """It may hold copies of the user's audio, so only they can read it."""
    (folder := cache_path(part)).mkdir(0o700, parents=True, exist_ok=True)
    return folder
