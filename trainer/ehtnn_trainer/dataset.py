"""From a user's data to recordings that are ready to train on, with a window that fits them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ehtnn.files import FilePath, is_hidden
from ehtnn.manifest import Mode
from ehtnn.terminal import printable
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN
from ehtnn_trainer.corpora import Clip, label_key, read_corpus
from ehtnn_trainer.decoding import Recording, decode
from ehtnn_trainer.errors import DataError, RecipeError
from ehtnn_trainer.recipe import Recipe, nearest
from ehtnn_trainer.splits import Split, split_recordings

MAX_LABELS = 1_000
_LONGEST_EVENT_SECONDS = 2.5
_UTTERANCE_WINDOW_SECONDS = 3.0
_EVENT_CONFIDENCE = 0.7

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Dataset:
    split: Split
    mode: Mode
    notes: list[str]
    skipped: list[str]
    """A line for each unusable clip, with its path."""

    @property
    def counts(self) -> dict[str, int]:
        """Training clips by label."""
        return dict(sorted(Counter(item.label for item in self.split.training).items()))


def prepare_dataset(data: FilePath | Sequence[FilePath], recipe: Recipe, sample_rate: int) -> Dataset:
    corpus = read_corpus(data)
    for folder in corpus.empty_folders:
        if all(is_hidden(entry.name) for entry in folder.iterdir()):
            raise DataError(f"{folder} is empty. Put that label's clips in it, or remove it.")
        log.warning("%s holds no audio, so it is no label.", printable(str(folder)))
    notes = list(corpus.notes)
    clips = _with_chosen_labels(corpus.trainable_clips(), recipe)
    if len(clips) < len(corpus.clips):
        notes.append(f"The {len(corpus.clips) - len(clips)} clips on the corpus's test list were not used.")
    labels = {clip.label for clip in clips}
    check_labels(labels, recipe)
    recordings, skipped = decode(clips, sample_rate)
    report_skipped(skipped)
    if skipped:
        notes.append(f"Unusable clips were skipped: {len(skipped)}.")
    if emptied := sorted(labels - {item.label for item in recordings}):
        raise DataError(
            f"No usable clip is left for: {', '.join(emptied)}. Mend the files, or drop the label."
        )
    mode = choose_mode(recordings, recipe)
    split = split_recordings(_with_background_in_pieces(recordings, mode), recipe.held_out, recipe.seed)
    if untrained := sorted(labels - {item.label for item in split.training}):
        raise DataError(
            f"Every clip of {', '.join(untrained)} is on the validation list. Add training clips."
        )
    if mode.kind == "events" and UNKNOWN not in labels:
        notes.append(
            f"There are no examples of anything else, so this model gives one of its labels for any word or "
            f"noise. To cure that, add clips labelled {UNKNOWN} (other words) and {SILENCE} (noise)."
        )
    for label in sorted(labels):
        if (reserved := f"_{label_key(label)}_") in RESERVED_LABELS:
            notes.append(f"{label!r} is an ordinary label, which `listen` reports. Did you mean {reserved}?")
    return Dataset(split, mode, notes + split.notes, skipped)


def report_skipped(skipped: Sequence[str], most: int = 10) -> None:
    for line in skipped[:most]:
        log.warning("Skipped %s", printable(line))
    if len(skipped) > most:
        log.warning("Skipped %d more.", len(skipped) - most)


def choose_mode(recordings: Sequence[Recording], recipe: Recipe) -> Mode:
    """Speech that nearly always fits in 2.5 seconds is an event, and gets the window that just holds it."""
    lengths = [item.speech_seconds for item in recordings if item.label not in RESERVED_LABELS]
    # A stray noise stretches a clip's span, so the long end of the lengths is not trusted.
    needed = float(min(np.percentile(lengths, 90), 1.5 * np.median(lengths)))
    if (recipe.mode or ("events" if needed <= _LONGEST_EVENT_SECONDS else "utterances")) == "utterances":
        window = recipe.window_seconds or _UTTERANCE_WINDOW_SECONDS
        return Mode("utterances", window, recipe.min_confidence or 0.0, "mean")
    window = recipe.window_seconds or min(max(1.0, ceil(2 * needed) / 2), 10.0)
    return Mode(
        "events", window, _EVENT_CONFIDENCE if recipe.min_confidence is None else recipe.min_confidence
    )


def _with_chosen_labels(clips: list[Clip], recipe: Recipe) -> list[Clip]:
    """If the recipe names the labels to keep, the others become examples of anything else."""
    if recipe.labels is None:
        return clips
    found = sorted({clip.label for clip in clips})
    for label in recipe.labels:
        if label_key(label) not in map(label_key, found):
            raise RecipeError(f"labels names {label!r}, which the data lacks. {nearest(label, found)}")
    kept = {*map(label_key, recipe.labels), *RESERVED_LABELS}
    return [clip if label_key(clip.label) in kept else replace(clip, label=UNKNOWN) for clip in clips]


def check_labels(labels: set[str], recipe: Recipe) -> None:
    if len(labels) < 2 or labels <= set(RESERVED_LABELS):
        raise DataError(
            f"A model needs two or more labels, one of them your own, and the data has: "
            f"{', '.join(sorted(labels)) or 'none'}. "
            f"To spot a single word, add other sounds labelled {UNKNOWN}."
        )
    if len(labels) > MAX_LABELS:
        raise DataError(
            f"The data has {len(labels)} labels, over the limit of {MAX_LABELS}. Check the label column."
        )
    for label in recipe.label_mix:
        if label not in labels:
            raise RecipeError(
                f"label_mix names {label!r}, which is no label. {nearest(label, sorted(labels))}"
            )


def _with_background_in_pieces(recordings: Sequence[Recording], mode: Mode) -> list[Recording]:
    """A long recording of noise or talk is many examples, and each can go to either side of the split."""
    result = []
    for item in recordings:
        pieces = int(item.seconds // mode.window_seconds)
        is_talk = item.label == UNKNOWN and item.speech_seconds >= 3 * mode.window_seconds
        if pieces < 2 or not (item.label == SILENCE or is_talk):
            result.append(item)
            continue
        origin = item.clip.span[0] if item.clip.span else 0.0
        for index in range(pieces):
            start = origin + index * mode.window_seconds
            clip = replace(item.clip, span=(start, start + mode.window_seconds))
            result.append(
                replace(item, clip=clip, seconds=mode.window_seconds, digest=b"%s%d" % (item.digest, index))
            )
    return result
