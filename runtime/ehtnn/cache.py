"""Where ehtnn keeps what it can make again."""

import os
import zlib
from pathlib import Path


def cache_path(part: str) -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("EHTNN_CACHE") or user_cache_dir("ehtnn"), part)


def private_cache(part: str) -> Path:
    """It may hold copies of the user's audio, so only they can read it."""
    (folder := cache_path(part)).mkdir(0o700, parents=True, exist_ok=True)
    return folder


def with_checksum(content: bytes) -> bytes:
    """The entry to store for `content`."""
    return content + zlib.crc32(content).to_bytes(4, "little")


def verified(entry: bytes) -> bytes | None:
    """The content of an entry from `with_checksum`, or None if it is damaged and must be made again."""
    return content if (content := entry[:-4]) and with_checksum(content) == entry else None
