"""A clip's spectrogram and sound, as data that goes inside the page."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from ehtnn.audio.files import read_audio
from ehtnn.audio.label_folders import wav_bytes
from ehtnn.audio.samples import Floats
from ehtnn.corpora import Clip
from ehtnn.errors import AudioError
from ehtnn.frontend import FrontEnd
from ehtnn.inference.crops import loudest_window

_FRONTEND = FrontEnd(fft_size=512, hop_size=160, bands=64, padding="constant")
_LONGEST_SECONDS = 8
_RANGE_NATS = 14
_SHADES = 32


@dataclass(frozen=True)
class Media:
    spectrogram: str
    seconds: float
    sound: str | None


def media_of(clip: Clip, with_audio: bool) -> Media | None:
    """None if the file has gone since it was scored."""
    rate = _FRONTEND.sample_rate
    try:
        samples = loudest_window(clip.cut(read_audio(clip.file, rate), rate), rate, _LONGEST_SECONDS * rate)
    except AudioError:
        return None
    sound = _as_address("audio/wav", wav_bytes(samples, rate)) if with_audio else None
    return Media(_picture(samples), len(samples) / rate, sound)


def _picture(samples: Floats) -> str:
    frames = _FRONTEND(samples).T[::-1]
    shades = np.rint(np.clip(1 + (frames - frames.max()) / _RANGE_NATS, 0, 1) * _SHADES) * (255 / _SHADES)
    picture = ImageOps.colorize(Image.fromarray(shades.astype(np.uint8)), "#0b1220", "#ffe9a8", "#3f7fb5")
    picture.quantize(_SHADES + 1).save(content := io.BytesIO(), "PNG")
    return _as_address("image/png", content.getvalue())


def _as_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
