"""What libsndfile needs help with to read all of an MP3."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import soundfile

from ehtnn.audio.samples import Floats

BLOCK_FRAMES = 1_152  # One of its own frames, so that an error at the end loses no more.
_FIRST_FRAME_BYTES = 64
_SYNC_WORDS = tuple(bytes([0xFF, second]) for second in (0xFB, 0xFA, 0xF3, 0xF2, 0xE3, 0xE2))


def start_after_tag(file: IO[bytes]) -> bytes:
    """The first bytes that are no ID3 tag. The file is left before them."""
    start, tag_bytes = file.read(10), 0
    if start.startswith(b"ID3"):
        tag_bytes = 10 + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(start[:5:-1]))
    file.seek(tag_bytes)
    start = file.read(_FIRST_FRAME_BYTES)
    file.seek(tag_bytes)
    return start


def states_no_length(start: bytes) -> bool:
    """Then libsndfile guesses it from the first frame, and stops there, even if most of the sound is left."""
    return start.startswith(_SYNC_WORDS) and b"Xing" not in start and b"Info" not in start


def through_pipe(file: IO[bytes]) -> int:
    """A descriptor for the rest of the file. Of a pipe, libsndfile guesses no length."""
    reading, writing = os.pipe()

    def copy() -> None:
        with suppress(OSError, ValueError), open(writing, "wb") as pipe:  # The reader can stop early.
            pipe.writelines(iter(lambda: file.read(1 << 16), b""))

    threading.Thread(target=copy, daemon=True).start()
    return reading


def with_any_ending(blocks: Iterator[Floats], file: IO[bytes]) -> Iterator[Floats]:
    """In a pipe, half a frame or padding at the end of the file is an error."""
    yield next(blocks)
    try:
        yield from blocks
    except soundfile.LibsndfileError:
        if file.read(1):
            raise


def is_mp3(start: bytes) -> bool:
    """Raw PCM can open with the same two bytes, so the decoder is asked too."""
    with suppress(soundfile.LibsndfileError):
        return start.startswith(_SYNC_WORDS) and soundfile.info(io.BytesIO(start)).format == "MP3"
    return False
