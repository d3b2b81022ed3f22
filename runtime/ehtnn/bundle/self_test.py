"""A bundle's known input and output, which show that an engine computes what the exporter saw."""

from collections.abc import Mapping, Sequence

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Manifest
from ehtnn.errors import BundleError


def self_test_sound(manifest: Manifest) -> Floats:
    """One window of linear sweeps, each (start hertz, end hertz, amplitude), under a Hann envelope."""
    size = manifest.window_size
    progress = np.arange(size) / size
    seconds = progress * size / manifest.sample_rate
    sound = sum(
        amplitude * np.sin(2 * np.pi * seconds * (start + (end - start) * progress / 2))
        for start, end, amplitude in manifest.self_test.sweeps
    )
    return (sound * np.sin(np.pi * progress) ** 2).astype(np.float32)


def check_self_test(manifest: Manifest, file_format: str, logits: Mapping[str, Sequence[float]]) -> None:
    expected = manifest.self_test.logits.get(file_format, {})
    for node, decision in manifest.decisions.items():
        if not len(logits[node]) == len(expected.get(node, ())) == len(decision.offsets):
            raise BundleError(f"the {file_format} file of node {node!r} does not give one logit a child")
        if not np.allclose(logits[node], expected[node], rtol=0, atol=manifest.self_test.tolerance):
            raise BundleError(
                f"node {node!r} gives a wrong answer for the bundle's test sound on this machine",
                "Try another engine, or export again with --precision float32.",
            )
