"""The benchmarks of spoken phrases. docs/benchmarks.md gives their methods, and the layout of DATA."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, zip_longest
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np

import ehtnn
from benchmarks.common.audio import RATE, as_pcm
from benchmarks.common.peers import WAKE_WORD, WAKE_WORD_ENGINES
from benchmarks.common.processes import EHTNN, cost
from benchmarks.listening.audio import (
    DISTORTIONS,
    FIRST_PART,
    MOST_ENROLLED,
    SIX_SCENES,
    Audio,
    Background,
    Condition,
    Mixed,
    by_label,
    split,
)
from benchmarks.listening.costs import cpu_table, memory_over
from benchmarks.listening.wake_word import comparison, our_curve, peer_curve
from ehtnn.audio.samples import as_float
from ehtnn.bench.streams import quiet_room
from ehtnn.streaming.detector import DEFAULT_SENSITIVITY, Detector
from ehtnn.text import table
from ehtnn.tree import UNKNOWN
from ehtnn_trainer.evaluation.streams import SENSITIVITIES, StreamEvaluation, score_rows
from ehtnn_trainer.evaluation.trials import Negatives, Trial, run_negatives, run_trial, score_point

WAYS = {"trained": MOST_ENROLLED, "enrolled": 5, "typed": 0}
"""Of making a model, with the recordings of a phrase that each gets."""
ROWS = (*WAYS, "alexa", "distortions", "near-misses", "commands", "wake-command", "words", "cpu", "memory")
MODELS = (*WAYS, "single", "commands", "wake-command", "words", "ten")
_MORE_PHRASES = (
    "hey kitchen", "lights on", "lights off", "open the blinds", "close the blinds", "play some music",
    "volume up", "volume down", "good morning", "what time is it",
)  # fmt: skip
_WORD_RECORDINGS = 5
_BLOCK = 30 * RATE

Clips = Mapping[str, Sequence[Path]]


@dataclass
class Benchmarks:
    """A method for each of `ROWS`. Rows that need the same model on the same audio share one pass."""

    data: Path
    cache: Path
    output: Path
    given: Mapping[str, str]
    validation: bool
    phrases: Path | None
    commands: Path | None
    words: Path | None
    clips: int
    hours: float | None
    every_scene: bool
    using: str
    peers: Sequence[str]
    speakers: int
    cpu_seconds: int
    memory_hours: float
    _trials: dict[tuple[str, str], list[Trial]] = field(default_factory=dict)
    _negatives: dict[str, list[Negatives]] = field(default_factory=dict)

    def run(self, row: str) -> str:
        return self.scenes(row) if row in WAYS else getattr(self, f"row_{row.replace('-', '_')}")()

    def scenes(self, way: str) -> str:
        bundle = self._phrase_model(way)
        return _summary(bundle, self._phrase_trials(bundle, SIX_SCENES), self._run_negatives(bundle))

    def row_alexa(self) -> str:
        if WAKE_WORD not in self._scored or not self.peers:
            raise click.ClickException(f'This needs a peer, and recordings of "{WAKE_WORD}".')
        bundle = self._phrase_model(self.using)
        ours = self._run_negatives(bundle)
        curves = {
            "ehtnn": our_curve(ehtnn.load(bundle).manifest, self._phrase_trials(bundle, SIX_SCENES), ours)
        }
        for name in self.peers:
            phrases = self._audio.phrases({WAKE_WORD: self._scored[WAKE_WORD]}, SIX_SCENES)
            negatives = (pcm for _, pcm in self._audio.negatives(self.hours, self.every_scene))
            curves[name] = peer_curve(name, phrases, negatives, self.cache)
        return comparison(curves, sum(stream.seconds for stream in ours) / 3_600)

    def row_distortions(self) -> str:
        bundle = self._phrase_model(self.using)
        return _by_condition(bundle, self._phrase_trials(bundle, [SIX_SCENES[0], *DISTORTIONS]))

    def row_near_misses(self) -> str:
        bundle, (first, *others) = self._phrase_model(self.using), self._scored
        parts = [replace(trial, label=UNKNOWN) for trial in self._phrase_trials(bundle, [FIRST_PART])]
        lines = [f"The first 60% of a phrase: {_fired(bundle, parts)}"]
        if others:
            single = self._model("single", self.using, {first: self._enrolled[first]})
            audio = self._audio.phrases({label: self._scored[label] for label in others}, SIX_SCENES[:1])
            lines.append(f'The other phrases, on a model of "{first}": {_fired(single, _run(single, audio))}')
        return "\n".join(lines)

    def row_commands(self) -> str:
        bundle, clips = self.given.get("commands", "commands"), self._command_clips
        return _summary(
            bundle, _run(bundle, self._audio.phrases(clips, SIX_SCENES[:4])), self._run_negatives(bundle)
        )

    def row_wake_command(self) -> str:
        base, wake = self.given.get("commands", "commands"), next(iter(self._scored))
        bundle = self._model("wake-command", "enrolled", {wake: self._enrolled[wake]}, base)
        model, commands = ehtnn.load(bundle), ehtnn.load(base).manifest.event_labels
        pairs: dict[str, list[list[Path]]] = defaultdict(list)
        for file, label in zip(self._scored[wake], cycle(x for x in commands if x in self._command_clips)):
            clips = self._command_clips[label]
            pairs[label].append([file, clips[len(pairs[label]) % len(clips)]])
        detector, right = Detector(model.manifest, wake=wake), []
        for item in (item for label, files in pairs.items() for item in self._audio.joined(label, files)):
            offers = run_trial(model, item.condition, item.label, item.placed, wake=wake).reported(detector)
            right.append([offer.event.label for offer in offers] == [wake, item.label])
        return f'"{wake}" and a command, with no gap: {fmean(right):.1%} of {len(right)} give both.'

    def row_words(self) -> str:
        clips = by_label(self._folder("words", "test/arabic-commands"))
        enrolled = {label: _from_speakers(files, self.speakers) for label, files in clips.items()}
        known = {_speaker(file) for files in enrolled.values() for file in files}
        model = ehtnn.load(self._model("words", self.using.replace("typed", "enrolled"), enrolled))
        right = [
            model.classify(file).label == label
            for label, files in clips.items()
            for file in [file for file in files if _speaker(file) not in known][: self.clips]
        ]
        return (
            f"{len(clips)} words, from {_WORD_RECORDINGS} recordings each by {self.speakers} speaker(s): "
            f"{fmean(right):.1%} of {len(right)} clips by the others."
        )

    def row_cpu(self) -> str:
        rooms = {
            "running speech": self._audio.running_speech(self.cpu_seconds),
            "quiet room": as_pcm(quiet_room(self.cpu_seconds * RATE)),
        }
        return cpu_table(ehtnn.load(self._ten_phrases()), self.peers, rooms)

    def row_memory(self) -> str:
        phrases = [item.pcm for item in self._audio.phrases(self._scored, SIX_SCENES[:1])]
        loop = [
            self._audio.running_speech(120),
            *phrases[:: ceil(len(phrases) / 20)],
            as_pcm(quiet_room(360 * RATE)),
        ]
        return memory_over(self._ten_phrases(), np.concatenate(loop), self.memory_hours)

    def _ten_phrases(self) -> str:
        return self._model(
            "ten", "typed", dict.fromkeys([*dict.fromkeys([*self._scored, *_MORE_PHRASES])][:10], ())
        )

    def _phrase_model(self, way: str) -> str:
        return self._model(way, way, self._enrolled)

    def _model(self, name: str, way: str, clips: Clips, base: str | None = None) -> str:
        """The bundle given under this name, or else the one in the output folder, made if need be."""
        if name in self.given:
            return self.given[name]
        folder = self.output / "-".join(dict.fromkeys([name, way, *[str(self.speakers)] * (name == "words")]))
        bundle = folder / ("run/model" if way == "trained" else "model")
        if not bundle.exists():
            for label, files in clips.items():
                (folder / "clips" / label).mkdir(parents=True, exist_ok=True)
                for file in files[: WAYS[way]]:
                    shutil.copyfile(file, folder / "clips" / label / file.name)
            commands: dict[str, list[object]] = {
                "trained": ["train", folder / "clips", "-o", folder / "run"],
                "enrolled": [
                    "create",
                    "--clips",
                    folder / "clips",
                    *["--model", base] * bool(base),
                    "-o",
                    bundle,
                ],
                "typed": ["create", *clips, "-o", bundle],
            }
            made = cost([*EHTNN, *commands[way]])
            click.echo(f"Made {bundle} in {made.seconds:.1f} s, with {made.cpu_seconds:.1f} s of CPU.")
        return str(bundle)

    def _phrase_trials(self, bundle: str, conditions: Sequence[Condition]) -> list[Trial]:
        for condition in conditions:
            if (bundle, condition.name) not in self._trials:
                self._trials[bundle, condition.name] = _run(
                    bundle, self._audio.phrases(self._scored, [condition])
                )
        return [trial for condition in conditions for trial in self._trials[bundle, condition.name]]

    def _run_negatives(self, bundle: str) -> list[Negatives]:
        if bundle not in self._negatives:
            model = ehtnn.load(bundle)
            self._negatives[bundle] = [
                run_negatives(
                    model, scene, (as_float(pcm[at : at + _BLOCK]) for at in range(0, len(pcm), _BLOCK))
                )
                for scene, pcm in self._audio.negatives(self.hours, self.every_scene)
            ]
        return self._negatives[bundle]

    def _folder(self, option: str, test_folder: str) -> Path:
        if self.validation and not getattr(self, option):
            raise click.ClickException(f"Validation uses no test data, so this needs --{option} FOLDER.")
        return getattr(self, option) or self.data / test_folder

    @cached_property
    def _enrolled(self) -> Clips:
        return split(self._folder("phrases", "phrases"), self.clips)[0]

    @cached_property
    def _scored(self) -> Clips:
        return split(self._folder("phrases", "phrases"), self.clips)[1]

    @cached_property
    def _command_clips(self) -> Clips:
        """Other words are pooled into one label, so all of them are kept."""
        clips = by_label(self._folder("commands", "commands/test"))
        return {label: files if label == UNKNOWN else files[: self.clips] for label, files in clips.items()}

    @cached_property
    def _audio(self) -> Audio:
        if self.validation:
            return Audio(
                Background.for_validation(self.data, self._scored if self.phrases else ()), self.cache
            )
        return Audio(Background.for_test(self.data), self.cache)


def _run(bundle: str, audio: Iterable[Mixed]) -> list[Trial]:
    """A phrase that the model has no label for should bring no event."""
    model = ehtnn.load(bundle)
    known = set(model.manifest.event_labels)
    return [run_trial(model, x.condition, x.label if x.label in known else UNKNOWN, x.placed) for x in audio]


def _summary(bundle: str, trials: Sequence[Trial], negatives: Sequence[Negatives]) -> str:
    manifest, alone = ehtnn.load(bundle).manifest, [x.label for x in trials if x.scene == trials[0].scene]
    curve = [score_point(manifest, trials, negatives, sensitivity) for sensitivity in SENSITIVITIES]
    hours, others = sum(stream.seconds for stream in negatives) / 3_600, alone.count(UNKNOWN)
    result = StreamEvaluation(len(alone) - others, others, hours, curve, [])
    return f"{table(result.label_rows())}\n\n{result}" if result.default.labels else str(result)


def _by_condition(bundle: str, trials: Sequence[Trial]) -> str:
    return table(
        score_rows("", score_point(ehtnn.load(bundle).manifest, trials, [], DEFAULT_SENSITIVITY).scenes)
    )


def _fired(bundle: str, trials: Sequence[Trial]) -> str:
    detector = Detector(ehtnn.load(bundle).manifest)
    return f"{fmean(bool(trial.reported(detector)) for trial in trials):.1%} of {len(trials)} bring an event."


def _speaker(file: Path) -> str:
    return file.name.split("_")[0]


def _from_speakers(files: Sequence[Path], count: int) -> list[Path]:
    """A word's few recordings, shared among the first speakers who have enough."""
    recordings = defaultdict(list)
    for file in sorted(files):
        recordings[_speaker(file)].append(file)
    chosen = [own for own in recordings.values() if len(own) * count >= _WORD_RECORDINGS][:count]
    return [file for turn in zip_longest(*chosen) for file in turn if file][:_WORD_RECORDINGS]


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


@click.command()
@click.argument("data", type=Path)
@click.argument("rows", nargs=-1, type=click.Choice(ROWS))
@click.option("--cache", type=Path, required=True, help="For mixed audio and the peers' scores: about 4 GB.")
@click.option("-o", "--output", type=Path, required=True, help="For the models. One that is there is reused.")
@click.option(
    "--model", "given", type=(click.Choice(MODELS), str), multiple=True, metavar="NAME BUNDLE",
    help=f"Use a bundle in place of one of: {', '.join(MODELS)}.",
)  # fmt: skip
@click.option(
    "--validation", is_flag=True, help="Use no test data: held-out speakers, and the folders given."
)
@click.option("--phrases", type=Path, help="A folder for each phrase, named by its text.")
@click.option("--commands", type=Path, help="Labelled clips of the commands, and of other words.")
@click.option("--words", type=Path, help="A folder for each word, with files named SPEAKER_*.")
@click.option(
    "--clips", type=click.IntRange(1), default=100, show_default=True, help="To score, of each label."
)
@click.option("--hours", type=click.FloatRange(0), help="Of negatives. The default is all of them.")
@click.option("--every-scene", is_flag=True, help="Put each negative through all four scenes, and not one.")
@click.option(
    "--using",
    type=click.Choice(list(WAYS)),
    default="trained",
    show_default=True,
    help="The model of the later rows.",
)
@click.option(
    "--peer",
    "peers",
    type=click.Choice(list(WAKE_WORD_ENGINES)),
    multiple=True,
    default=list(WAKE_WORD_ENGINES),
)
@click.option(
    "--speakers",
    type=click.IntRange(1, _WORD_RECORDINGS),
    default=1,
    show_default=True,
    help="Who enrol the words.",
)
@click.option("--cpu-seconds", default=120, show_default=True, help="Of each room.")
@click.option("--memory-hours", default=24.0, show_default=True)
def main(data: Path, rows: Sequence[str], given: Sequence[tuple[str, str]], **options: Any) -> None:
    """Run the named benchmarks, or all of them, on the corpora in DATA."""
    benchmarks, failed = Benchmarks(data.absolute(), given=dict(given), **options), []
    for row in rows or ROWS:
        began = _cpu_seconds()
        click.echo(f"## {row}")
        try:
            click.echo(f"{benchmarks.run(row)}\n[{_cpu_seconds() - began:.0f} s of CPU]\n")
        except (click.ClickException, ehtnn.EhtnnError) as error:
            click.echo(f"It failed: {error}\n")
            failed.append(row)
    if failed:
        raise click.ClickException(f"These failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
