"""Batches of sounds, negatives and empty rooms. Each depends on the seed, its step and the last mining."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from math import ceil

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN, Node
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.networks import SMALL_FRONTEND, tree_output
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.sounds.features import Negatives, encode
from ehtnn_trainer.sounds.mixing import Mixer, Spectrograms
from ehtnn_trainer.training.balance import sampling_weights

SOUND_SHARE, ROOM_SHARE = 0.56, 0.1
"""Of a batch. The rest are negatives."""
_BATCH_SIZE = 64
_STRENGTH = 0.7
_SMOOTHING = 0.05
_HARDEST = 8
_MINING_WINDOWS, _MINING_BATCH = 3, 256


class SoundBatches:
    def __init__(
        self,
        recordings: Sequence[Recording],
        negatives: Negatives,
        roots: Sequence[Node],
        frames: int,
        settings: TrainingSettings,
        devices: int,
    ) -> None:
        """`negatives` are those of the shipped ones that are to be used, which may be none."""
        self._seed, self.size = settings.seed, devices * ceil((settings.batch_size or _BATCH_SIZE) / devices)
        shipped = [*chain(*negatives)]
        labels = np.array([item.label for item in recordings] + [UNKNOWN] * len(shipped))
        is_sound, own = ~np.isin(labels, RESERVED_LABELS), np.arange(len(labels)) < len(recordings)
        self._sounds, self._negatives = np.flatnonzero(is_sound), np.flatnonzero(~is_sound)
        codes = (encode(SMALL_FRONTEND.power(x.samples())) for x in progress(recordings, "Spectrograms"))
        self._mixer = Mixer(
            Spectrograms(zip(chain(codes, shipped), is_sound, strict=True), frames),
            len(recordings) + np.arange(len(negatives.speech)),
            np.flatnonzero(labels == SILENCE),
            SMALL_FRONTEND,
            _STRENGTH * settings.augmentation,
        )
        self._sound_weights = _balanced(labels[is_sound].tolist())
        self._negative_weights = _balanced([*zip(labels[~is_sound], own[~is_sound], strict=True)])
        self._targets, self._is_label = [], np.isin(roots[0].labels, RESERVED_LABELS, invert=True)
        self.shown: list[dict[str, float]] = []
        """For each tree, the share of the sounds that each label has."""
        for index, root in enumerate(roots):
            values = np.array(
                [x.clip.value(index) for x in recordings] + [UNKNOWN] * len(shipped) + [SILENCE]
            )
            is_value = values[:, None] == np.array(root.labels)
            self._targets.append((is_value * (1 - _SMOOTHING) + _SMOOTHING / len(root.labels)).astype("f"))
            shares = (self._sound_weights @ is_value[self._sounds]).tolist()
            self.shown.append({x: share for x, share in zip(root.labels, shares, strict=True) if share})
        self.set_hardness(np.zeros(len(self._negatives)))

    def __getitem__(self, step: int) -> tuple[Floats, dict[str, Floats]]:
        """Log-mel windows, and the targets of each tree."""
        random, mixer = np.random.default_rng([self._seed, step]), self._mixer
        sounds = random.choice(self._sounds, round(SOUND_SHARE * self.size), p=self._sound_weights)
        parts, rows = [mixer.sounds(sounds, random)], [sounds]
        if len(self._negatives):
            count = self.size - len(sounds) - round(ROOM_SHARE * self.size)
            rows.append(random.choice(self._negatives, count, p=self._mined_weights))
            parts.append(mixer.others(rows[-1], random))
        rows.append(np.full(self.size - sum(map(len, rows)), -1))  # The last target is silence.
        parts.append(mixer.rooms(len(rows[-1]), random))
        targets = {tree_output(i): table[np.concatenate(rows)] for i, table in enumerate(self._targets)}
        return SMALL_FRONTEND.compress(np.concatenate(parts))[..., None], targets

    def mine(self, predict: Callable[[Floats], Mapping[str, Floats]], step: int) -> None:
        """Hard negative mining: from now on, show more of those that pass for a sound."""
        random, hardness = np.random.default_rng([self._seed, step, 1]), self.hardness / 2
        places = np.tile(np.arange(len(self._negatives)), _MINING_WINDOWS)
        for at in range(0, len(places), _MINING_BATCH):
            some = places[at : at + _MINING_BATCH]
            windows = SMALL_FRONTEND.compress(self._mixer.others(self._negatives[some], random))
            as_sound = np.exp(predict(windows[..., None])[tree_output(0)]) @ self._is_label
            np.maximum.at(hardness, some, as_sound**2)
        self.set_hardness(hardness)

    def set_hardness(self, hardness: np.ndarray) -> None:
        weights = self._negative_weights * (1 + _HARDEST * hardness)
        self.hardness, self._mined_weights = hardness, weights / (weights.sum() or 1)


def _balanced(groups: Sequence[object]) -> np.ndarray:
    """The chance of drawing each item, such that a small group is drawn more than its size alone earns."""
    counts = Counter(groups)
    shares = sampling_weights(counts)
    return np.array([shares[group] / counts[group] for group in groups]) / (sum(shares.values()) or 1)
