"""A bundle's known input and output, which show that an engine computes what the exporter saw."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import KeywordSettings, Manifest
from ehtnn.errors import BundleError, EhtnnError

_POSTERIOR_TOLERANCE = 1.0


def self_test_sound(manifest: Manifest, size: int = 0) -> Floats:
    """One window, or `size` samples, of sweeps (start hertz, end hertz, amplitude) in a Hann envelope."""
    size = size or manifest.window_size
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


def check_trunk(manifest: Manifest, settings: KeywordSettings, rows_of: Callable[[Floats], Floats]) -> int:
    """Returns the width of the trunk's rows."""
    classes, expected = len(settings.phones) + 1, manifest.self_test.posteriors
    try:
        means = rows_of(self_test_sound(manifest, manifest.sample_rate)).mean(axis=0)
    except EhtnnError:
        raise
    except Exception as error:  # Each engine has exception types of its own, with no common root.
        raise BundleError(f"the engine cannot run its trunk ({str(error).strip()})") from error
    if not len(expected) == classes < len(means) - 1:
        raise BundleError("the trunk does not give one posterior a phone")
    if not np.allclose(means[:classes], expected, rtol=0, atol=_POSTERIOR_TOLERANCE):
        raise BundleError("the trunk gives a wrong answer for the bundle's test sound", "Try another engine.")
    return len(means)
