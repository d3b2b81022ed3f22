"""`ehtnn pretrain`."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ehtnn.bundle.reader import SHIPPED_TRUNK
from ehtnn.errors import ExportError
from ehtnn.text import printable
from ehtnn_exporter.cli import overwrite_option
from ehtnn_exporter.environment import require_keras
from ehtnn_trainer.cli.options import data_argument


class _Positive(click.FloatRange):
    def __init__(self, most: float) -> None:
        super().__init__(0, most, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if number > 0 else self.fail(f"{value} is not a number.", param, ctx)


@click.command(context_settings={"show_default": True})
@data_argument
@click.option("-o", "--output", type=Path, required=True, help="The trunk's folder.")
@click.option("--noise", type=Path, multiple=True, help="Noise and music: a folder, file or table.")
@click.option("--lexicon", type=Path, metavar="FILE", help="A word and its phones on each line.")
@click.option("--hours", type=_Positive(1e7), default=600, help="Of augmented audio to train on.")
@click.option(
    "--start-from",
    type=lambda text: SHIPPED_TRUNK if text == "shipped" else Path(text),
    metavar="TRUNK",
    help='A trunk to train further: a folder, or "shipped".',
)
@click.option("--width", type=click.IntRange(48, 1_024), help="The network's channels. The default is 192.")
@click.option("--blocks", type=click.IntRange(1, 32), help="Its middle blocks. The default is 6.")
@click.option("--rows", type=click.IntRange(1, 4_096), default=12, help="Of 20 s each, in a step.")
@click.option("--learning-rate", type=_Positive(1), default=0.004, help="Muon's, at its peak.")
@click.option("--dropout", type=click.FloatRange(0, 0.9), default=0, help="For many passes over the speech.")
@click.option("--negative-hours", type=_Positive(50), default=4, help="Of speech, stored to set thresholds.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@overwrite_option
def pretrain(**options: Any) -> None:
    """Train the streaming trunk on transcribed speech: LibriSpeech or Kaldi folders, or path,text tables."""
    require_keras("Pretraining")
    from ehtnn_trainer.runs import pretraining

    plan = pretraining.Plan(**options)
    try:
        provenance = pretraining.pretrain(plan)
    except KeyboardInterrupt:
        click.echo("Stopped. The same command resumes from the last checkpoint.", err=True)
        raise
    if provenance is None:
        sys.exit(_again_under_tensorflow(plan.work))
    errors, folder = provenance["phone_error_rate"], printable(shlex.quote(str(plan.output)))
    click.echo(
        f"Phone error rate on held-out speakers: {errors['clean']:.1%} clean, "
        f"{errors['augmented']:.1%} augmented.\n"
        f"Wrote {folder}. Use it with: ehtnn train MY_CLIPS -o my-run --trunk {folder}"
    )


def _again_under_tensorflow(work: Path) -> int:
    """A process keeps its back end, and only TensorFlow's can export. It finds the training finished."""
    if not find_spec("tensorflow"):
        raise ExportError(
            f"Export needs TensorFlow. The trained weights are kept in {work}. "
            "Install it, and run the same command again."
        )
    env = os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""}
    # Descriptor 2 itself is silenced while a command runs.
    command = [sys.executable, "-m", "ehtnn", *sys.argv[1:]]
    return subprocess.run(command, env=env, stderr=sys.stderr).returncode
