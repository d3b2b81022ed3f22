"""Makes weights.npz: the trunk and the gate of a training run."""

from pathlib import Path

import click

from ehtnn_exporter.options import FLOAT_FOLDER
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer.networks import GATE
from ehtnn_trainer.training.general import save_general_weights
from ehtnn_trainer.trees.gate import below_gate


@click.command()
@click.argument("run", type=Path)
def main(run: Path) -> None:
    """Replace the shipped weights with those of RUN, which has one label column and a gate."""
    trained = load_trained(run / FLOAT_FOLDER)
    (tree,) = trained.manifest.trees.values()
    *trunk, _head_kernel, _head_bias = trained.networks[below_gate(tree.root).name].get_weights()
    save_general_weights(trunk, trained.networks[GATE].get_weights())


if __name__ == "__main__":
    main()
