"""`ehtnn check`: what training would find in the data. It writes nothing, not even to the cache."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click
import numpy as np

from ehtnn.audio import Floats
from ehtnn.commands.options import json_option
from ehtnn.errors import AudioError
from ehtnn.files import read_audio
from ehtnn.terminal import printable, table
from ehtnn_exporter.progress import progress
from ehtnn_trainer import options
from ehtnn_trainer.corpora import Clip, Data, read_corpus
from ehtnn_trainer.decoding import SAMPLE_RATE, why_unusable
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.selection import select

_CLIPPED, _CLIPPED_SHARE = 0.985, 0.001
_MOST_SHOWN = 10


@dataclass(frozen=True)
class LabelFacts:
    clips: int
    speakers: int
    seconds: float
    shortest: float
    median: float
    longest: float


@dataclass(frozen=True)
class Findings:
    labels: dict[str, LabelFacts]
    """Of the clips that can be used."""
    speakers: int
    splits: dict[str, int]
    problems: dict[str, list[str]]
    notes: list[str]

    def __str__(self) -> str:
        head = ["label", "clips", "speakers", "minutes", "shortest s", "median s", "longest s"]
        rows = [
            [
                label,
                x.clips,
                x.speakers or "",
                f"{x.seconds / 60:.1f}",
                *(f"{s:.2f}" for s in (x.shortest, x.median, x.longest)),
            ]
            for label, x in self.labels.items()
        ]
        clips = sum(item.clips for item in self.labels.values())
        lines = [table([head, *rows]), "", f"Usable clips: {clips}. Named speakers: {self.speakers}."]
        if self.splits:
            lines.append(f"Its own splits: {', '.join(f'{name} {n}' for name, n in self.splits.items())}.")
        for kind, found in self.problems.items():
            lines.append(f"{kind.replace('_', ' ').capitalize()}: {len(found) or 'none'}")
            lines += [f"  {printable(line)}" for line in found[:_MOST_SHOWN]]
            lines += [f"  and {len(found) - _MOST_SHOWN} more; --json lists them all"] * (
                len(found) > _MOST_SHOWN
            )
        return "\n".join(lines)


class _Heard(NamedTuple):
    clip: Clip
    problem: tuple[str, str] | None
    seconds: float = 0.0
    digest: bytes = b""
    """Empty if training would skip the clip."""


def check_data(data: Data, recipe: Recipe | None = None) -> Findings:
    recipe = recipe or Recipe()
    corpus = select(read_corpus(data, recipe.columns, recipe.renamed_columns), recipe)
    threads, by_file = ThreadPoolExecutor(), _grouped(corpus.clips, lambda clip: clip.file)
    try:
        results = progress(threads.map(_hear_file, by_file), "Checking", total=len(by_file), unit="file")
        heard = [item for each in results for item in each]
    finally:
        threads.shutdown(cancel_futures=True)
    usable = [item for item in heard if item.digest]
    problems: dict[str, list[str]] = {"unreadable": [], "silent": [], "clipped": []}
    for kind, line in filter(None, (item.problem for item in heard)):
        problems[kind].append(line)
    copies = [[x.clip for x in same] for same in _grouped(usable, lambda item: item.digest) if len(same) > 1]
    voices = _grouped((item.clip for item in usable if item.clip.group), lambda clip: clip.group)
    problems["duplicated"] = [" = ".join(f"{clip.file} ({clip.label})" for clip in same) for same in copies]
    problems["on_both_sides_of_a_split"] = [
        f"{name}: {' and '.join(sides)}"
        for name, clips in [
            *((f"speaker {x[0].group}", x) for x in voices),
            *((str(x[0].file), x) for x in copies),
        ]
        if len(sides := sorted({clip.split for clip in clips if clip.split})) > 1
    ]
    labels = {same[0].clip.label: _facts(same) for same in _grouped(usable, lambda item: item.clip.label)}
    emptied = sorted({clip.label for clip in corpus.clips} - labels.keys())
    notes = [*corpus.notes, *(f"The folder {folder} holds no audio." for folder in corpus.empty_folders)]
    notes += [f"No usable clip is left for: {', '.join(emptied)}."] * bool(emptied)
    splits = Counter(str(item.clip.split) for item in usable if item.clip.split)
    return Findings(dict(sorted(labels.items())), len(voices), dict(splits), problems, notes)


def _grouped(items: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _hear_file(clips: Sequence[Clip]) -> list[_Heard]:
    try:
        whole = read_audio(clips[0].file, SAMPLE_RATE)
    except AudioError as error:
        return [_Heard(clip, ("unreadable", str(error))) for clip in clips]
    return [_hear(clip, whole) for clip in clips]


def _hear(clip: Clip, whole: Floats) -> _Heard:
    try:
        samples = clip.cut(whole, SAMPLE_RATE)
    except AudioError as error:
        return _Heard(clip, ("unreadable", str(error)))
    if reason := why_unusable(clip, samples, SAMPLE_RATE):
        return _Heard(clip, ("silent", reason))
    share = np.mean(np.abs(samples) >= _CLIPPED)
    problem = ("clipped", f"{clip.file}: {share:.1%} of its samples") if share > _CLIPPED_SHARE else None
    return _Heard(clip, problem, len(samples) / SAMPLE_RATE, hashlib.sha256(samples.tobytes()).digest()[:16])


def _facts(heard: Sequence[_Heard]) -> LabelFacts:
    lengths, speakers = [item.seconds for item in heard], {item.clip.group for item in heard} - {None}
    seconds = (round(x, 3) for x in (sum(lengths), min(lengths), median(lengths), max(lengths)))
    return LabelFacts(len(heard), len(speakers), *seconds)


@click.command()
@options.data_argument
@options.recipe_options
@json_option
def check(data: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Count the clips, speakers and minutes in DATA, and list what is wrong with them. It changes nothing."""
    findings = check_data(data, options.given_recipe(**settings))
    click.echo(json.dumps(asdict(findings)) if as_json else findings)
    if not as_json:
        options.print_notes(findings.notes)
