"""A bundle's known input and output, which show that an engine computes what the exporter saw."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import KeywordSettings, Manifest
from ehtnn.errors import BundleError, EhtnnError

_POSTERIOR_TOLERANCE = 1.0
_DEEP_TOLERANCES = 3  # Rounding builds up over many layers.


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


@contextmanager
def engine_errors(problem: str) -> Iterator[None]:
    """Whatever an engine raises inside, as a `BundleError`."""
    try:
        yield
    except EhtnnError:
        raise
    except Exception as error:  # Each engine has exception types of its own, with no common root.
        raise BundleError(f"{problem} ({str(error).strip()})") from error


def check_self_test(manifest: Manifest, file_format: str, logits: Mapping[str, Sequence[float]]) -> None:
    expected = manifest.self_test.logits.get(file_format, {})
    for node, found in logits.items():
        if not len(found) == len(expected.get(node, ())) == len(manifest.all_nodes[node].offsets):
            raise BundleError(f"the {file_format} file of node {node!r} does not give one logit a child")
        tolerance = manifest.self_test.tolerance * (_DEEP_TOLERANCES if node in manifest.deep_nodes else 1)
        if not np.allclose(found, expected[node], rtol=0, atol=tolerance):
            raise BundleError(
                f"node {node!r} gives a wrong answer for the bundle's test sound on this machine",
                "Try another engine, or export again with --precision float32.",
            )


def check_trunk(manifest: Manifest, settings: KeywordSettings, rows_of: Callable[[Floats], Floats]) -> int:
    """Returns the width of the trunk's rows."""
    classes, expected = len(settings.phones) + 1, manifest.self_test.posteriors
    with engine_errors("the engine cannot run its trunk"):
        means = rows_of(self_test_sound(manifest, manifest.sample_rate)).mean(axis=0)
    if not len(expected) == classes < len(means) - 1:
        raise BundleError("the trunk does not give one posterior a phone")
    if not np.allclose(means[:classes], expected, rtol=0, atol=_POSTERIOR_TOLERANCE):
        raise BundleError("the trunk gives a wrong answer for the bundle's test sound", "Try another engine.")
    return len(means)
