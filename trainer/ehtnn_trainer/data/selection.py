"""Which of a corpus's clips a recipe takes, and under which labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from ehtnn.corpora import Clip, Corpus
from ehtnn.corpora.clip import count_labels, relabelled
from ehtnn.corpora.rows import column_key
from ehtnn.errors import nearest
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS, UNKNOWN
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import DataSettings


def select(corpus: Corpus, settings: DataSettings) -> Corpus:
    """The clips that the settings choose, with a note for each step that leaves some out.

    The order is `label_map`, `first_rows`, `max_clips_a_speaker`, `min_clips` and `min_speakers`, `labels`.
    Raises `RecipeError` if a setting names a label that the data lacks.
    """
    if settings.label_map and "*" not in settings.label_map:  # With "*", a map is written for many corpora.
        _require_labels("label_map", settings.label_map, set(chain(*count_labels(corpus.clips))))
    clips = renamed(corpus.clips, settings.label_map) if settings.label_map else corpus.clips
    clips, notes = clips[: settings.first_rows], list(corpus.notes)
    if len(clips) < len(corpus.clips):
        notes.append(f"Clips that label_map or first_rows left out: {len(corpus.clips) - len(clips)}.")
    if settings.max_clips_a_speaker:
        before, clips = len(clips), _capped(clips, settings.max_clips_a_speaker)
        if len(clips) < before:
            notes.append(f"Clips over max_clips_a_speaker were left out: {before - len(clips)}.")
    if max(settings.min_clips, settings.min_speakers) > 1 and (small := _small_labels(clips, settings)):
        clips = [clip for clip in clips if clip.label not in small]
        notes.append(f"Labels with too few clips or speakers were left out: {len(small)}.")
    if settings.labels is not None:
        _require_labels("labels", settings.labels, {clip.label for clip in clips})
        clips = with_others_unknown(clips, settings.labels)
    return replace(corpus, clips=clips, notes=notes)


def _require_labels(setting: str, named: Iterable[str], found: set[str]) -> None:
    for label in named:
        if label_key(label) not in map(label_key, found):
            raise RecipeError(
                f"{setting} names {label!r}, which the data lacks. {nearest(label, sorted(found))}"
            )


def renamed(clips: list[Clip], label_map: Mapping[str, str]) -> list[Clip]:
    """A label that is mapped to nothing is left out. "*" stands for all that the map does not name."""
    others = label_map.get("*")
    mapped = {label_key(new): new for new in (*RESERVED_LABELS, *label_map.values())}
    mapped |= {label_key(old): new for old, new in label_map.items()}
    return relabelled(clips, lambda value: mapped.get(label_key(value), value if others is None else others))


def with_others_unknown(clips: Sequence[Clip], labels: Sequence[str]) -> list[Clip]:
    """The clips, with every label but these and the reserved ones changed to `_unknown_`."""
    kept = {*map(label_key, labels), *RESERVED_LABELS}
    others = {label for label in {clip.label for clip in clips} if label_key(label) not in kept}
    return [clip.relabelled([UNKNOWN]) if clip.label in others else clip for clip in clips]


def _capped(clips: Sequence[Clip], most: int) -> list[Clip]:
    taken: Counter[tuple[str | None, str]] = Counter()
    kept = []
    for clip in clips:
        taken[clip.group, clip.label] += 1
        if clip.group is None or taken[clip.group, clip.label] <= most:
            kept.append(clip)
    return kept


def _small_labels(clips: Sequence[Clip], settings: DataSettings) -> set[str]:
    speakers: dict[str, list[str | None]] = defaultdict(list)
    for clip in clips:
        if clip.label not in RESERVED_LABELS:
            speakers[clip.label].append(clip.group)
    if settings.min_speakers > 1 and not any(map(any, speakers.values())):
        raise RecipeError("min_speakers is set, but the data names no speakers. Remove the setting.")
    return {
        label
        for label, names in speakers.items()
        if len(names) < settings.min_clips or len(set(names)) < settings.min_speakers
    }


def row_filter(clips: Sequence[Clip], settings: DataSettings) -> Callable[[Clip], bool]:
    """Whether `keep` and `drop` let a clip be trained on. One that lacks a column passes its rule."""
    rules = []
    for setting, wanted, table in (("keep", True, settings.keep), ("drop", False, settings.drop)):
        for name, values in table.items():
            column = column_key(name)
            cells = sorted({clip.metadata[column] for clip in clips if column in clip.metadata})
            if not cells:
                known = sorted({column for clip in clips for column in clip.metadata})
                cure = nearest(column, known) if known else "Give a table that has it."
                raise RecipeError(f"{setting} names the column {name!r}, which the data lacks. {cure}")
            for value in values:
                if label_key(value) not in map(label_key, cells):
                    raise RecipeError(f"{setting} names {value!r}, which no row has. {nearest(value, cells)}")
            named = set(map(label_key, values))
            rules.append((column, {cell for cell in cells if (label_key(cell) in named) != wanted}))
    return lambda clip: (
        not rules or not any(clip.metadata.get(column) in refused for column, refused in rules)
    )
