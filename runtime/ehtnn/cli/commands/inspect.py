"""`ehtnn inspect`."""

import json

import click

from ehtnn.bundle.manifest_json import dump_manifest
from ehtnn.bundle.reader import open_bundle
from ehtnn.cli.commands.options import model_option
from ehtnn.cli.describe import describe_bundle


@click.command()
@click.argument("bundle", required=False)
@model_option
@click.option("--json", "as_json", is_flag=True, help="Print the manifest on one line.")
def inspect(bundle: str | None, model: str, as_json: bool) -> None:
    """Draw a model's tree, and say how it was made."""
    with open_bundle(bundle or model) as opened:
        files = {name: opened.stage_files(name) for name in opened.manifest.formats}
    if as_json:
        click.echo(json.dumps(json.loads(dump_manifest(opened.manifest))))
    else:
        click.echo(describe_bundle(opened.manifest, files))
