"""The intent report's features, with librosa as it used: a trimmed spectrogram cut into N x N cells."""

import warnings

import librosa
import numpy as np

from ehtnn.audio.samples import Floats

SAMPLE_RATE = 22_050
_TRIM_DB = 30
_INAUDIBLE_DB = -55
_MFCCS = 20


def is_audible(samples: Floats) -> bool:
    """Whether the loudest frame is above -55 dBFS."""
    return bool(librosa.feature.rms(y=samples).max() > 10 ** (_INAUDIBLE_DB / 20))


def spectrogram(samples: Floats, features: str) -> Floats:
    """Log-mel or MFCCs, shaped (bands, frames), without the silence at each end."""
    trimmed, _ = librosa.effects.trim(samples, top_db=_TRIM_DB)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of a clip shorter than a frame.
        power = librosa.feature.melspectrogram(y=trimmed if len(trimmed) else samples, sr=SAMPLE_RATE)
    decibels = librosa.power_to_db(power, ref=np.max)
    return librosa.feature.mfcc(S=decibels, n_mfcc=_MFCCS) if features == "mfcc" else decibels


def grid(picture: Floats, cells: int) -> Floats:
    """The mean of each cell, then the standard deviation of each. Too few frames are repeated."""
    picture = np.repeat(picture.astype(np.float64), -(-cells // picture.shape[1]), axis=1)
    rows, columns = (np.linspace(0, size, cells + 1).round().astype(int) for size in picture.shape)

    def means(values: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat(np.add.reduceat(values, rows[:-1], 0), columns[:-1], 1)
        return sums / np.outer(np.diff(rows), np.diff(columns))

    mean = means(picture)
    deviation = np.sqrt(np.maximum(0, means(picture**2) - mean**2))
    return np.concatenate([mean.ravel(), deviation.ravel()], dtype=np.float32)


def grid_features(samples: Floats, features: str, cells: int) -> Floats:
    """Each cell's mean and standard deviation, on a `cells` by `cells` grid over "mel" or "mfcc"."""
    return grid(spectrogram(samples, features), cells)
