"""`ehtnn tree`: build, draw and measure trees without training."""

import json
import re
from collections import Counter
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

import click

from ehtnn.cli.commands.options import json_option
from ehtnn.corpora import read_corpus
from ehtnn.text import printable, table
from ehtnn.writing import write_text
from ehtnn_trainer.cli import options
from ehtnn_trainer.data.counts import read_counts
from ehtnn_trainer.data.labels import check_labels
from ehtnn_trainer.data.selection import row_filter, select
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.settings import CLIP_SETTINGS, SEARCH_SETTINGS
from ehtnn_trainer.trees.arrange import tree_for
from ehtnn_trainer.trees.drawing import tree_text, trees_svg
from ehtnn_trainer.trees.measures import measure_tree
from ehtnn_trainer.trees.search import search_tree
from ehtnn_trainer.trees.user_tree import as_nested


@click.command()
@click.argument("data", nargs=-1, type=Path)
@click.option("--counts", "counts_file", type=Path, help="A table of label,count to use in place of DATA.")
@click.option(
    "--tree", "kinds", metavar="KIND", multiple=True, help=f"{options.TREE_HELP} Repeat it to compare."
)
@click.option("--alpha", "alphas", type=float, multiple=True, help="One or more, for extensive trees.")
@click.option("--head", type=int, help="For a head-and-tail tree. The default is 5.")
@options.search_options
@options.recipe_options
@click.option("--svg", type=Path, help="Also draw the trees in this file.")
@click.option("--overwrite", is_flag=True, help="Replace that file.")
@json_option
def tree(
    data: tuple[Path, ...],
    counts_file: Path | None,
    kinds: tuple[str, ...],
    alphas: tuple[float, ...],
    svg: Path | None,
    overwrite: bool,
    as_json: bool,
    **settings: Any,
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
    base = options.given_recipe(**settings)
    if counts_file:
        if chosen := [name for name in base.changes() if name in (*CLIP_SETTINGS, "keep", "drop")]:
            raise click.UsageError(f"{chosen[0]} chooses clips, so it needs DATA. Or edit the counts.")
        counts = read_counts(counts_file)
    else:
        corpus = select(read_corpus(data, base.columns, base.renamed_columns), base).without_test_list()
        counts = Counter(clip.label for clip in filter(row_filter(corpus.clips, base), corpus.clips))
    check_labels([counts], base.label_mix)
    recipes = _recipes(base, kinds, alphas)
    found = {name: search_tree(counts, recipe) for name, recipe in recipes.items() if recipe.tree == "search"}
    trees = {name: found[name].root if name in found else tree_for(counts, recipes[name]) for name in recipes}
    if svg:
        write_text(svg, trees_svg(trees, counts))
    rows: list[list[object]] = [["", "nodes", "height", "expected depth", "WH bits", "WH normalised", "WG"]]
    for name, root in trees.items():
        measures = measure_tree(root, counts)
        if as_json:
            alpha = {"alpha": recipes[name].alpha} if recipes[name].tree == "extensive" else {}
            search = (
                {key: value for key, value in vars(found[name]).items() if key != "root"}
                if name in found
                else {}
            )
            click.echo(
                json.dumps({"name": name, **alpha, **search, **asdict(measures), "tree": as_nested(root)})
            )
        else:
            click.echo(f"{found.get(name) or printable(name)}\n{tree_text(root, counts)}\n")
            rows.append([name, measures.nodes, measures.height, *(f"{x:.3f}" for x in astuple(measures)[2:])])
    if not as_json:
        click.echo(table(rows))


def _recipes(base: Recipe, kinds: tuple[str, ...], alphas: tuple[float, ...]) -> dict[str, Recipe]:
    """By the name that each tree is shown under. A setting of the search asks for one."""
    plain = Recipe().overridden(base.changes() | dict.fromkeys(SEARCH_SETTINGS))
    wanted = {kind: options.tree_setting(kind) for kind in (*(["extensive"] if alphas else []), *kinds)}
    if plain != base:
        wanted["search"] = "search"
    recipes: dict[str, Recipe] = {}
    for name, kind in (wanted or {base.tree if isinstance(base.tree, str) else "own": base.tree}).items():
        if kind == "extensive":
            recipes |= {f"alpha {a:g}": replace(plain, tree=kind, alpha=a) for a in alphas or [base.alpha]}
        else:
            recipes[name] = replace(base if kind == "search" else plain, tree=kind)
    return recipes
