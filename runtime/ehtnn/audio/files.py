"""Decoding an audio file from its path, from its bytes or from a pipe."""

import io
import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, NamedTuple, TypeAlias, TypeVar

import numpy as np
import soundfile

from ehtnn.audio import mp3
from ehtnn.audio.containers import container_of, decode_container
from ehtnn.audio.pcm import ENDLESS_WAV_BYTES, is_unfinished_wav, pcm_blocks, streamed_wav
from ehtnn.audio.samples import MAX_CHANNELS, Floats, checked_rate, convert
from ehtnn.errors import AudioError

FilePath: TypeAlias = str | os.PathLike[str]
Block = TypeVar("Block")

FILE_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3\x03", b"ID3\x04")
_BLOCK_FRAMES, _BLOCK_SECONDS = 65_536, 2.0
_STRETCH_SAMPLES = 1 << 21
_PIPE_BLOCK_SECONDS = 0.04  # A pipe may be live, and a long block would delay its events.
# Only in its log does libsndfile say that a file is shorter than its header claims.
_WRONG_SIZE = r"(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)"
_LEAST_SHARE_OF_CLAIM = 0.98


class Decoded(NamedTuple):
    sample_rate: int
    blocks: Iterator[Floats]
    """At least one, and on to the real end, whatever length the header claims."""
    is_raw: bool = False
    log: str = ""
    """What libsndfile noted of the header."""


def read_audio(source: FilePath | bytes, sample_rate: int) -> Floats:
    """A whole file as mono float32 at `sample_rate`."""
    return np.concatenate([*read_stretches(source, sample_rate)])


def read_stretches(
    source: FilePath | bytes, sample_rate: int, *, only_whole: bool = False
) -> Generator[Floats, None, None]:
    """The same in pieces, so that a file of any length fits in memory. A clip is one piece."""
    with open_audio(source) as decoded:
        if only_whole and _is_cut_short(decoded):
            raise AudioError("it is cut short of the length in its header. Copy or save it again.")
        first = next(decoded.blocks)
        blocks = chain([first], decoded.blocks)
        count = max(1, _STRETCH_SAMPLES * min(decoded.sample_rate, sample_rate) // sample_rate // first.size)
        while stretch := list(islice(blocks, count)):
            yield convert(np.concatenate(stretch), decoded.sample_rate, sample_rate)


def _is_cut_short(decoded: Decoded) -> bool:
    sizes = re.findall(_WRONG_SIZE, decoded.log)
    return any(
        int(real) / _LEAST_SHARE_OF_CLAIM < int(claimed) < ENDLESS_WAV_BYTES for claimed, real in sizes
    )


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
        elif "\0" in str(source):
            raise AudioError("a file's name cannot hold a NUL character.")
        else:
            with open(source, "rb", closefd=not isinstance(source, int)) as file:
                if raw and (start := file.peek(8)) and not _has_header(start):
                    yield Decoded(raw[0], pcm_blocks(file, *raw, _PIPE_BLOCK_SECONDS), is_raw=True)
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
    is_signed = any(signature.startswith(start[:4]) for signature in signatures) or start[4:8] == b"ftyp"
    return is_signed or mp3.is_mp3(start)


def _decode(file: IO[bytes]) -> Decoded:
    if not file.seekable():
        return _decoded(*streamed_wav(file, _PIPE_BLOCK_SECONDS))
    if not (start := mp3.start_after_tag(file)):
        raise AudioError("it is empty. Record or copy it again.")
    if mp3.states_no_length(start):
        decoded = _decode_sound(_InOrder(mp3.through_pipe(file)), mp3.BLOCK_FRAMES)
        return decoded._replace(blocks=mp3.with_any_ending(decoded.blocks, file))
    is_unfinished = is_unfinished_wav(file, start)
    _rewind(file)
    if is_unfinished:
        return _decoded(*streamed_wav(file, _BLOCK_SECONDS, to_the_end=True))
    if container := container_of(start):
        rated = _at_least_one(decode_container(file, container))
        rate, first = next(rated)
        return _decoded(rate, chain([first], (block for _, block in rated)))
    # From a descriptor, libsndfile goes by the content and not by the name, and never calls into Python.
    sound = _InOrder(file if isinstance(file, io.BytesIO) else os.dup(file.fileno()))
    if sound.frames or sound.format not in ("WAV", "WAVEX"):
        return _decode_sound(sound)
    sound.close()
    _rewind(file)
    return _decoded(*streamed_wav(file, _BLOCK_SECONDS))


class _InOrder(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile seeks around every read, which disturbs the MP3 decoder."""
        return False


def _decode_sound(sound: soundfile.SoundFile, block_frames: int = _BLOCK_FRAMES) -> Decoded:
    if sound.channels > MAX_CHANNELS:
        raise AudioError(f"it has {sound.channels} channels, over the limit of {MAX_CHANNELS}. Save fewer.")
    return _decoded(sound.samplerate, _sound_blocks(sound, block_frames), sound.extra_info)


def _decoded(rate: int, blocks: Iterator[Floats], log: str = "") -> Decoded:
    return Decoded(checked_rate(rate), _at_least_one(blocks), log=log)


def _rewind(file: IO[bytes]) -> None:
    """The buffer and the descriptor alike. A seek within the buffer would not move the descriptor."""
    file.seek(1, os.SEEK_END)
    file.seek(0)


def _sound_blocks(sound: soundfile.SoundFile, block_frames: int) -> Iterator[Floats]:
    with sound:
        while len(block := sound.read(min(block_frames, sound.frames), dtype="float32")):
            yield block


def _at_least_one(blocks: Iterator[Block]) -> Iterator[Block]:
    first = next(blocks, None)
    if first is None:
        raise AudioError("it holds no samples. Record or save it again.")
    yield first
    yield from blocks
