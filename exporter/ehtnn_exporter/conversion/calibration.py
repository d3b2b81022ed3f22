"""The inputs from which int8 ranges are set."""

from collections import defaultdict
from itertools import cycle, islice
from math import ceil

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.inference.windows import select_windows
from ehtnn_exporter.reference import float_passes
from ehtnn_exporter.trained import Trained

_WINDOWS = 128
_LEAST_WINDOWS_A_LABEL = 4
_QUIETEST_PEAK_DB = -50


def calibration_windows(trained: Trained) -> list[Floats]:
    """As many windows of a rare label as of a common one, from very quiet to full scale."""
    random = np.random.default_rng(0)
    by_label: dict[str, list[Floats]] = defaultdict(list)
    for clip in trained.check_clips:
        by_label[clip.label].append(clip.samples)
    each = max(_LEAST_WINDOWS_A_LABEL, ceil(_WINDOWS / len(by_label)))
    windows = []
    for clips in by_label.values():
        peaks = 10 ** (np.linspace(0, _QUIETEST_PEAK_DB, each) / 20)
        for index, peak in zip(islice(cycle(random.permutation(len(clips))), each), peaks, strict=True):
            choices = select_windows(trained.manifest, clips[index])
            window = choices[random.integers(len(choices))]
            windows.append(window * np.float32(peak / max(1e-6, np.abs(window).max())))
    # A full-scale tone and silence are the ends of the spectrogram's range, whatever the clips hold.
    tone = np.sin(np.arange(trained.manifest.window_size, dtype=np.float32) / 4)
    return [*windows, tone, np.zeros_like(tone)]


def stage_inputs(trained: Trained) -> dict[str, list[Floats]]:
    """By stage, its float input for each calibration window, with a batch axis of 1."""
    windows = calibration_windows(trained)
    batches = (windows[at : at + _WINDOWS] for at in range(0, len(windows), _WINDOWS))
    passes = [window for batch in batches for window in float_passes(trained, batch)]
    return {stage: [window.input(stage) for window in passes] for stage in trained.manifest.stages}
