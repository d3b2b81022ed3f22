"""Finding audio files, and decoding them from a path, from their bytes or from a pipe."""

import io
import os
import struct
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias, TypeVar

import numpy as np
import soundfile

from ehtnn.audio import Floats, checked_rate, convert
from ehtnn.containers import container_of, decode_container
from ehtnn.errors import AudioError

FilePath: TypeAlias = str | os.PathLike[str]
Block = TypeVar("Block")

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".rf64", ".w64"}
    | {".m4a", ".aac", ".webm"}
)
FILE_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3\x03", b"ID3\x04")
_BLOCK_FRAMES = 65_536
_STRETCH_SAMPLES = 1 << 21
_PIPE_BLOCK_SECONDS = 0.04  # A pipe may be live, and a long block would delay its events.
_MAX_WAV_HEADER_BYTES = 1 << 20
_ENDLESS_WAV_BYTES = 0x7FF00000  # A recorder that cannot know the size writes 0, or about this or more.
_PLAIN_ENCODING_BYTES = {
    "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8,
}  # fmt: skip


class Decoded(NamedTuple):
    sample_rate: int
    blocks: Iterator[Floats]
    """At least one, and on to the real end, whatever length the header claims."""
    is_raw: bool = False


def read_audio(source: FilePath | bytes, sample_rate: int) -> Floats:
    """A whole file as mono float32 at `sample_rate`."""
    with open_audio(source) as decoded:
        return convert(np.concatenate(list(decoded.blocks)), decoded.sample_rate, sample_rate)


def read_stretches(source: FilePath | bytes, sample_rate: int) -> Generator[Floats, None, None]:
    """The same in pieces, so that a file of any length fits in memory. A clip is one piece."""
    with open_audio(source) as decoded:
        first = next(decoded.blocks)
        blocks = chain([first], decoded.blocks)
        count = max(1, _STRETCH_SAMPLES // first.size)
        while stretch := list(islice(blocks, count)):
            yield convert(np.concatenate(stretch), decoded.sample_rate, sample_rate)


@contextmanager
def open_audio(source: FilePath | bytes | int, raw: tuple[int, int] | None = None) -> Iterator[Decoded]:
    """Open a path, a file's bytes or a descriptor. Any failure is an `AudioError` that names it.

    With `raw`, a rate and a number of channels, what starts like no audio file is 16-bit PCM.
    """
    name = "standard input" if source == 0 else source
    try:
        if isinstance(source, bytes):
            name = "The bytes, taken for a file (raw PCM needs a sample_rate)"
            yield _decode(io.BytesIO(source))
        else:
            with open(source, "rb", closefd=not isinstance(source, int)) as file:
                if raw and (start := file.peek(8)) and not _has_header(start):
                    blocks = _pcm_blocks(file, *raw, "PCM_16", _PIPE_BLOCK_SECONDS, 2**63)
                    yield Decoded(raw[0], blocks, is_raw=True)
                else:
                    yield _decode(file)
    except soundfile.LibsndfileError as error:
        raise AudioError(
            f"{name!s}: not readable as audio ({error.error_string.rstrip('.')}). "
            f"Convert it to {'WAV' if source == 0 else 'WAV, FLAC, MP3 or Ogg'}, for example with ffmpeg."
        ) from error
    except OSError as error:
        if isinstance(error, BrokenPipeError) or str(error.filename) not in (str(source), "None"):
            raise  # It comes from what the caller did with the audio.
        raise AudioError(f"{name!s}: {error.strerror}.") from error
    except AudioError as error:
        raise AudioError(f"{name!s}: {error}") from error


def _has_header(start: bytes) -> bool:
    """A pipe may so far hold only part of a signature. MP4's comes after a length."""
    signatures = (*FILE_SIGNATURES, b".snd", b"caff", b"riff", b"\x1aE\xdf\xa3")
    return any(signature.startswith(start[:4]) for signature in signatures) or start[4:8] == b"ftyp"


def _decode(file: IO[bytes]) -> Decoded:
    if not file.seekable():
        return _decode_wav_in_order(file, _PIPE_BLOCK_SECONDS)
    container = container_of(file.read(8))
    _rewind(file)
    if container:
        rated = _at_least_one(decode_container(file, container))
        rate, first = next(rated)
        return Decoded(checked_rate(rate), chain([first], (block for _, block in rated)))
    # From a descriptor, libsndfile goes by the content and not by the name, and never calls into Python.
    sound = soundfile.SoundFile(file if isinstance(file, io.BytesIO) else os.dup(file.fileno()))
    if sound.frames or sound.format not in ("WAV", "WAVEX"):
        return Decoded(checked_rate(sound.samplerate), _at_least_one(_sound_blocks(sound)))
    sound.close()
    _rewind(file)
    return _decode_wav_in_order(file, _BLOCK_FRAMES / sound.samplerate)


def _rewind(file: IO[bytes]) -> None:
    """The buffer and the descriptor alike. A seek within the buffer would not move the descriptor."""
    file.seek(1, os.SEEK_END)
    file.seek(0)


def _sound_blocks(sound: soundfile.SoundFile) -> Iterator[Floats]:
    with sound:
        while len(block := sound.read(_BLOCK_FRAMES, dtype="float32")):
            yield block


def _decode_wav_in_order(file: IO[bytes], block_seconds: float) -> Decoded:
    """For a WAV that is, or was, written as a stream. libsndfile takes a size of 0 at its word."""
    header, size = _wav_header(file)
    info = soundfile.info(io.BytesIO(header))
    if info.subtype not in _PLAIN_ENCODING_BYTES:
        raise AudioError(f"a streamed WAV must hold PCM, and this holds {info.subtype}.")
    rate, most = checked_rate(info.samplerate), size if 0 < size < _ENDLESS_WAV_BYTES else 2**63
    return Decoded(
        rate, _at_least_one(_pcm_blocks(file, rate, info.channels, info.subtype, block_seconds, most))
    )


def _pcm_blocks(
    file: IO[bytes], rate: int, channels: int, subtype: str, block_seconds: float, most_bytes: int
) -> Iterator[Floats]:
    frame_bytes = channels * _PLAIN_ENCODING_BYTES[subtype]
    layout = {"samplerate": rate, "channels": channels, "subtype": subtype, "endian": "LITTLE"}
    while len(data := file.read(min(most_bytes, round(block_seconds * rate) * frame_bytes))) >= frame_bytes:
        most_bytes -= len(data)
        yield soundfile.read(io.BytesIO(data), dtype="float32", format="RAW", **layout)[0]


def _wav_header(file: IO[bytes]) -> tuple[bytes, int]:
    """Everything before the samples, and the size that is claimed for them."""
    header = bytearray(file.read(12))
    if not header:
        raise AudioError("it ended before any audio came. Check the program that feeds it.")
    while header[8:12] == b"WAVE" and len(chunk := file.read(8)) == 8:
        kind, size = struct.unpack("<4sI", chunk)
        header += chunk
        if kind == b"data":
            return bytes(header), size
        if len(header) + size > _MAX_WAV_HEADER_BYTES:
            break
        header += file.read(size + size % 2)
    raise AudioError("it does not start like a WAV. A pipe must carry WAV or raw 16-bit PCM.")


def _at_least_one(blocks: Iterator[Block]) -> Iterator[Block]:
    first = next(blocks, None)
    if first is None:
        raise AudioError("it holds no samples. Record or save it again.")
    yield first
    yield from blocks


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def audio_files(folder: Path) -> list[Path]:
    """Audio files at any depth, sorted. Links are followed, each folder once."""
    found: list[Path] = []
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        paths = (Path(parent, name) for name in sorted(names) if not is_hidden(name))
        found += (path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES)
    return found
