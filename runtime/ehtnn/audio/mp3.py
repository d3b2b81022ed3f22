"""The frames of an MP3 file. libsndfile stops at the length that the first one states or suggests."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import IO

import soundfile

from ehtnn.audio.byte_ranges import ByteRange, find

_SYNC = re.compile(rb"\xff[\xfb\xfa\xf3\xf2\xe3\xe2]")
_SYNC_OR_TAG = re.compile(_SYNC.pattern + rb"|ID3[\x02-\x04]\x00")
_FRAME_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f](.{4})", re.DOTALL)
_FIRST_FRAME_BYTES = 64
_RATES = (44_100, 48_000, 32_000)
_MPEG1_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_FEWEST_FRAMES = 3  # Fewer in a row can be chance, in a tag's picture for example.


def start_after_tag(file: IO[bytes], at: int = 0) -> tuple[int, bytes]:
    """The offset of the first bytes from `at` on that are no ID3 tag, and those bytes."""
    while True:
        file.seek(at)
        if not (start := file.read(_FIRST_FRAME_BYTES)).startswith(b"ID3"):
            return at, start
        at += 10 + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(start[9:5:-1]))


def starts_with_frame(start: bytes) -> bool:
    return bool(_SYNC.match(start))


def states_no_length(start: bytes) -> bool:
    """Then libsndfile guesses it from the first frame, and stops there, even if most of the sound is left."""
    return starts_with_frame(start) and not _FRAME_COUNT.search(start)


def runs_of_frames(file: IO[bytes], size: int) -> Iterator[ByteRange]:
    """Each unbroken run of whole frames that one encoder wrote, in a file of `size` bytes."""
    at = 0
    while (at := find(file, _SYNC_OR_TAG, at, size)) < size:
        first, start = start_after_tag(file, at)
        stated = _FRAME_COUNT.search(start)
        # The count leaves out the frame that holds it.
        most = 1 + int.from_bytes(stated[1], "big") if stated and any(stated[1]) else size
        (length, kind), at, count = _frame(start[:4]), first, 0
        while length and at + length <= size and count < most:
            file.seek(at := at + length)
            count, following = count + 1, file.read(_FIRST_FRAME_BYTES)
            length, next_kind = _frame(following[:4])
            if next_kind != kind or _FRAME_COUNT.search(following[:length]):
                length = 0
        if count >= _FEWEST_FRAMES:
            is_cut = count < most - 1 if most < size else bool(length)
            yield ByteRange(first, at, is_cut)
        else:
            at = first + 1


@lru_cache(1_024)
def _frame(header: bytes) -> tuple[int, tuple[int, bool] | None]:
    """Its length in bytes, and its rate with whether it is mono. The length is 0 if this is no header."""
    if len(header) < 4 or not _SYNC.match(header):
        return 0, None
    version, bitrate, rate_index = header[1] >> 3 & 3, header[2] >> 4, header[2] >> 2 & 3
    if bitrate in (0, 15) or rate_index == 3:
        return 0, None
    rate = _RATES[rate_index] >> {3: 0, 2: 1, 0: 2}[version]
    samples, kilobits = (1_152, _MPEG1_KILOBITS) if version == 3 else (576, _MPEG2_KILOBITS)
    return samples * 125 * kilobits[bitrate - 1] // rate + (header[2] >> 1 & 1), (rate, header[3] >> 6 == 3)


def through_pipe(file: IO[bytes]) -> int:
    """A descriptor for the rest of the file. Of a pipe, libsndfile guesses no length."""
    reading, writing = os.pipe()

    def copy() -> None:
        with suppress(OSError, ValueError), open(writing, "wb") as pipe:  # The reader can stop early.
            pipe.writelines(iter(lambda: file.read(1 << 16), b""))

    threading.Thread(target=copy, daemon=True).start()
    return reading


def is_mp3(start: bytes) -> bool:
    """Raw PCM can open with the same two bytes, so the decoder is asked too."""
    with suppress(soundfile.LibsndfileError):
        return starts_with_frame(start) and soundfile.info(io.BytesIO(start)).format == "MP3"
    return False
