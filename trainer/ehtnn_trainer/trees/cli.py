"""`ehtnn tree`: build, draw and measure trees without training."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, astuple
from pathlib import Path

import click

from ehtnn.cli import json_option
from ehtnn.terminal import printable, table
from ehtnn.tree import Nested
from ehtnn_trainer.corpora import read_corpus
from ehtnn_trainer.corpora.counts import read_counts
from ehtnn_trainer.dataset import check_labels
from ehtnn_trainer.huffman import TREE_KINDS
from ehtnn_trainer.own_tree import as_nested, read_tree
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.tree_drawing import tree_text, trees_svg
from ehtnn_trainer.tree_measures import measure_tree

TREE_HELP = f"One of {', '.join(TREE_KINDS)}; or a JSON file of your own tree. The default is extensive."


def tree_setting(text: str) -> str | Sequence[Nested]:
    """What `--tree` means in a recipe."""
    return read_tree(Path(text)) if text not in TREE_KINDS and (Path(text).is_file() or "." in text) else text


@click.command()
@click.argument("data", nargs=-1, type=Path)
@click.option("--counts", "counts_file", type=Path, help="A table of label,count to use in place of DATA.")
@click.option("--tree", "kinds", metavar="KIND", multiple=True, help=f"{TREE_HELP} Repeat it to compare.")
@click.option("--alpha", "alphas", type=float, multiple=True, help="One or more, for extensive trees.")
@click.option("--head", default=Recipe.head, show_default=True, help="For a head-and-tail tree.")
@click.option("--svg", type=Path, help="Also draw the trees in this file.")
@click.option("--overwrite", is_flag=True, help="Replace that file.")
@json_option
def tree(
    data: tuple[Path, ...],
    counts_file: Path | None,
    kinds: tuple[str, ...],
    alphas: tuple[float, ...],
    head: int,
    svg: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Draw and measure the trees for some data or counts, with no training."""
    # In `--alpha 0.5 1 2`, click takes all but the first number for arguments.
    more = [path for path in data if alphas and re.fullmatch(r"\d*\.?\d+", str(path)) and not path.exists()]
    data, alphas = tuple(path for path in data if path not in more), (*alphas, *(float(str(n)) for n in more))
    if bool(data) == bool(counts_file):
        raise click.UsageError("Give either DATA or --counts.")
    if svg and svg.suffix.lower() != ".svg":
        raise click.UsageError("The name after --svg must end in .svg.")
    if svg and svg.exists() and not overwrite:
        raise click.ClickException(f"{svg} already exists. Choose another name, or pass --overwrite.")
    if counts_file:
        counts = read_counts(counts_file)
    else:
        counts = Counter(clip.label for clip in read_corpus(data).trainable_clips())
    check_labels(set(counts), Recipe())
    recipes: dict[str, Recipe] = {}
    for kind in ("extensive", *kinds) if alphas or not kinds else kinds:
        if kind == "extensive":
            recipes |= {f"alpha {alpha:g}": Recipe(alpha=alpha) for alpha in alphas or [Recipe.alpha]}
        else:
            recipes[kind] = Recipe(tree=tree_setting(kind), head=head)
    trees = {name: recipe.tree_for(counts) for name, recipe in recipes.items()}
    if svg:
        svg.write_text(trees_svg(trees, counts), "utf-8")
    rows: list[list[object]] = [["", "nodes", "height", "expected depth", "WH bits", "WH normalised", "WG"]]
    for name, root in trees.items():
        measures = measure_tree(root, counts)
        if as_json:
            alpha = {"alpha": recipes[name].alpha} if recipes[name].tree == "extensive" else {}
            click.echo(json.dumps({"name": name, **alpha, **asdict(measures), "tree": as_nested(root)}))
        else:
            click.echo(f"{printable(name)}\n{tree_text(root, counts)}\n")
            rows.append([name, measures.nodes, measures.height, *(f"{x:.3f}" for x in astuple(measures)[2:])])
    if not as_json:
        click.echo(table(rows))
