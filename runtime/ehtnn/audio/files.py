"""Decoding an audio file from its path, from its bytes or from a pipe."""

import io
import logging
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, groupby
from typing import IO, NamedTuple, TypeAlias

import numpy as np
import soundfile

from ehtnn.audio import mp3
from ehtnn.audio.byte_ranges import view
from ehtnn.audio.chains import recordings_in
from ehtnn.audio.containers import container_of, decode_container
from ehtnn.audio.pcm import ENDLESS_WAV_BYTES, is_unfinished_wav, pcm_blocks, streamed_wav
from ehtnn.audio.samples import MAX_CHANNELS, Floats, as_float, checked_rate, convert, to_mono
from ehtnn.errors import AudioError

FilePath: TypeAlias = str | os.PathLike[str]
_Rated: TypeAlias = Generator[tuple[int, Floats], None, None]

FILE_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3\x03", b"ID3\x04")
_BLOCK_FRAMES, _BLOCK_SECONDS = 65_536, 2.0
_CHUNK_SAMPLES = 1 << 21
_PIPE_BLOCK_SECONDS = 0.04  # A pipe may be live, and a long block would delay its events.
# Only in its log does libsndfile say that a file is shorter than its header claims.
_WRONG_SIZE = r"(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)"
_LEAST_SHARE_OF_CLAIM = 0.98
_UNKNOWN_FRAMES = 1 << 62

log = logging.getLogger("ehtnn")


class Decoded(NamedTuple):
    sample_rate: int
    blocks: Iterator[Floats]
    """At least one, shaped (samples,) or (samples, channels), and on to the real end of the file."""
    is_raw: bool = False
    """Whether it had no header, and so was read as 16-bit PCM."""


def read_audio(source: FilePath | bytes, sample_rate: int) -> Floats:
    """A whole file, given by its path or its bytes, as mono float32 at `sample_rate` hertz.

    Raises `AudioError`, which names the file, if it cannot be read.
    """
    return np.concatenate([*read_chunks(source, sample_rate)])


def read_chunks(
    source: FilePath | bytes, sample_rate: int, *, only_whole: bool = False
) -> Generator[Floats, None, None]:
    """`read_audio` in chunks of up to about two million samples, so that any file fits in memory.

    `only_whole` is as for `open_audio`.
    """
    with open_audio(source, only_whole=only_whole) as decoded:
        most = _CHUNK_SAMPLES * min(decoded.sample_rate, sample_rate) // sample_rate
        blocks, size = list[Floats](), 0
        for block in decoded.blocks:
            if blocks and size + block.size > most:
                yield convert(np.concatenate(blocks), decoded.sample_rate, sample_rate)
                blocks, size = [], 0
            blocks.append(block)
            size += block.size
        yield convert(np.concatenate(blocks), decoded.sample_rate, sample_rate)


@contextmanager
def open_audio(
    source: FilePath | bytes | int, raw: tuple[int, int] | None = None, *, only_whole: bool = False
) -> Iterator[Decoded]:
    """Open a path, a file's bytes or a descriptor, to decode it block by block.

    Recordings that were joined end to end are all read, at the rate and in the channels of the first.
    With `raw`, a rate and a number of channels, what starts like no audio file is 16-bit PCM.
    A truncated file is read as far as it goes, with a warning; with `only_whole` it is an error.
    Opening and reading raise `AudioError`, which names the source. The caller's own errors pass unchanged.
    """
    name = "standard input" if source == 0 else source
    name = "The bytes, taken for a file (raw PCM needs a sample_rate)" if isinstance(name, bytes) else name

    def on_truncation() -> None:
        if only_whole:
            raise AudioError("it is cut short: its end is missing. Copy or save it again.")
        log.warning("%r is cut short: its end is missing.", "The audio" if source != name else str(name))

    with ExitStack() as stack:
        with _errors_of(str(name)):
            file = stack.enter_context(_open(source))
            is_raw = bool(raw and isinstance(file, io.BufferedReader) and _is_raw(file.peek(8)))
            rated = _raw_blocks(file, *raw) if raw and is_raw else _blocks(file, on_truncation)
            if (first := next(stack.enter_context(closing(rated)), None)) is None:
                raise AudioError("it holds no samples. Record or save it again.")
            rate = checked_rate(first[0])

        def blocks() -> Iterator[Floats]:
            with _errors_of(str(name)):
                yield from map(as_float, _in_one_format(chain([first], rated), rate, first[1].shape[1:]))

        yield Decoded(rate, blocks(), is_raw)


@contextmanager
def _errors_of(name: str) -> Iterator[None]:
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise AudioError(
            f"{name}: not readable as audio ({error.error_string.rstrip('.')}). "
            "Convert it to WAV, for example with ffmpeg."
        ) from error
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror}.") from error
    except AudioError as error:
        raise AudioError(f"{name}: {error}") from error


def _open(source: FilePath | bytes | int) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if "\0" in str(source):
        raise AudioError("a file's name cannot hold a NUL character.")
    return open(source, "rb", closefd=not isinstance(source, int))


def _is_raw(start: bytes) -> bool:
    """A pipe may so far hold only part of a signature. MP4's comes after a length."""
    signatures = (*FILE_SIGNATURES, b".snd", b"caff", b"riff", b"\x1aE\xdf\xa3", b"#!AM")
    is_signed = any(signature.startswith(start[:4]) for signature in signatures) or start[4:8] == b"ftyp"
    return not is_signed and not mp3.is_mp3(start)


def _raw_blocks(file: IO[bytes], rate: int, channels: int) -> _Rated:
    yield from ((rate, block) for block in pcm_blocks(file, rate, channels, _PIPE_BLOCK_SECONDS))


def _blocks(file: IO[bytes], on_truncation: Callable[[], None]) -> _Rated:
    """Of every recording in the file, each with its rate."""
    if not file.seekable():
        yield from streamed_wav(file, _PIPE_BLOCK_SECONDS)
        return
    if not mp3.start_after_tag(file)[1]:
        raise AudioError("it is empty. Record or copy it again.")
    size, parts = file.seek(0, os.SEEK_END), recordings_in(file)
    if any(part.is_truncated for part in parts):
        on_truncation()
    has_sound = False
    for part in parts:
        try:
            for rated in _recording_blocks(
                file if part[:2] == (0, size) else view(file, part), on_truncation
            ):
                has_sound = True
                yield rated
        except (soundfile.LibsndfileError, AudioError):
            if not (has_sound and part.is_truncated):  # A decoder may fail where the data breaks off.
                raise


def _recording_blocks(file: IO[bytes], on_truncation: Callable[[], None]) -> _Rated:
    start = mp3.start_after_tag(file)[1]
    is_unfinished = is_unfinished_wav(file, start)
    _rewind(file)
    if is_unfinished:
        yield from streamed_wav(file, _BLOCK_SECONDS, to_the_end=True)
    elif container := container_of(start):
        yield from decode_container(file, container)
    else:
        with _InOrder(_for_libsndfile(file, start)) as sound:
            if sound.frames or sound.format not in ("WAV", "WAVEX"):
                yield from _sound_blocks(sound, on_truncation)
                return
        _rewind(file)
        yield from streamed_wav(file, _BLOCK_SECONDS)


def _for_libsndfile(file: IO[bytes], start: bytes) -> int | IO[bytes]:
    """From a descriptor, it goes by the content and not by the name, and never calls into Python."""
    if mp3.states_no_length(start):
        return mp3.through_pipe(file)
    return os.dup(file.fileno()) if isinstance(getattr(file, "raw", None), io.FileIO) else file


def _rewind(file: IO[bytes]) -> None:
    """The buffer and the descriptor alike. A seek within the buffer would not move the descriptor."""
    file.seek(1, os.SEEK_END)
    file.seek(0)


class _InOrder(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile seeks around every read, which disturbs the MP3 decoder."""
        return False


def _sound_blocks(sound: soundfile.SoundFile, on_truncation: Callable[[], None]) -> _Rated:
    if sound.channels > MAX_CHANNELS:
        raise AudioError(f"it has {sound.channels} channels, over the limit of {MAX_CHANNELS}. Save fewer.")
    sizes = re.findall(_WRONG_SIZE, sound.extra_info)
    if any(int(real) / _LEAST_SHARE_OF_CLAIM < int(claim) < ENDLESS_WAV_BYTES for claim, real in sizes):
        on_truncation()
    count = 0
    try:
        while len(block := sound.read(min(_BLOCK_FRAMES, sound.frames), dtype="float32")):
            count += len(block)
            yield sound.samplerate, block
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(".")
        raise AudioError(f"it is cut short or damaged ({reason}). Copy or save it again.") from error
    if sound.format == "FLAC" and count < sound.frames < _UNKNOWN_FRAMES:
        on_truncation()


def _in_one_format(
    rated: Iterator[tuple[int, Floats]], rate: int, shape: tuple[int, ...]
) -> Iterator[Floats]:
    """At `rate`, with `shape` as the shape of one sample: () or (channels,)."""
    for (own_rate, own_shape), group in groupby(rated, lambda item: (item[0], item[1].shape[1:])):
        blocks: Iterator[Floats] = (block for _, block in group)
        if own_shape != shape:
            mono = (to_mono(as_float(block), own_rate) for block in blocks)
            blocks = (np.repeat(block, shape or 1).reshape(-1, *shape) for block in mono)
        yield from blocks if own_rate == rate else filter(len, _resampled(blocks, own_rate, rate, shape))


def _resampled(blocks: Iterator[Floats], rate: int, to_rate: int, shape: tuple[int, ...]) -> Iterator[Floats]:
    import soxr

    resampler = soxr.ResampleStream(checked_rate(rate), to_rate, shape[0] if shape else 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros((0, *shape), np.float32), last=True)
