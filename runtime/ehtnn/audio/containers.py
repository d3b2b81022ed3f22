"""M4A, AAC and WebM, as phones and browsers save them. They need PyAV, from the `formats` extra."""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from typing import IO, Any

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.errors import AudioError, missing_extra

_BLOCK_FRAMES = 65_536


def container_of(start: bytes) -> str | None:
    """FFmpeg's name for it. Left to guess, FFmpeg would also follow a playlist to other files or hosts."""
    if start[4:8] == b"ftyp":
        return "mov"
    if start.startswith(b"\x1aE\xdf\xa3"):
        return "matroska"
    return "aac" if start[:2] in (b"\xff\xf1", b"\xff\xf9") else None


def decode_container(file: IO[bytes], container: str) -> Iterator[tuple[int, Floats]]:
    """Blocks shaped (samples, channels), each with its rate."""
    if not find_spec("av"):
        raise AudioError(f"{missing_extra('formats', 'M4A, AAC or WebM')}, or convert the file to WAV.")
    import av

    try:
        # From version 19, PyAV forgives tags that are not UTF-8 without being asked, and has no such option.
        options: Any = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
        with av.open(file, "r", container, **options) as opened:
            if not opened.streams.audio:
                raise AudioError("it holds no sound.")
            as_floats = av.AudioResampler("flt", frame_size=_BLOCK_FRAMES)
            for frame in chain(opened.decode(audio=0), [None]):  # None flushes the resampler.
                for block in as_floats.resample(frame):
                    yield (
                        block.sample_rate,
                        block.to_ndarray().astype(np.float32).reshape(-1, len(block.layout.channels)),
                    )
    except (av.FFmpegError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise AudioError(f"not readable as audio ({reason}). Copy or save it again.") from error
