"""The option of `listen` and `serve`. It stands apart so that `classify` need not import the streams."""

import click

from ehtnn.streaming.detector import DEFAULT_SENSITIVITY

sensitivity_option = click.option(
    "--sensitivity",
    type=click.FloatRange(0, 1),
    default=DEFAULT_SENSITIVITY,
    show_default=True,
    help="Higher misses fewer commands, and accepts more that are false.",
)
