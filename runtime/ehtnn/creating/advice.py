"""What a user should know of a model's phrases."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import combinations

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Phrase
from ehtnn.model import Model
from ehtnn.tree import UNKNOWN

_MOST_NAMED = 5


def warnings_about(phrases: Sequence[Phrase]) -> list[str]:
    warnings = []
    if paused := [*dict.fromkeys(repr(phrase.label) for phrase in phrases if phrase.needs_pause)]:
        warnings.append(
            f"Too short or too common to pick out of a sentence: {_listed(paused)}. Each counts only between "
            "pauses, or just after a wake word. For a wake word, choose three syllables or more."
        )
    close = (
        f"{a.label!r} and {b.label!r}"
        for a, b in combinations(phrases, 2)
        if a.label != b.label and _differ_by_one(a.phones, b.phones)
    )
    if alike := [*dict.fromkeys(close)]:
        warnings.append(
            f"These differ by one sound at most, and may be confused in noise: {_listed(alike)}. "
            "Reword one of each pair, or make the model from several recordings of both."
        )
    return warnings


def uncured(model: Model, negatives: Sequence[Floats]) -> list[str]:
    """A warning if some of the clips that were given as false accepts still bring an event in a stream."""
    found = [model.timeline(clip, sample_rate=model.sample_rate, wake=()) for clip in negatives]
    if not (count := sum(map(bool, found))):
        return []
    labels = [*dict.fromkeys(repr(event.label) for events in found for event in events)]
    return [
        f"{count} of the {len(found)} clips of {UNKNOWN} still bring an event: {_listed(labels)}. "
        "If it is not really said in them, add recordings of it with --clips, or lower its sensitivity."
    ]


def _differ_by_one(phones: Sequence[str], other: Sequence[str]) -> bool:
    if abs(len(phones) - len(other)) > 1 or len({*phones} ^ {*other}) > 2:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, phones, other).get_matching_blocks())
    return max(len(phones), len(other)) - shared <= 1


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
