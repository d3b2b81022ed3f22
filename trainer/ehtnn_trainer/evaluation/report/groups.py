"""Results by speaker and by metadata."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ehtnn.corpora import Clip
from ehtnn_trainer.evaluation.outcomes import Outcome

SPEAKER = "speaker"


@dataclass(frozen=True)
class Group:
    name: str
    clips: int
    mistakes: int

    @property
    def accuracy(self) -> float:
        return 1 - self.mistakes / self.clips


def results_by(outcomes: Sequence[Outcome]) -> dict[str, list[Group]]:
    """By column, with the most mistakes first. A column that groups nothing, as an id, is left out."""
    found = {}
    if any(item.clip.group for item in outcomes):
        found[SPEAKER] = _groups(outcomes, lambda clip: clip.group)
    for column in dict.fromkeys(name for item in outcomes for name in item.clip.metadata):
        groups = _groups(outcomes, lambda clip, name=column: clip.metadata.get(name))  # type: ignore[misc]
        if 1 < len(groups) < len(outcomes):
            found[column] = groups
    return found


def _groups(outcomes: Sequence[Outcome], key: Callable[[Clip], str | None]) -> list[Group]:
    members: dict[str, list[bool]] = defaultdict(list)
    for item in outcomes:
        members[key(item.clip) or "(not given)"].append(item.is_right)
    groups = (Group(name, len(right), right.count(False)) for name, right in members.items())
    return sorted(groups, key=lambda group: (-group.mistakes, group.accuracy, group.name))
