"""The nodes for all of a model's phrases, whether typed, recorded or kept from another model."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Phrase
from ehtnn.creating.augmentation import FRAMES_A_SECOND, FRONTEND, levelled
from ehtnn.creating.fitting.discriminant import fit_templates
from ehtnn.creating.fitting.examples import examples_of, fragments_of, speech_frames
from ehtnn.creating.fitting.false_accepts import common_threshold
from ehtnn.creating.fitting.nodes import Node, Scenes, fit_node, is_common
from ehtnn.creating.fitting.transcribing import transcribe
from ehtnn.creating.pretrained import Pretrained
from ehtnn.creating.pronouncing import Pronouncer
from ehtnn.errors import DataError, UsageError
from ehtnn.spotting.phrase_features import AFTER, MOST_PHONES
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN

FALSE_ACCEPTS_AN_HOUR = 1.0
"""The default for a whole model. Its labels share it."""
LONGEST_SECONDS = 6.0
_EXAMPLES, _EXAMPLES_A_LABEL, _MOST_A_LABEL = 2_100, (60, 700), 1_500
_CANDIDATES_AN_HOUR, _CANDIDATES_A_PHRASE = 2_100, (100, 700)
_TYPED_CANDIDATES = 300  # The prior was fitted to no worse matches than these.
_WAIT_ROWS, _RIVAL_WAIT_ROWS = 3, 5
_CHUNK_SECONDS, _FRAGMENTS = 2, 150

log = logging.getLogger("ehtnn.create")


@dataclass
class Vocabulary:
    typed: dict[str, Sequence[tuple[str, ...]]] = field(default_factory=dict)
    """Pronunciations, by label."""
    recordings: dict[str, Sequence[Floats]] = field(default_factory=dict)
    """Mono samples at 16 kHz, by label. `_unknown_` has negatives and `_silence_` has noise."""
    kept: list[tuple[Phrase, Floats]] = field(default_factory=list)
    """Another model's phrases, with their weights."""
    templates: Mapping[str, Floats] = field(default_factory=dict)
    """That model's, by label."""

    @property
    def labels(self) -> list[str]:
        named = [*(phrase.label for phrase, _ in self.kept), *self.typed, *self.recordings]
        return [label for label in dict.fromkeys(named) if label not in RESERVED_LABELS]


def fit_vocabulary(
    pretrained: Pretrained,
    vocabulary: Vocabulary,
    false_accepts: float = FALSE_ACCEPTS_AN_HOUR,
    seed: int = 0,
    effort: int = 1,
) -> list[Node]:
    """Calibrated nodes for `false_accepts` an hour in all. Raises `DataError` for an overlong recording.

    `effort` multiplies the number of augmented examples, and with it the time.
    """
    whole, partial, as_saved = _scenes(pretrained, vocabulary, seed, effort)
    entries = _entries(pretrained, vocabulary, whole)
    phrases = [
        _with_timing(pretrained, phrase, [other for other, _ in entries]) if start is None else phrase
        for phrase, start in entries
    ]
    candidates = _between(_CANDIDATES_AN_HOUR // max(1, len(phrases)), _CANDIDATES_A_PHRASE)
    new = {phrase.label for phrase, start in entries if start is None or phrase.label in whole}
    # Kept labels keep their thresholds, and however many they are, they leave half the rate to the new ones.
    nodes, share = [], false_accepts / max(1, min(len(vocabulary.labels), 2 * len(new)))
    for phrase, (_, start) in zip(phrases, entries, strict=True):
        label, sisters = phrase.label, sum(other.label == phrase.label for other in phrases)
        # Without recordings of its own, it learns only to reject the negatives as they are.
        near_misses = [scenes for x, scenes in whole.items() if x != label] if label in whole else as_saved
        parts = None if phrase.needs_pause else partial.get(label)
        most = candidates if label in whole else min(candidates, _TYPED_CANDIDATES)
        node = fit_node(pretrained, phrase, most, whole.get(label), near_misses, start, parts)
        nodes.append(node.at(node.tail.threshold(share / sisters)))
    # Fitted nodes give log odds on one scale, so one threshold misses least for their shares together.
    tails = [node.tail for node in nodes if node.phrase.label in whole]
    common = common_threshold(tails, share * len(new & whole.keys()))
    nodes = [node.at(common) if node.phrase.label in whole else node for node in nodes]
    templates = {**vocabulary.templates}
    if recorded := {label: whole[label].examples for label in vocabulary.labels if label in whole}:
        for label, fitted in fit_templates(
            recorded, whole[UNKNOWN].examples, pretrained.trunk.classes
        ).items():
            templates[label] = (fitted + templates.get(label, fitted)) / 2
    return [replace(node, template=templates.get(node.phrase.label)) for node in nodes]


def _scenes(
    pretrained: Pretrained, vocabulary: Vocabulary, seed: int, effort: int
) -> tuple[dict[str, Scenes], dict[str, Scenes], list[Scenes]]:
    """By label, the examples of whole recordings and of parts. Then any negatives, with no augmentation."""
    recordings, trunk = vocabulary.recordings, pretrained.trunk
    frames = {x: [*map(speech_frames, recordings[x])] for x in recordings if x not in RESERVED_LABELS}
    for label, said in frames.items():
        frames[label] = [item for item in said if len(item) <= LONGEST_SECONDS * FRAMES_A_SECOND]
        if 2 * len(frames[label]) < len(said):
            raise DataError(
                f"The recordings of {label!r} last over {LONGEST_SECONDS:g} s. Put one phrase in each file."
            )
        if overlong := len(said) - len(frames[label]):
            log.warning(
                "Recordings of %r left out for lasting over %g s: %d.", label, LONGEST_SECONDS, overlong
            )
    size = _CHUNK_SECONDS * FRONTEND.sample_rate
    others = [
        speech_frames(samples[max(0, at - size // 4) : at + size + size // 4])
        for samples in recordings.get(UNKNOWN, ())
        for at in range(0, max(1, len(samples) - size // 4), size)
    ]
    noise = [levelled(samples, trim=False) for samples in recordings.get(SILENCE, ())]
    augmenter, whole, partial, as_saved = pretrained.augmenter(seed, noise=noise), {}, {}, []
    share = effort * _between(_EXAMPLES // max(1, len(frames)), _EXAMPLES_A_LABEL)
    if others and len(frames) < len(vocabulary.labels):
        examples = examples_of(
            others, min(4 * len(others), _MOST_A_LABEL), trunk, augmenter, (seed,), strength=0
        )
        as_saved.append(Scenes(examples, examples.costs(trunk.classes)))
    if frames:
        # A few false accepts must not be lost among the fragments.
        others *= 1 + _FRAGMENTS // (len(others) + 1)
        others += fragments_of(augmenter, max(_FRAGMENTS, len(others) // 2), seed)
    for number, (label, said) in enumerate((frames | ({UNKNOWN: others} if frames else {})).items()):
        count = max(share, min(2 * len(said), _MOST_A_LABEL * (4 if label == UNKNOWN else 1)))
        examples = examples_of(said, count, trunk, augmenter, (seed, number))
        whole[label] = Scenes(examples, examples.costs(trunk.classes))
        if label != UNKNOWN:
            examples = examples_of(said, share // 2, trunk, augmenter, (seed, number, 1), in_part=True)
            partial[label] = Scenes(examples, examples.costs(trunk.classes))
    return whole, partial, as_saved


def _entries(
    pretrained: Pretrained, vocabulary: Vocabulary, scenes: Mapping[str, Scenes]
) -> list[tuple[Phrase, Floats | None]]:
    """Each phrase, with any weights that it has already. Recordings replace a label's typed phrases."""
    entries: list[tuple[Phrase, Floats | None]] = []
    for label in vocabulary.labels:
        kept = [(phrase, weights) for phrase, weights in vocabulary.kept if phrase.label == label]
        spellings = [*vocabulary.typed.get(label, ())]
        if label not in scenes:
            entries += [(Phrase(label, phones, 0.0, 0.0), None) for phones in spellings] or kept
            continue
        spellings += [phrase.phones for phrase, _ in kept]
        with suppress(UsageError):
            spellings = spellings or Pronouncer(phones=pretrained.phones).phrase(label)
        numbers = [tuple(pretrained.numbers(phones)) for phones in spellings if len(phones) <= MOST_PHONES]
        # Only a label that was recorded before has a template, and what it learnt then is not lost.
        earlier = kept if label in vocabulary.templates else []
        known = [tuple(pretrained.numbers(phrase.phones)) for phrase, _ in earlier]
        entries += earlier
        for found in transcribe(scenes[label].examples, pretrained.trunk.classes, numbers, known)[
            len(known) :
        ]:
            entries.append((Phrase(label, tuple(pretrained.phones[n - 1] for n in found), 0.0, 0.0), None))
    return entries


def _with_timing(pretrained: Pretrained, phrase: Phrase, everyone: Sequence[Phrase]) -> Phrase:
    """A phrase waits for a pause if it is common or part of another, or else for a rival that ends later."""
    count, others = len(phrase.phones), [other.phones for other in everyone if other.label != phrase.label]
    is_inside = any(len(other) > count + 1 and _shared(phrase.phones, other) == count for other in others)
    if is_inside or is_common(pretrained, pretrained.numbers(phrase.phones)):
        return replace(phrase, needs_pause=True, wait_rows=AFTER)
    has_rival = any(2 * _shared(phrase.phones, other) >= count for other in others)
    return replace(phrase, wait_rows=_RIVAL_WAIT_ROWS if has_rival else _WAIT_ROWS)


def _shared(phones: Sequence[str], other: Sequence[str]) -> int:
    return SequenceMatcher(None, phones, other).find_longest_match().size


def _between(value: int, limits: tuple[int, int]) -> int:
    return min(max(value, limits[0]), limits[1])
