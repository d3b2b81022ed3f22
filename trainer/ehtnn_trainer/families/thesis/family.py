"""The family with the thesis's whole CNN at each node."""

from typing import TYPE_CHECKING

from ehtnn_exporter.environment import require_keras
from ehtnn_trainer.data.windowing import Windowing
from ehtnn_trainer.families.keras_family import KerasFamily
from ehtnn_trainer.training.job import Job

if TYPE_CHECKING:
    from ehtnn_trainer.training.fitted import Fitted


class ThesisCnns(KerasFamily):
    name = "thesis"
    description = "the thesis's CNN at each node"
    reads = frozenset(
        {
            *("nodes", "from_scratch", "epochs", "update_share", "batch_size", "learning_rate"),
            *("window_seconds", "windows"),
        }
    )
    windowing = Windowing(utterance_seconds=1.0, windows="first")

    def check(self) -> None:
        require_keras("Training", large_networks=True)

    def fit(self, job: Job) -> "Fitted":
        from ehtnn_trainer.families.thesis.nodes import fit_thesis_nodes

        return fit_thesis_nodes(job, self.settings.training)
