"""Holding out whole speakers, so that scores are for voices that training never saw."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.data.decoding import Recording

_LARGEST_SHARE = 0.5

_Stratum = tuple[int, str]
"""A label, with the number of its column."""


@dataclass(frozen=True)
class Split:
    training: list[Recording]
    held_out: list[Recording]
    by_speaker: bool
    notes: list[str]


def split_recordings(
    recordings: Sequence[Recording],
    share: float,
    seed: int,
    *,
    by_speaker: bool = True,
    use_lists: bool = True,
    earlier: Mapping[bytes, bool] | None = None,
) -> Split:
    """Hold out about `share` of each label, or what the corpus's own validation list names.

    `earlier` says by digest whether an earlier run held a clip out. Its speaker stays on that side.
    """
    notes = []
    ordinary = [item for item in recordings if item.label not in RESERVED_LABELS]
    anonymous = sum(item.clip.group is None for item in ordinary)
    groups = _groups(recordings, use_speakers=by_speaker)
    by_speaker = by_speaker and anonymous < len(ordinary)
    if earlier:
        held = _choose_as_before(recordings, groups, share, seed, earlier)
    elif use_lists and any(item.clip.split == "validation" for item in recordings):
        listed = [group for group in groups if any(recordings[i].clip.split for i in group)]
        unlisted = [group for group in groups if not any(recordings[i].clip.split for i in group)]
        held = {i for group in listed for i in group if recordings[i].clip.split == "validation"}
        held |= _choose(recordings, unlisted, share, seed)
        notes += overlaps(
            [x for i, x in enumerate(recordings) if i not in held],
            [recordings[i] for i in held],
            "validation",
        )
    else:
        held = _choose(recordings, groups, share, seed)
    if by_speaker and not any(
        recordings[i].clip.group and recordings[i].label not in RESERVED_LABELS for i in held
    ):
        by_speaker = False
        single = _groups(recordings, use_speakers=False)
        held = _choose_as_before(recordings, single, share, seed, earlier or {})
        notes.append(
            "There are too few speakers to hold one out, so scores are for new clips of the same voices."
        )
    elif anonymous:
        notes.append(
            f"{anonymous} of {len(ordinary)} clips name no speaker, so a voice may be on both sides of the "
            "split, and new voices may score lower."
        )
    training = [item for i, item in enumerate(recordings) if i not in held]
    held_out = [recordings[i] for i in sorted(held)]
    if unscored := sorted({value for _, value in _strata(training) - _strata(held_out)}):
        notes.append(f"These labels have too few clips or speakers to be scored: {', '.join(unscored)}.")
    return Split(training, held_out, by_speaker, notes)


def overlaps(training: Sequence[Recording], others: Sequence[Recording], side: str) -> list[str]:
    """Notes on a split that is not ours."""
    copies = {item.digest for item in training} & {item.digest for item in others}
    speakers = {item.clip.group for item in training} & {item.clip.group for item in others} - {None}
    return [
        f"{what} in both the training and the {side} data, which flatters every score: {len(found)}."
        for what, found in (("Recordings that are", copies), ("Speakers who are", speakers))
        if found
    ]


def _groups(recordings: Sequence[Recording], *, use_speakers: bool) -> list[list[int]]:
    """Indices that belong together: one speaker's clips, and copies of one recording."""
    parents: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for item in recordings:
        if use_speakers and item.clip.group is not None:
            parents[root(item.digest)] = root(item.clip.group)
    members: dict[Hashable, list[int]] = defaultdict(list)
    for index, item in enumerate(recordings):
        members[root(item.digest)].append(index)
    return list(members.values())


def _strata(recordings: Iterable[Recording]) -> set[_Stratum]:
    return {stratum for item in recordings for stratum in enumerate(item.clip.values)}


def _choose_as_before(
    recordings: Sequence[Recording],
    groups: list[list[int]],
    share: float,
    seed: int,
    earlier: Mapping[bytes, bool],
) -> set[int]:
    held, new = set(), []
    for group in groups:
        sides = {earlier.get(recordings[i].digest) for i in group} - {None}
        if sides == {True}:
            held.update(group)
        elif not sides:
            new.append(group)
    # A new label that only held-out speakers say would have nothing to learn from.
    unlearnt = _strata(recordings) - _strata(item for i, item in enumerate(recordings) if i not in held)
    for group in groups if unlearnt else ():
        if _strata(recordings[i] for i in group) & unlearnt:
            held.difference_update(group)
    return held | _choose(recordings, new, share, seed)


def _choose(recordings: Sequence[Recording], groups: list[list[int]], share: float, seed: int) -> set[int]:
    """Serve the rarest label first, with groups that take no label far past its share."""
    contents = [
        Counter(key for i in group for key in enumerate(recordings[i].clip.values)) for group in groups
    ]
    totals = Counter(key for content in contents for key in content.elements())
    candidates: dict[_Stratum, list[int]] = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(groups)).tolist():
        for label in contents[index]:
            candidates[label].append(index)
    chosen: set[int] = set()
    taken: Counter[_Stratum] = Counter()

    def fill(label: _Stratum, wanted: int, largest_share: float) -> None:
        for index in candidates[label]:
            if taken[label] >= wanted:
                return
            fits = all(taken[name] + n <= largest_share * totals[name] for name, n in contents[index].items())
            if fits and index not in chosen:
                chosen.add(index)
                taken.update(contents[index])

    rarest_first = sorted(totals, key=lambda label: (totals[label], label))
    for label in rarest_first:
        fill(label, max(1, round(share * totals[label])), min(1.5 * share, _LARGEST_SHARE))
    # With few speakers, giving up a large one is better than having no score for a label.
    for largest_share in (_LARGEST_SHARE / 2, _LARGEST_SHARE):
        for label in rarest_first:
            fill(label, 1, largest_share)
    return {i for index in chosen for i in groups[index]}
