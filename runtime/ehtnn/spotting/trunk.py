"""Running the trunk, a causal phone recogniser whose state the caller owns.

It gives a row for every `STRIDE` spectrogram frames: the log posteriors of the blank and each phone, the
log of the frames' summed power, and then features for the nodes.
"""

from dataclasses import dataclass

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd
from ehtnn.inference.engines import Runner

STRIDE = 4
STEP_FRAMES = 2 * STRIDE
"""The trunk takes any multiple of this many frames."""
_BLOCK_FRAMES = 256
_LEAD_FRAMES, _TAIL_FRAMES = 32, 48
_QUIET_SHARE = 0.05


@dataclass(frozen=True)
class Trunk:
    run: Runner
    frontend: FrontEnd
    state_size: int
    classes: int
    """The phones and the blank."""

    @property
    def row_seconds(self) -> float:
        return STRIDE * self.frontend.hop_size / self.frontend.sample_rate

    def new_state(self) -> Floats:
        return np.zeros((1, self.state_size), np.float32)

    def step(self, frames: Floats, state: Floats) -> tuple[Floats, Floats]:
        """Rows for log-mel `frames` (a multiple of `STEP_FRAMES`, bands), and the state after them."""
        rows, state = self.run(frames.reshape(1, len(frames), -1, 1), state)
        return rows[0], state

    def rows(self, frames: Floats) -> Floats:
        """For any number of frames, from a new state."""
        count, state, parts = len(frames), self.new_state(), []
        frames = np.pad(frames, ((0, -count % STEP_FRAMES), (0, 0)), "edge")
        for at in range(0, len(frames), _BLOCK_FRAMES):
            rows, state = self.step(frames[at : at + _BLOCK_FRAMES], state)
            parts.append(rows)
        return np.concatenate(parts)[: count // STRIDE]

    def rows_of(self, samples: Floats) -> Floats:
        return self.rows(self.frontend(samples))

    def clip_rows(self, samples: Floats) -> Floats:
        """For a clip that may be trimmed tightly, so its own background is put on both sides."""
        frames = self.frontend(np.pad(samples, (0, max(0, self.frontend.fft_size - len(samples)))))
        quiet = background_of(frames)
        return self.rows(
            np.concatenate([repeated(quiet, _LEAD_FRAMES), frames, repeated(quiet, _TAIL_FRAMES)])
        )


def background_of(frames: Floats) -> Floats:
    """The quietest log-mel frames, and at least 25 dB under the loudest, in case all of them are speech."""
    level = frames.max(axis=1)
    order = np.argsort(level, kind="stable")[: int(_QUIET_SHARE * len(frames)) + 1]
    return frames[order] - np.maximum(0, level[order] - level.max() + np.float32(5.8))[:, None]


def repeated(frames: Floats, count: int) -> Floats:
    return frames.take(np.arange(count), axis=0, mode="wrap")
