"""WAV and raw PCM, read in order: from a pipe, or from a file that was written as a stream."""

import io
import struct
from collections.abc import Iterator
from typing import IO

import soundfile

from ehtnn.audio.samples import Floats, checked_rate
from ehtnn.errors import AudioError

ENDLESS_WAV_BYTES = 0x7FF00000  # A recorder that cannot know the size writes 0, or about this or more.
MAX_TAG_BYTES = 1 << 20
_LEAST_UNCLAIMED_BYTES = 4_096
_SAMPLE_BYTES = {
    "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8,
}  # fmt: skip


def is_unfinished_wav(file: IO[bytes], start: bytes) -> bool:
    """Whether sound follows the end that the header claims, as when a recorder was stopped by force."""
    if start[:4] + start[8:12] != b"RIFFWAVE":
        return False
    claimed = 8 + int.from_bytes(start[4:8], "little")
    file.seek(claimed + claimed % 2)
    after = file.read(_LEAST_UNCLAIMED_BYTES)
    is_tag_or_chunk = after.startswith((b"ID3", b"TAG")) or after[:4].strip().isalpha()
    if len(after) < _LEAST_UNCLAIMED_BYTES or is_tag_or_chunk:
        return False
    file.seek(0)
    header, size = _wav_header(file)
    return len(header) + size <= claimed + 1


def streamed_wav(
    file: IO[bytes], block_seconds: float, *, to_the_end: bool = False
) -> Iterator[tuple[int, Floats]]:
    """The blocks of one or more WAVs in a row, each with its rate in hertz.

    A size of 0, which libsndfile would take at its word, means "to the end", as does `to_the_end`.
    Raises `AudioError` if the input is no WAV of PCM samples.
    """
    start = file.read(4)
    if not start:
        raise AudioError("it ended before any audio came. Check the program that feeds it.")
    while start:
        header, size = _wav_header(file, start)
        info = soundfile.info(io.BytesIO(header))
        if info.subtype not in _SAMPLE_BYTES:
            raise AudioError(f"a streamed WAV must hold PCM, and this holds {info.subtype}.")
        rate = checked_rate(info.samplerate)
        most = size if 0 < size < ENDLESS_WAV_BYTES and not to_the_end else 2**63
        for block in pcm_blocks(file, rate, info.channels, block_seconds, info.subtype, most):
            yield rate, block
        start = _next_wav(file)


def _next_wav(file: IO[bytes]) -> bytes:
    """Read past any closing tags, up to and including the next "RIFF". It is empty if none follows."""
    last = b""
    for _ in range(MAX_TAG_BYTES):
        if not (byte := file.read(1)):
            return b""
        if (last := last[-3:] + byte) == b"RIFF":
            return last
    raise AudioError("it goes on far past the length in its header. Give the file, not a pipe.")


def pcm_blocks(
    file: IO[bytes],
    rate: int,
    channels: int,
    block_seconds: float,
    subtype: str = "PCM_16",
    most_bytes: int = 2**63,
) -> Iterator[Floats]:
    """Little-endian samples of libsndfile's `subtype`, as float32 blocks of `block_seconds`."""
    frame_bytes = channels * _SAMPLE_BYTES[subtype]
    layout = {"samplerate": rate, "channels": channels, "subtype": subtype, "endian": "LITTLE"}
    while len(data := file.read(min(most_bytes, round(block_seconds * rate) * frame_bytes))) >= frame_bytes:
        most_bytes -= len(data)
        yield soundfile.read(io.BytesIO(data), dtype="float32", format="RAW", **layout)[0]


def _wav_header(file: IO[bytes], start: bytes = b"") -> tuple[bytes, int]:
    """Everything before the samples, of which `start` has been read, and the size claimed for them."""
    header = bytearray(start + file.read(12 - len(start)))
    while header[8:12] == b"WAVE" and len(chunk := file.read(8)) == 8:
        kind, size = struct.unpack("<4sI", chunk)
        header += chunk
        if kind == b"data":
            return bytes(header), size
        if len(header) + size > MAX_TAG_BYTES:
            break
        header += file.read(size + size % 2)
    raise AudioError("it does not start like a WAV. A pipe must carry WAV or raw 16-bit PCM.")
