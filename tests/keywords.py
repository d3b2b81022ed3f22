"""Builders for the tests of keyword models. The speech is synthetic."""

import hashlib
import io
import json
import shutil
from functools import cache

import numpy as np

from ehtnn.audio.files import read_audio
from helpers import PROJECT, RATE

SPEECH = PROJECT / "tests/speech"
VOICES = ["m1", "f2", "m3", "f3", "m7", "f4", "m2", "f5"]
WAKE, COMMAND = "hey kitchen", "lights off"
EASY = {"sensitivity": 0.9}
"""A stream's options for tests that are not about thresholds, so that they outlast the trunk's weights."""


@cache
def said(label, voice="m1"):
    """A phrase from its first phone to its last, or with None an unrelated sentence."""
    folder = SPEECH / "sentences" if label is None else SPEECH / "phrases" / label
    samples = read_audio(folder / f"{voice}.opus", RATE)
    first, *_, last = np.flatnonzero(abs(samples) > 0.01 * abs(samples).max())
    return samples[first:last] * np.float32(0.05 / samples[first:last].std())


def hiss(seconds, level=5e-4, seed=0):
    return np.random.default_rng(seed).standard_normal(round(seconds * RATE), np.float32) * np.float32(level)


def room(*parts, level=5e-4):
    """Samples and pauses in seconds, one after the other, over hiss."""
    samples = np.concatenate([x if np.ndim(x) else np.zeros(round(x * RATE), np.float32) for x in parts])
    return samples + hiss(len(samples) / RATE, level)


def events_of(model, samples, size=1_280, **options):
    stream = model.stream(**EASY | options)
    chunks = (samples[at : at + size] for at in range(0, len(samples), size))
    return [event for chunk in chunks for event in stream.feed(chunk)] + stream.flush()


def labels_of(model, samples, **options):
    return [event.label for event in events_of(model, samples, **options)]


def copy_clips(folder, labels, voices=VOICES[:5]):
    """`labels` maps a folder's name to the phrase that is said in it."""
    for label, phrase in labels.items():
        (folder / label).mkdir(parents=True)
        for voice in voices:
            shutil.copy(SPEECH / "phrases" / phrase / f"{voice}.opus", folder / label)
    return folder


def edit_manifest(bundle, changes):
    """Set the value at each path of keys, such as "proposer/phrases/0/floor"."""
    document = json.loads((bundle / "manifest.json").read_bytes())
    for path, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
        place = document
        for key in parents:
            place = place[key]
        place[last] = value
    (bundle / "manifest.json").write_text(json.dumps(document))
    return bundle


def replace_arrays(bundle, content):
    """With bytes or with arrays by name, under the right checksum."""
    if not isinstance(content, bytes):
        np.savez_compressed(packed := io.BytesIO(), **content)
        content = packed.getvalue()
    (bundle / "arrays.npz").write_bytes(content)
    return edit_manifest(bundle, {"proposer/arrays/sha256": hashlib.sha256(content).hexdigest()})
