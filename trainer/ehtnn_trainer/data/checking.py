"""What training would find in the data. It writes nothing, not even to the cache."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

from ehtnn.audio.samples import Floats, clipped_count, is_inaudible
from ehtnn.corpora import Clip, Data, read_corpus
from ehtnn.corpora.clip_audio import by_file, checked_place, file_chunks, part_of
from ehtnn.corpora.copies import conflict_notes
from ehtnn.errors import AudioError
from ehtnn.text import printable, table
from ehtnn.tree import SILENCE
from ehtnn_exporter.progress import progress
from ehtnn_trainer.cores import in_threads
from ehtnn_trainer.data.decoding import SAMPLE_RATE
from ehtnn_trainer.data.selection import select
from ehtnn_trainer.recipe import Recipe

_CLIPPED_SHARE = 0.001
_MOST_SHOWN = 10


@dataclass(frozen=True)
class LabelFacts:
    """Of one label's usable clips. Lengths are in seconds."""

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
    """The number of usable clips in each of the corpus's own splits."""
    problems: dict[str, list[str]]
    """For each kind of problem, a line for each file or speaker that has it."""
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


class _Checked(NamedTuple):
    clip: Clip
    problem: tuple[str, str] | None
    seconds: float = 0.0
    digest: bytes = b""
    """Empty if training would skip the clip."""


def check_data(data: Data, recipe: Recipe | None = None) -> Findings:
    """Decode every clip that `recipe` selects from one or more folders or tables, and describe them.

    A bad clip is a finding. Raises `DataError` only if the data's layout cannot be read.
    """
    recipe = recipe or Recipe()
    corpus = select(read_corpus(data, recipe.columns, recipe.renamed_columns), recipe)
    files = by_file(corpus.clips)
    results = progress(in_threads(_check_file, files), "Checking", total=len(files), unit="file")
    checked = [item for each in results for item in each]
    usable = [item for item in checked if item.digest]
    problems: dict[str, list[str]] = {"unreadable": [], "silent": [], "clipped": []}
    for kind, line in filter(None, (item.problem for item in checked)):
        problems[kind].append(line)
    copies = [[x.clip for x in same] for same in _grouped(usable, lambda item: item.digest) if len(same) > 1]
    speakers = _grouped((item.clip for item in usable if item.clip.group), lambda clip: clip.group)
    problems["duplicated"] = [" = ".join(f"{clip.file} ({clip.label})" for clip in same) for same in copies]
    problems["on_both_sides_of_a_split"] = [
        f"{name}: {' and '.join(sides)}"
        for name, clips in [
            *((f"speaker {x[0].group}", x) for x in speakers),
            *((str(x[0].file), x) for x in copies),
        ]
        if len(sides := sorted({clip.split for clip in clips if clip.split})) > 1
    ]
    problems["left_out"] = [f"{path}: {reason}" for path, reason in corpus.left_out.items()]
    labels = {same[0].clip.label: _facts(same) for same in _grouped(usable, lambda item: item.clip.label)}
    emptied = sorted({clip.label for clip in corpus.clips} - labels.keys())
    notes = [*corpus.notes, *corpus.unfilled_labels()]
    notes += conflict_notes((item.digest, item.clip.label) for item in usable)
    notes += [f"No usable clip is left for: {', '.join(emptied)}, which stops training."] * bool(emptied)
    splits = Counter(str(item.clip.split) for item in usable if item.clip.split)
    return Findings(dict(sorted(labels.items())), len(speakers), dict(splits), problems, notes)


def _grouped(items: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _check_file(clips: Sequence[Clip]) -> list[_Checked]:
    """In chunks, so that a file of any length fits in memory."""
    tallies, length = [_Tally(clip) for clip in clips], 0
    try:
        for chunk in file_chunks(clips, SAMPLE_RATE):
            for tally in tallies:
                tally.add(chunk, length)
            length += len(chunk)
    except AudioError as error:
        return [_Checked(clip, ("unreadable", str(error))) for clip in clips]
    return [tally.result(length) for tally in tallies]


class _Tally:
    def __init__(self, clip: Clip) -> None:
        self._clip, self._digest = clip, hashlib.sha256()
        self._clipped, self._is_audible = 0, clip.label == SILENCE

    def add(self, chunk: Floats, origin: int) -> None:
        if len(samples := part_of(self._clip, chunk, origin, SAMPLE_RATE)):
            self._digest.update(samples.tobytes())
            self._clipped += clipped_count(samples)
            self._is_audible = self._is_audible or not is_inaudible(samples)

    def result(self, file_samples: int) -> _Checked:
        clip = self._clip
        try:
            place = checked_place(clip, file_samples, SAMPLE_RATE)
        except AudioError as error:
            return _Checked(clip, ("unreadable", str(error)))
        if not self._is_audible:
            return _Checked(clip, ("silent", f"{clip.file}: it is inaudible."))
        share = self._clipped / (place.stop - place.start)
        problem = ("clipped", f"{clip.file}: {share:.1%} of its samples") if share > _CLIPPED_SHARE else None
        return _Checked(clip, problem, (place.stop - place.start) / SAMPLE_RATE, self._digest.digest()[:16])


def _facts(checked: Sequence[_Checked]) -> LabelFacts:
    lengths, speakers = [item.seconds for item in checked], {item.clip.group for item in checked} - {None}
    seconds = (round(x, 3) for x in (sum(lengths), min(lengths), median(lengths), max(lengths)))
    return LabelFacts(len(checked), len(speakers), *seconds)
