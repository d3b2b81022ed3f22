"""The family of linear nodes on a frozen Whisper encoder. `encoders/` fits them."""

from typing import TYPE_CHECKING

from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.windowing import Windowing
from ehtnn_trainer.families.keras_family import KerasFamily
from ehtnn_trainer.training.job import Job

if TYPE_CHECKING:
    from ehtnn_trainer.training.fitted import Fitted

_NEGATIVES_STEP = 3  # An encoder is slow to embed them, and needs fewer.


class EncoderProbes(KerasFamily):
    name = "encoder"
    description = "linear nodes on a pretrained encoder"
    reads = frozenset({"encoder", "encoder_layers", "from_scratch", "window_seconds", "windows"})
    windowing = Windowing(utterance_seconds=8.0, windows="trimmed")

    def with_negatives(self, dataset: Dataset) -> Dataset:
        return self._with_default_negatives(dataset, _NEGATIVES_STEP)

    def fit(self, job: Job) -> "Fitted":
        from ehtnn_trainer.encoders.nodes import fit_encoder_nodes

        return fit_encoder_nodes(job.dataset, job.roots, self.settings.training)
