"""The formats of phones and browsers, which libsndfile lacks. They need PyAV, from the `formats` extra."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain, groupby
from typing import IO, Any

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.errors import AudioError, missing_extra

_BLOCK_FRAMES = 65_536
_SIGNATURES = re.compile(
    rb"(?P<mov>....(?:ftyp|moov|mdat|wide))|(?P<matroska>\x1aE\xdf\xa3)|(?P<aac>\xff[\xf0\xf1\xf8\xf9])"
    rb"|(?P<amr>#!AMR)|(?P<asf>0&\xb2u)|(?P<avi>RIFF....AVI )|(?P<caf>caff.{24}(?:aac |opus))"
    rb"|(?P<ogg>OggS.{24}(?:Speex|\x7fFLAC|\x80theora|fishead))",
    re.DOTALL,
)


def container_of(start: bytes) -> str | None:
    """FFmpeg's name for the container that a file's first bytes show, or None if it is for libsndfile.

    Left to guess, FFmpeg would also follow a playlist to other files or hosts.
    """
    match = _SIGNATURES.match(start)
    return match.lastgroup if match else None


def decode_container(file: IO[bytes], container: str) -> Iterator[tuple[int, Floats]]:
    """The first audio stream, as blocks shaped (samples, channels), each with its rate in hertz.

    Raises `AudioError` if PyAV is not installed, or if the file is damaged or has no sound.
    """
    if not find_spec("av"):
        raise AudioError(f"{missing_extra('formats', 'its format')}, or convert the file to WAV.")
    import av

    try:
        # From version 19, PyAV forgives tags that are not UTF-8 without being asked, and has no such option.
        options: Any = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
        with av.open(file, "r", container, **options) as opened:
            if not opened.streams.audio:
                raise AudioError("it holds no sound.")
            for _, frames in groupby(opened.decode(audio=0), lambda x: (x.sample_rate, x.layout.name)):
                as_floats = av.AudioResampler("flt", frame_size=_BLOCK_FRAMES)
                for frame in chain(frames, [None]):  # None flushes the resampler.
                    for block in as_floats.resample(frame):
                        samples = block.to_ndarray().astype(np.float32)
                        yield block.sample_rate, samples.reshape(-1, len(block.layout.channels))
    except (av.FFmpegError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise AudioError(f"not readable as audio ({reason}). Copy or save it again.") from error
