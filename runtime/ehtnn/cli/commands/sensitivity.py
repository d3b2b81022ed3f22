"""The option of `listen` and `serve`. It stands apart so that `classify` need not import the streams."""

import click

from ehtnn.streaming.detector import DEFAULT_SENSITIVITY, OTHER_LABELS


def _by_label(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = (text.rpartition("=") for text in given)
    number = click.FloatRange(0, 1)
    return {label.strip() or OTHER_LABELS: number(x, option, context) for label, _, x in pairs}


sensitivity_option = click.option(
    "--sensitivity",
    metavar="[LABEL=]X",
    multiple=True,
    callback=_by_label,
    help=f"From 0 to 1 (default {DEFAULT_SENSITIVITY}). Higher gives fewer misses and more false accepts.",
)
