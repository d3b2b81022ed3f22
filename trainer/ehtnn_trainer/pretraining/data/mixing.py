"""Rows of augmented speech, packed to one length for CTC."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.creating.augmentation import FRONTEND, Augmenter, Draw

ROW_FRAMES, ROW_PHONES = 2048, 288
_TEMPO = (0.58, 1.35)
_TAIL_FRAMES = 12  # After an utterance, for the last phone's delay and the room's.


class Example(NamedTuple):
    frames: Floats
    phones: Sequence[int]

    @property
    def fits_a_row(self) -> bool:
        room = (ROW_FRAMES - _TAIL_FRAMES) * _TEMPO[1]
        return 3.5 * len(self.phones) < len(self.frames) < room and 0 < len(self.phones) <= ROW_PHONES


class Mixer:
    def __init__(
        self, speech: Sequence[Example], noise: Sequence[Floats], seed: int, pause_frames: int = 0
    ) -> None:
        """An utterance is given room for a pause of `pause_frames`, on average."""
        self._pause = pause_frames
        self._speech, self._seed = speech, seed
        self._augmenter = Augmenter([example.frames for example in speech], noise, seed)

    def batch(self, number: int, rows: int, strength: float = 1.0) -> tuple[Floats, Floats]:
        """Log-mel (rows, frames, bands) and phones (rows, ROW_PHONES), padded with 0. `number` seeds it."""
        draw = Draw((self._seed, number), strength)
        frames = np.empty((rows, ROW_FRAMES, FRONTEND.bands), np.float32)
        phones = np.zeros((rows, ROW_PHONES), np.float32)
        for row, packed in enumerate(self._packed(rows, draw)):
            said = [phone for example, _ in packed for phone in example.phones]
            frames[row], phones[row, : len(said)] = self._row(packed, draw), said
        return frames, phones

    def _packed(self, rows: int, draw: Draw) -> list[list[tuple[Example, int]]]:
        """Utterances and their new lengths, first fit from the longest, so that no length is favoured."""
        drawn, left = [], rows * ROW_FRAMES
        while left > 0:
            example = self._speech[draw.index(len(self._speech))]
            count = len(example.frames) / (draw.ratio(*_TEMPO) if draw.chance(0.7) else 1)
            count = min(max(count, 5.5 * len(example.phones)), ROW_FRAMES - _TAIL_FRAMES)
            drawn.append((example, int(count)))
            left -= int(count) + _TAIL_FRAMES + self._pause
        packed: list[list[tuple[Example, int]]] = [[] for _ in range(rows)]
        room = [[ROW_FRAMES, ROW_PHONES] for _ in packed]
        for example, count in sorted(drawn, key=lambda item: -item[1]):
            for row, free in zip(packed, room, strict=True):
                if count + _TAIL_FRAMES <= free[0] and len(example.phones) <= free[1]:
                    row.insert(draw.index(len(row) + 1), (example, count))
                    free[0], free[1] = (
                        free[0] - count - _TAIL_FRAMES - self._pause,
                        free[1] - len(example.phones),
                    )
                    break
        return packed

    def _row(self, packed: Sequence[tuple[Example, int]], draw: Draw) -> Floats:
        """Each utterance has its own voice, room and background, which also fills the gap before it."""
        spare = ROW_FRAMES - sum(count + _TAIL_FRAMES for _, count in packed)
        gaps = draw.random.multinomial(spare, draw.random.dirichlet(np.ones(len(packed)))) if packed else ()
        parts = [self._scene(*item, gap, draw) for item, gap in zip(packed, gaps, strict=True)]
        power = np.concatenate(parts) if parts else self._augmenter.background(ROW_FRAMES, draw)
        return self._augmenter.recorded(power, draw)

    def _scene(self, example: Example, count: int, gap: int, draw: Draw) -> Floats:
        power = np.zeros((gap + count + _TAIL_FRAMES, FRONTEND.bands), np.float32)
        power[gap : gap + count] = self._augmenter.voice(example.frames, count, draw)
        # Alone for long, a second talker could not be told from the first.
        return self._augmenter.in_scene(power, max(0, gap - draw.index(60)), gap, draw)
