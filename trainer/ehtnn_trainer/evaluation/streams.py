"""Scoring a model as a stream, in simulated scenes: recall, false accepts an hour, and delay."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ehtnn import AudioError, Model
from ehtnn.audio.files import read_chunks
from ehtnn.audio.samples import Floats
from ehtnn.corpora import Data
from ehtnn.corpora.background import background_files
from ehtnn.creating.scenes import NEGATIVE_SCENES, SCENES, SPEECH_DBFS, Mixer, Scene
from ehtnn.errors import DataError
from ehtnn.inference.vad import trim
from ehtnn.streaming.detector import DEFAULT_SENSITIVITY
from ehtnn.text import table
from ehtnn.tree import SILENCE, UNKNOWN
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import report_skipped
from ehtnn_trainer.evaluation.scored_clips import Readable
from ehtnn_trainer.evaluation.trials import (
    Point,
    StreamScores,
    in_turns,
    run_negatives,
    run_trial,
    score_point,
)

SENSITIVITIES = tuple(step / 10 for step in range(11))
SOUND_SCENES = (*NEGATIVE_SCENES, Scene("under speech", speech_snr_db=0))
"""Speech just before or after a sound does no harm, so there is speech over it instead."""
_AUDIBLE = 0.03  # Of a sound's peak.
_TURN_SECONDS = 60
_SOURCE_SECONDS = 600  # Of noise and of background speech, which are held in memory.


@dataclass(frozen=True)
class StreamEvaluation:
    commands: int
    """The number of clips of the model's labels. Each is put into every scene."""
    other_words: int
    negative_hours: float
    curve: Sequence[Point]
    notes: Sequence[str]
    of_sounds: bool = False
    """Then a delay counts from the onset, and `other_words` are the clips of both reserved labels."""

    @property
    def default(self) -> Point:
        return next(point for point in self.curve if point.sensitivity == DEFAULT_SENSITIVITY)

    def scene_rows(self) -> list[list[str]]:
        return self._rows("scene", {**self.default.scenes, "all": self.default})

    def label_rows(self) -> list[list[str]]:
        return self._rows("label", self.default.labels)

    def curve_rows(self) -> list[list[str]]:
        named = {f"{p.sensitivity:.1f}{' (default)' * (p is self.default)}": p for p in self.curve}
        return self._rows("sensitivity", named)

    def _rows(self, heading: str, scores: Mapping[str, StreamScores]) -> list[list[str]]:
        return score_rows(heading, scores, self._others)

    @property
    def _others(self) -> str:
        return "other sounds" if self.of_sounds else "other words"

    def as_json(self) -> dict[str, Any]:
        return asdict(self.default) | asdict(self)

    def __str__(self) -> str:
        others = f" and {self.other_words} of {self._others}" * bool(self.other_words)
        return (
            f"{table(self.scene_rows())}\n\n{table(self.curve_rows())}\n\n"
            f"{self.commands} clips{others}, in each scene; {self.negative_hours:.2f} hours of negatives."
        )


def score_rows(
    heading: str, scores: Mapping[str, StreamScores], others: str = "other words"
) -> list[list[str]]:
    """A table with its header, and without the columns that would be empty."""

    def percent(share: float | None) -> str:
        return "" if share is None else f"{share:.1%}"

    def cells(name: str, item: StreamScores) -> dict[str, str]:
        interval, delays = item.false_accepts_interval, (item.delay_seconds, item.delay_95_seconds)
        median, high = ("" if seconds is None else f"{1e3 * seconds:.0f} ms" for seconds in delays)
        return {
            heading: name,
            "recall": percent(item.recall),
            "wrong label": percent(item.wrong_label),
            "repeated": percent(item.repeated or None),
            "delay": median,
            "95th pct": high,
            others: percent(item.other_words_accepted),
            "false accepts": str(item.false_accepts) if interval else "",
            "an hour": f"{item.false_accepts_an_hour:.2f}" if interval else "",
            "95% interval": "{:.2f} to {:.2f}".format(*interval) if interval else "",
        }

    rows = [cells(*pair) for pair in scores.items()]
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    return [columns, *([row[name] for name in columns] for row in rows)]


def evaluate_stream(
    model: Model,
    data: Data,
    *,
    negatives: Data = (),
    noise: Data = (),
    speech: Data = (),
    snr_db: tuple[float, float] | None = None,
    gain_db: float = 0,
    columns: Sequence[str] | None = None,
    **names: str | None,
) -> StreamEvaluation:
    """Put each labelled clip of `data` into the scenes, and count false accepts on `negatives`.

    `noise` is the scenes' noise, and synthetic pink noise by default. `speech` is their other talkers, and
    `negatives` by default; with neither, the scenes that need speech are left out. `snr_db` is a range
    from which the noise scene draws its ratio, in place of 10 dB. `gain_db` scales all the audio.
    `names` can be a table's `path_column` and `speaker_column`.

    Raises `DataError` if there is no clip of the model's labels, or an argument holds no readable audio.
    """
    clips, rate = Readable(model, data, columns, **names), model.sample_rate
    if all(clip.label in (UNKNOWN, SILENCE) for clip in clips.clips):
        raise DataError("The data has no clip of the model's own labels, so there is no recall to measure.")
    reader, negative_files = _Reader(rate), background_files(negatives)
    noises, talkers = background_files(noise), background_files(speech) or negative_files
    mixer = Mixer(reader.sample(noises), reader.sample(talkers), sample_rate=rate)
    random, gain = np.random.default_rng(0), np.float32(10 ** (gain_db / 20))

    def varied(scene: Scene) -> Scene:
        if snr_db is None or scene.name != "noise":
            return scene
        return replace(scene, noise_snr_db=random.uniform(min(snr_db), max(snr_db)))

    of_sounds = model.manifest.mode.has_duration
    wanted = SOUND_SCENES if of_sounds else SCENES
    scenes, trials = list(filter(mixer.can_make, wanted)), []
    for clip, samples in clips:
        if clip.label != SILENCE or of_sounds:
            label = UNKNOWN if clip.label == SILENCE else clip.label
            part, own_gain = _prepared(samples, rate, is_sound=of_sounds)
            for scene in scenes:
                placed = mixer.place(part, varied(scene))
                placed = placed._replace(samples=gain * own_gain * placed.samples)
                trials.append(run_trial(model, scene.name, label, placed))
    blocks = reader.blocks(progress(negative_files, "Negatives", unit="file") if negative_files else ())
    streams = [
        run_negatives(model, scene.name, (gain * block for block in mixer.play(turn, varied(scene))))
        for scene, turn in in_turns(blocks, [x for x in NEGATIVE_SCENES if x in scenes], _TURN_SECONDS * rate)
    ]
    report_skipped(list(reader.skipped.values()))
    notes = clips.notes
    if reader.skipped:
        notes.append(f"Unreadable negatives, noise and speech are left out: {len(reader.skipped)}.")
    if not streams:
        notes.append("To count false accepts, give speech that holds none of the labels with --negatives.")
    if missing := [scene.name for scene in wanted if scene not in scenes]:
        notes.append(
            f"The hardest scenes ({', '.join(missing)}) were left out. They need --negatives or --speech."
        )
    if not noises:
        notes.append("The noise is synthetic. To use recordings of the room, give --noise.")
    others = sum(trial.label == UNKNOWN for trial in trials) // len(scenes)
    return StreamEvaluation(
        len(trials) // len(scenes) - others,
        others,
        sum(stream.seconds for stream in streams) / 3_600,
        [score_point(model.manifest, trials, streams, sensitivity) for sensitivity in SENSITIVITIES],
        notes,
        of_sounds,
    )


def _prepared(samples: Floats, sample_rate: int, *, is_sound: bool) -> tuple[Floats, float]:
    """The part of a clip to put in the scenes, and the gain for each whole scene.

    A steady sound has no background to trim it by. And a model of sounds uses loudness, so the gain gives
    the sound its own level back.
    """
    if not is_sound:
        return trim(samples, sample_rate), 1.0
    sizes = np.abs(samples - samples.mean())
    first, last = np.flatnonzero(sizes >= _AUDIBLE * sizes.max())[[0, -1]]
    sound = samples[first : last + 1]
    return sound, float(sound.std()) / 10 ** (SPEECH_DBFS / 20) or 1.0


class _Reader:
    """Unlabelled recordings in blocks. It keeps the reason why each unreadable file was skipped."""

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self.skipped: dict[Path, str] = {}

    def blocks(self, files: Iterable[Path]) -> Iterator[Floats]:
        for file in files:
            try:
                yield from read_chunks(file, self._rate)
            except AudioError as error:
                self.skipped[file] = str(error)

    def sample(self, files: Sequence[Path]) -> list[Floats]:
        """Some minutes, from files taken in a fixed random order."""
        blocks: list[Floats] = []
        size = 0
        for block in self.blocks(files[i] for i in np.random.default_rng(0).permutation(len(files)).tolist()):
            blocks.append(block)
            if (size := size + len(block)) >= _SOURCE_SECONDS * self._rate:
                break
        if files and not blocks:
            raise DataError(f"No recording could be read. {self.skipped[files[0]]}")
        return blocks
