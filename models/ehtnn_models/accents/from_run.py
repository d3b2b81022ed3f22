"""Makes nodes.npz and the manifest."""

from pathlib import Path

import click

from ehtnn_exporter.options import FLOAT_FOLDER
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer.encoders.shipping import save_nodes


@click.command()
@click.argument("run", type=Path)
def main(run: Path) -> None:
    """Replace the shipped nodes with those of RUN."""
    save_nodes(load_trained(run / FLOAT_FOLDER), Path(__file__).parent)


if __name__ == "__main__":
    main()
