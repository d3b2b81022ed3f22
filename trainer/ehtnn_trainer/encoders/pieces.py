"""Audio for a teacher to label: pieces of running speech, and made-up words from the labelled takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ehtnn.audio.samples import Floats, faded
from ehtnn.bundle.manifest import Mode
from ehtnn.corpora import Clip
from ehtnn.inference.vad import FRAMES_PER_SECOND, TRIM_MARGIN_SECONDS, levels_db, trimmed
from ehtnn_trainer.augment.negatives import other_words
from ehtnn_trainer.augment.splicing import splice
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording, from_samples
from ehtnn_trainer.data.framing import one_window

_MOST_PIECES, _FEWEST_PIECES = 50_000, 2_000
_PIECE_SHARES = (0.5, 1.3)
"""Of the length of the labelled words. Running speech is quicker, so pieces are slowed in training."""
_QUIETEST_PIECE_DB = 18
_ENOUGH_CLIPS = 300
_MADE_A_TAKE, _MOST_MADE, _MADE_AT_ONCE = 60, 8_000, 500
_NO_FILE = Clip(Path(), "")


def could_be_a_take(item: Recording, mode: Mode) -> bool:
    return item.speech_seconds < mode.window_seconds and item.seconds <= 5 * mode.window_seconds


def speech_pieces(sources: Sequence[Recording], takes: Sequence[Recording], mode: Mode) -> list[Recording]:
    """With little speech to cut up, the synthetic words that ehtnn carries are added."""
    random = np.random.default_rng(0)
    seconds = min(float(np.median([item.speech_seconds for item in takes])), mode.window_seconds)
    cuts = (_cut(sources[i], seconds, random) for i in random.permutation(len(sources)))
    pieces = list(islice(chain.from_iterable(cuts), _MOST_PIECES))
    if len(pieces) < _FEWEST_PIECES:
        cuts = (_cut(words, seconds, random) for words in other_words())
        pieces += islice(chain.from_iterable(cuts), _FEWEST_PIECES)
    return [replace(item, clip=_NO_FILE._replace(span=item.clip.span)) for item in pieces]


def _cut(item: Recording, seconds: float, random: np.random.Generator) -> Iterator[Recording]:
    """At dips in the level, which mostly lie between syllables."""
    levels, start = levels_db(item.samples(), item.sample_rate), 0
    frames = max(8.0, seconds * FRAMES_PER_SECOND)
    lengths = np.arange(round(0.4 * frames), round(1.6 * frames))
    quietest = levels.max(initial=-np.inf) - _QUIETEST_PIECE_DB
    while len(ends := (start + lengths)[start + lengths < len(levels)]):
        off_target = (ends - start) / frames - random.uniform(*_PIECE_SHARES)
        end = int(ends[np.argmin(levels[ends] + 32 * off_target**2)])
        if levels[start:end].max() > quietest:
            yield item.piece((start + 0.5) / FRAMES_PER_SECOND, (end + 1.5) / FRAMES_PER_SECOND)
        start = end


def as_if_alone(piece: Recording) -> Floats:
    """Faded in and out, between margins of faint hiss."""
    samples = piece.samples()
    alone = np.pad(faded(samples, 0.015 * SAMPLE_RATE), round(TRIM_MARGIN_SECONDS * SAMPLE_RATE))
    return alone + np.random.default_rng(0).standard_normal(len(alone), np.float32) * samples.std() / 200


def made_up_words(takes: Sequence[Recording], mode: Mode) -> list[Recording]:
    """Where a label is short of clips: halves of its takes, joined to halves in many other voices."""
    counts, random = Counter(item.label for item in takes), np.random.default_rng(0)
    if mode.kind != "events" or min(counts.values()) >= _ENOUGH_CLIPS:
        return []
    rarity = np.array([counts[item.label] ** -0.75 for item in takes])
    pairs = random.choice(
        len(takes), (min(_MADE_A_TAKE * len(takes), _MOST_MADE), 2), p=rarity / rarity.sum()
    )
    pairs[::2, 0] = random.integers(len(takes), size=len(pairs[::2]))
    whole = replace(mode, focus_seconds=None, windows="speech")

    def joined(pair: np.ndarray) -> Floats:
        head, tail = (one_window(takes[index].samples(), whole) for index in random.permutation(pair))
        sound = trimmed(splice(head, tail, random.uniform(0.05, 0.7)), SAMPLE_RATE)
        return sound / max(1, np.abs(sound).max())

    batches = np.split(pairs, range(_MADE_AT_ONCE, len(pairs), _MADE_AT_ONCE))
    return [item for batch in batches for item in from_samples([*map(joined, batch)], _NO_FILE)]
