"""Audio for a teacher to label: chunks of running speech, and words spliced from labelled clips."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ehtnn.audio.samples import Floats, faded
from ehtnn.bundle.manifest import Mode
from ehtnn.corpora import Clip
from ehtnn.inference.vad import FRAMES_PER_SECOND, TRIM_MARGIN_SECONDS, levels_db, speech_with_margins
from ehtnn_trainer.augment.negatives import other_words
from ehtnn_trainer.augment.splicing import splice
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording, from_samples
from ehtnn_trainer.data.windowing import one_window

_MOST_CHUNKS, _FEWEST_CHUNKS = 50_000, 2_000
_CHUNK_SHARES = (0.5, 1.3)
"""Of the length of the labelled words. Running speech is quicker, so chunks are slowed in training."""
_QUIETEST_CHUNK_DB = 18
_ENOUGH_CLIPS = 300
_SPLICES_A_CLIP, _MOST_SPLICES, _SPLICES_AT_ONCE = 60, 8_000, 500
_NO_FILE = Clip(Path(), "")


def is_one_phrase(item: Recording, mode: Mode) -> bool:
    return item.speech_seconds < mode.window_seconds and item.seconds <= 5 * mode.window_seconds


def speech_chunks(sources: Sequence[Recording], labelled: Sequence[Recording], mode: Mode) -> list[Recording]:
    """With little speech to cut up, the synthetic words that ehtnn ships are added."""
    random = np.random.default_rng(0)
    seconds = min(float(np.median([item.speech_seconds for item in labelled])), mode.window_seconds)
    cuts = (_cut(sources[i], seconds, random) for i in random.permutation(len(sources)))
    chunks = list(islice(chain.from_iterable(cuts), _MOST_CHUNKS))
    if len(chunks) < _FEWEST_CHUNKS:
        cuts = (_cut(words, seconds, random) for words in other_words())
        chunks += islice(chain.from_iterable(cuts), _FEWEST_CHUNKS)
    return [replace(item, clip=_NO_FILE._replace(span=item.clip.span)) for item in chunks]


def _cut(item: Recording, seconds: float, random: np.random.Generator) -> Iterator[Recording]:
    """At dips in the level, which mostly lie between syllables."""
    levels, start = levels_db(item.samples(), item.sample_rate), 0
    frames = max(8.0, seconds * FRAMES_PER_SECOND)
    lengths = np.arange(round(0.4 * frames), round(1.6 * frames))
    quietest = levels.max(initial=-np.inf) - _QUIETEST_CHUNK_DB
    while len(ends := (start + lengths)[start + lengths < len(levels)]):
        off_target = (ends - start) / frames - random.uniform(*_CHUNK_SHARES)
        end = int(ends[np.argmin(levels[ends] + 32 * off_target**2)])
        if levels[start:end].max() > quietest:
            yield item.excerpt((start + 0.5) / FRAMES_PER_SECOND, (end + 1.5) / FRAMES_PER_SECOND)
        start = end


def as_if_alone(chunk: Recording) -> Floats:
    """Faded in and out, between margins of faint hiss."""
    samples = chunk.samples()
    alone = np.pad(faded(samples, 0.015 * SAMPLE_RATE), round(TRIM_MARGIN_SECONDS * SAMPLE_RATE))
    return alone + np.random.default_rng(0).standard_normal(len(alone), np.float32) * samples.std() / 200


def spliced_words(labelled: Sequence[Recording], mode: Mode) -> list[Recording]:
    """Where a label is short of clips: halves of its recordings, joined to halves in many other voices."""
    counts, random = Counter(item.label for item in labelled), np.random.default_rng(0)
    if not mode.is_event or min(counts.values()) >= _ENOUGH_CLIPS:
        return []
    rarity = np.array([counts[item.label] ** -0.75 for item in labelled])
    pairs = random.choice(
        len(labelled), (min(_SPLICES_A_CLIP * len(labelled), _MOST_SPLICES), 2), p=rarity / rarity.sum()
    )
    pairs[::2, 0] = random.integers(len(labelled), size=len(pairs[::2]))
    whole = replace(mode, focus_seconds=None, windows="speech")

    def joined(pair: np.ndarray) -> Floats:
        head, tail = (one_window(labelled[index].samples(), whole) for index in random.permutation(pair))
        sound = speech_with_margins(splice(head, tail, random.uniform(0.05, 0.7)), SAMPLE_RATE)
        return sound / max(1, np.abs(sound).max())

    batches = np.split(pairs, range(_SPLICES_AT_ONCE, len(pairs), _SPLICES_AT_ONCE))
    return [item for batch in batches for item in from_samples([*map(joined, batch)], _NO_FILE)]
