"""What training would find in the data. It writes nothing, not even to the cache."""

import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

from ehtnn.audio.files import read_chunks
from ehtnn.audio.samples import Floats, clipped_count, is_inaudible
from ehtnn.cli.terminal import printable, table
from ehtnn.corpora import Clip, Data, read_corpus
from ehtnn.corpora.layouts.folders import folder_problem
from ehtnn.errors import AudioError
from ehtnn.tree import SILENCE
from ehtnn_exporter.progress import progress
from ehtnn_trainer.cores import in_threads
from ehtnn_trainer.data.decoding import SAMPLE_RATE, by_file, check_length
from ehtnn_trainer.data.labels import conflict_notes
from ehtnn_trainer.data.selection import select
from ehtnn_trainer.recipe import Recipe

_CLIPPED_SHARE = 0.001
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
    files = by_file(corpus.clips)
    results = progress(in_threads(_hear_file, files), "Checking", total=len(files), unit="file")
    heard = [item for each in results for item in each]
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
    notes = [*corpus.notes, *(folder_problem(folder)[1] for folder in corpus.empty_folders)]
    notes += conflict_notes((item.digest, item.clip.label) for item in usable)
    notes += [f"No usable clip is left for: {', '.join(emptied)}, which stops training."] * bool(emptied)
    splits = Counter(str(item.clip.split) for item in usable if item.clip.split)
    return Findings(dict(sorted(labels.items())), len(voices), dict(splits), problems, notes)


def _grouped(items: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _hear_file(clips: Sequence[Clip]) -> list[_Heard]:
    """In stretches, so that a file of any length fits in memory."""
    tallies, length = [_Tally(clip) for clip in clips], 0
    try:
        for stretch in read_chunks(clips[0].file, SAMPLE_RATE, only_whole=True):
            for tally in tallies:
                tally.add(stretch, length)
            length += len(stretch)
    except AudioError as error:
        return [_Heard(clip, ("unreadable", str(error))) for clip in clips]
    return [tally.result(length) for tally in tallies]


class _Tally:
    def __init__(self, clip: Clip) -> None:
        self._clip, self._digest = clip, hashlib.sha256()
        self._clipped, self._is_audible = 0, clip.label == SILENCE
        self._span = [round(min(x * SAMPLE_RATE, sys.maxsize)) for x in clip.span or (0, sys.maxsize)]

    def add(self, stretch: Floats, origin: int) -> None:
        start, end = (max(0, place - origin) for place in self._span)
        if len(samples := stretch[start:end]):
            self._digest.update(samples.tobytes())
            self._clipped += clipped_count(samples)
            self._is_audible = self._is_audible or not is_inaudible(samples)

    def result(self, file_samples: int) -> _Heard:
        clip = self._clip
        try:
            place = clip.within(file_samples, SAMPLE_RATE)
            check_length(clip, seconds := (place.stop - place.start) / SAMPLE_RATE)
        except AudioError as error:
            return _Heard(clip, ("unreadable", str(error)))
        if not self._is_audible:
            return _Heard(clip, ("silent", f"{clip.file}: it is inaudible."))
        share = self._clipped / (place.stop - place.start)
        problem = ("clipped", f"{clip.file}: {share:.1%} of its samples") if share > _CLIPPED_SHARE else None
        return _Heard(clip, problem, seconds, self._digest.digest()[:16])


def _facts(heard: Sequence[_Heard]) -> LabelFacts:
    lengths, speakers = [item.seconds for item in heard], {item.clip.group for item in heard} - {None}
    seconds = (round(x, 3) for x in (sum(lengths), min(lengths), median(lengths), max(lengths)))
    return LabelFacts(len(heard), len(speakers), *seconds)
