"""What an encoder can teach a small network: its view of each clip, and its answers for unlabelled speech."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np
from scipy.special import softmax

from ehtnn.activity import FRAMES_PER_SECOND, TRIM_MARGIN_SECONDS, levels_db
from ehtnn.audio import Floats
from ehtnn.manifest import Mode
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN, Node
from ehtnn_trainer.batches import Lessons
from ehtnn_trainer.corpora import Clip
from ehtnn_trainer.decoding import SAMPLE_RATE, Recording, decode
from ehtnn_trainer.encoders.checkpoint import find_checkpoint
from ehtnn_trainer.encoders.hearing import Hearing
from ehtnn_trainer.encoders.probe import Probe, fit_probes, principal_axes, side_by_side
from ehtnn_trainer.general import OTHER_WORDS
from ehtnn_trainer.recipe import Recipe

_MOST_PIECES, _FEWEST_PIECES = 50_000, 2_000
_PIECE_SHARES = (0.5, 1.3)
"""Of the length of the labelled words. Running speech is quicker, so pieces are slowed in training."""
_QUIETEST_PIECE_DB = 18
_HINTS, _HINT_SAMPLE = 64, 8_000
_LOGIT_SPREAD = 2.0
_EMPHASIS = 1.5
_BLOCK = 4_096
_NO_FILE = Clip(Path(), "")


def prepare_lessons(
    training: Sequence[Recording],
    unlabelled: Sequence[Recording],
    roots: Sequence[Node],
    mode: Mode,
    recipe: Recipe,
) -> Lessons:
    hearing = Hearing(find_checkpoint(recipe.teacher or ""), mode, recipe.encoder_layers)
    is_talk = np.array([x.label == UNKNOWN and x.speech_seconds >= mode.window_seconds for x in training])
    # Training cuts talk and noise anywhere, so no one view of such a clip would hold.
    rows = np.flatnonzero(~is_talk & [item.label != SILENCE for item in training])
    heard = [training[row] for row in rows.tolist()]
    own = [Node("", tuple(x for x in root.labels if x not in RESERVED_LABELS)) for root in roots]
    examples = hearing.examples(heard, own)
    talk = list(compress(training, is_talk))
    pieces = _choose_pieces([*unlabelled, *talk], heard, mode)
    of_pieces = hearing.embed(([_as_if_alone(item, mode)] for item in pieces), len(pieces))

    teachable = [index for index, root in enumerate(own) if len(root.labels) > 1]
    probes = dict(
        zip(teachable, fit_probes([examples[i] for i in teachable]) if teachable else [], strict=True)
    )
    depth = of_pieces.shape[1]
    layers = next(
        (probe.layers for probe in probes.values()), range(depth // 2, max(1, depth - 1)) or range(depth)
    )
    answers, interest = [], np.zeros(len(pieces))
    for index, root in enumerate(roots):
        answers.append(np.zeros((len(pieces), len(root.labels)), np.float32))
        if index in probes:
            logits = _softened(_projected(of_pieces, probes[index]))
            answers[-1][:, np.isin(root.labels, own[index].labels)] = softmax(_LOGIT_SPREAD * logits, axis=1)
            interest += np.minimum(logits.max(axis=1), 3) / len(probes)
    summary, hints = _summary(of_pieces, layers), np.zeros((len(training) + len(pieces), _HINTS), np.float32)
    of_clips = _projected(examples[0].embeddings[: len(heard)], summary)
    hints[rows], hints[len(training) :] = of_clips - of_clips.mean(axis=0), _projected(of_pieces, summary)
    return Lessons(pieces, np.exp(_EMPHASIS * interest), np.concatenate(answers, axis=1), hints)


def _choose_pieces(
    sources: Sequence[Recording], labelled: Sequence[Recording], mode: Mode
) -> list[Recording]:
    """With little speech to cut up, the synthetic words that ehtnn carries are added."""
    random = np.random.default_rng(0)
    usual = float(np.median([item.speech_seconds for item in labelled if item.label not in RESERVED_LABELS]))
    cuts = (
        _pieces(sources[i], min(usual, mode.window_seconds), mode, random)
        for i in random.permutation(len(sources))
    )
    pieces = list(islice(chain.from_iterable(cuts), _MOST_PIECES))
    if len(pieces) < _FEWEST_PIECES:
        (words,), _ = decode([Clip(OTHER_WORDS, UNKNOWN)], SAMPLE_RATE)
        pieces += islice(_pieces(words, min(usual, mode.window_seconds), mode, random), _FEWEST_PIECES)
    return [replace(item, clip=replace(_NO_FILE, span=item.clip.span)) for item in pieces]


def _pieces(item: Recording, seconds: float, mode: Mode, random: np.random.Generator) -> Iterator[Recording]:
    """Cut at dips in the level, mostly between syllables. A clip that could be a command stays whole."""
    if item.speech_seconds < mode.window_seconds and item.seconds <= 2 * mode.window_seconds:
        yield item
        return
    levels, start = levels_db(item.samples(), item.sample_rate), 0
    frames = max(8.0, seconds * FRAMES_PER_SECOND)
    lengths, quietest = np.arange(round(0.4 * frames), round(1.6 * frames)), levels.max() - _QUIETEST_PIECE_DB
    while len(ends := (start + lengths)[start + lengths < len(levels)]):
        off_target = (ends - start) / frames - random.uniform(*_PIECE_SHARES)
        end = int(ends[np.argmin(levels[ends] + 32 * off_target**2)])
        if levels[start:end].max() > quietest:
            yield item.piece((start + 0.5) / FRAMES_PER_SECOND, (end + 1.5) / FRAMES_PER_SECOND)
        start = end


def _as_if_alone(item: Recording, mode: Mode) -> Floats:
    """Faded in and out, between margins of faint hiss."""
    samples = item.samples()[: round(2 * mode.window_seconds * item.sample_rate)]
    ramp = np.arange(len(samples), dtype=np.float32) / (0.015 * item.sample_rate)
    alone = np.pad(
        samples * np.minimum(1, np.minimum(ramp, ramp[::-1])), round(TRIM_MARGIN_SECONDS * item.sample_rate)
    )
    return alone + np.random.default_rng(0).standard_normal(len(alone), np.float32) * samples.std() / 200


def _projected(embeddings: np.ndarray, probe: Probe) -> Floats:
    blocks = (slice(at, at + _BLOCK) for at in range(0, len(embeddings), _BLOCK))
    return np.concatenate([probe.logits(side_by_side(embeddings, probe.layers, block)) for block in blocks])


def _softened(logits: Floats) -> Floats:
    """Every label gets its share of the pieces, and the spread is 1 however sure the teacher is."""
    logits = logits - logits.mean(axis=0)
    logits -= logits.mean(axis=1, keepdims=True)
    return logits / (logits.std() + np.float32(1e-9))


def _summary(embeddings: np.ndarray, layers: range) -> Probe:
    """The main ways in which pieces of speech differ, half whitened, with a mean variance of 1."""
    sample = side_by_side(embeddings, layers, slice(_HINT_SAMPLE))
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-4)
    directions, variances = principal_axes((sample - centre) / spread)
    kernel, count = np.zeros((len(centre), _HINTS), np.float32), min(_HINTS, int((variances > 1e-3).sum()))
    kernel[:, :count] = directions[:, ::-1][:, :count] / variances[::-1][:count] ** 0.25 / spread[:, None]
    kernel /= ((sample - centre) @ kernel).std() + 1e-9
    return Probe(layers, kernel, -centre @ kernel)
