"""Makes weights.npz: the trunk and the gate of a training run."""

from pathlib import Path

import click

from ehtnn_exporter.options import FLOAT_FOLDER
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer.networks import GATE
from ehtnn_trainer.training.warm_start import save_pretrained
from ehtnn_trainer.trees.arrange import below_gate


@click.command()
@click.argument("run", type=Path)
def main(run: Path) -> None:
    """Replace the shipped weights with those of RUN, which has one label column and a gate."""
    trained = load_trained(run / FLOAT_FOLDER)
    (tree,) = trained.manifest.trees.values()
    save_pretrained(trained.networks[below_gate(tree.root).name], trained.networks[GATE])


if __name__ == "__main__":
    main()
