"""Embeddings of recordings, in the runtime's windows. A small dataset also gets augmented copies."""

from collections.abc import Iterator, Sequence

import numpy as np

from ehtnn.audio.samples import Floats, convert
from ehtnn.bundle.manifest import Manifest, Mode
from ehtnn.frontend import FrontEnd
from ehtnn.inference.windows import select_windows
from ehtnn.tree import RESERVED_LABELS, Node
from ehtnn_trainer.data import synthetic
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording
from ehtnn_trainer.encoders.checkpoint import Checkpoint
from ehtnn_trainer.encoders.embedding import Embedder
from ehtnn_trainer.encoders.probe import Examples
from ehtnn_trainer.encoders.trunk import trunk_embeddings
from ehtnn_trainer.training.dataloader.batches import label_numbers

_WANTED_SECONDS, _MOST_COPIES = 300, 3
_SNR_DB = (10, 35)
_SPEEDS = (14_400, 15_200, 16_000, 16_800, 17_600)


class EmbeddingExtractor:
    def __init__(self, checkpoint: Checkpoint | None, mode: Mode, most_layers: int | None) -> None:
        """With no `checkpoint`, the encoder is the shipped streaming trunk."""
        self.embed = Embedder(checkpoint, most_layers) if checkpoint else trunk_embeddings
        self._manifest = Manifest({"": FrontEnd(SAMPLE_RATE)}, {}, {}, mode)

    def windows(self, samples: Floats) -> list[Floats]:
        return select_windows(self._manifest, samples)

    def embeddings(self, recordings: Sequence[Recording]) -> np.ndarray:
        return self.embed((self.windows(item.samples()) for item in recordings), len(recordings))

    def examples(self, recordings: Sequence[Recording], roots: Sequence[Node]) -> list[Examples]:
        """For each tree. The first rows of their embeddings are the recordings', in order."""
        spoken = [item for item in recordings if item.label not in RESERVED_LABELS]
        copied = spoken * min(_MOST_COPIES, int(_WANTED_SECONDS / sum(item.seconds for item in spoken)))
        everything = [*recordings, *copied]

        def sounds() -> Iterator[Floats]:
            random = np.random.default_rng(0)
            yield from map(Recording.samples, recordings)
            yield from (_augmented(item.samples(), random) for item in copied)

        embeddings = self.embed(map(self.windows, sounds()), len(everything))
        speakers = [item.clip.group or item.digest for item in everything]
        by_tree = zip(label_numbers(everything, roots).T, roots, strict=True)
        return [Examples.of(embeddings, labels, speakers, len(root.labels)) for labels, root in by_tree]


def _augmented(samples: Floats, random: np.random.Generator) -> Floats:
    samples = np.pad(convert(samples, int(random.choice(_SPEEDS)), SAMPLE_RATE), SAMPLE_RATE // 5)
    level = float(np.abs(samples).max()) / 5 * 10 ** (-random.uniform(*_SNR_DB) / 20)
    return samples + synthetic.noise(len(samples), level, random)
