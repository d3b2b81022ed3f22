"""Five folds of an accent corpus, each speaker in one: a model is trained, exported and scored for each."""

import json
import logging
from collections import Counter
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

import ehtnn
import ehtnn_models
from ehtnn.inference.router import route
from ehtnn.text import table
from ehtnn_exporter.options import BUNDLE_FOLDER
from ehtnn_trainer import read_recipe
from ehtnn_trainer.data.dataset import load_pool
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.selection import select
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.data.splits import Split
from ehtnn_trainer.families.choice import family_of
from ehtnn_trainer.runs.pipeline import make_run
from ehtnn_trainer.runs.preparing import dataset_for
from ehtnn_trainer.runs.run_record import RunRecord

RECIPE = Path(ehtnn_models.__file__).parent / "accents" / "recipe.toml"
_FOLDS, _LARGEST = 5, 5
_ABSENT = 1e-9


def _answers(bundle: Path, test: list[Recording], mixes: dict[str, dict[str, float]]) -> list[dict[str, str]]:
    """The encoder embeds each clip once. The tree is routed under each label mix, as `load` would set it."""
    model = ehtnn.load(bundle)
    trees = {"default": model.manifest.trees} | {
        name: model.manifest.with_label_mix({x: mix[x] for x in model.labels}).trees
        for name, mix in mixes.items()
    }
    rows = []
    for item in test:
        result, logits = model.explain(item.samples())
        by_mix = {
            name: route(each, logits.__getitem__).label if result.path else result.label
            for name, each in trees.items()
        }
        rows.append({"truth": item.label, "doubt": result.doubt or "none", **by_mix})
    return rows


@click.command()
@click.argument("data", type=Path)
@click.option(
    "-o", "--output", type=Path, required=True, help="For each fold's run. Finished folds are kept."
)
@click.option("--config", type=Path, default=RECIPE, help="The default is the shipped model's recipe.")
def main(data: Path, output: Path, config: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    recipe, sources = read_recipe(config), Sources.of(data)
    pool = load_pool(select(sources.read(recipe), recipe), recipe)
    clips, counts = pool.recordings, Counter(item.label for item in pool.recordings)
    largest = [label for label, _ in counts.most_common(_LARGEST)]
    labels, speakers = [item.label for item in clips], [item.clip.group for item in clips]
    family = family_of(recipe, pool)
    rows: list[dict[str, str]] = []
    splitter = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=0)
    for fold, sides in enumerate(splitter.split(labels, labels, speakers)):
        run, (training, test) = output / f"fold{fold}", ([clips[i] for i in side] for side in sides)
        if not (run / BUNDLE_FOLDER).exists():
            dataset = dataset_for(family, pool, Split(training, [], True, []))
            make_run(family, dataset, run, RunRecord.of(sources, recipe, family.name, dataset))
        if not (saved := run / "answers.json").exists():
            mixes = {
                "corpus": {label: float(n) for label, n in Counter(item.label for item in training).items()},
                "largest": {label: 1.0 if label in largest else _ABSENT for label in counts},
            }
            saved.write_text(json.dumps(_answers(run / BUNDLE_FOLDER, test, mixes)))
        rows += json.loads(saved.read_bytes())

    def recall(label: str, mix: str) -> float:
        return fmean(row[mix] == label for row in rows if row["truth"] == label)

    by_label = [
        [
            label,
            n,
            len({s for x, s in zip(labels, speakers, strict=True) if x == label}),
            *(f"{recall(label, mix):.1%}" for mix in ("default", "corpus", "largest")),
        ]
        for label, n in counts.most_common()
    ]
    click.echo(
        table([["recall of", "clips", "speakers", "default mix", "corpus mix", "five largest"], *by_label])
    )
    click.echo(f"\nLargest class: {max(counts.values()) / len(clips):.1%}")
    for mix in ("corpus", "default"):
        click.echo(f"Accuracy under the {mix} mix: {fmean(row[mix] == row['truth'] for row in rows):.1%}")
    click.echo(f"Macro recall among the five largest: {np.mean([recall(x, 'largest') for x in largest]):.1%}")
    for doubt in sorted({row["doubt"] for row in rows}):
        right = [row["default"] == row["truth"] for row in rows if row["doubt"] == doubt]
        click.echo(
            f"Doubt {doubt!r}: {len(right) / len(rows):.1%} of clips, of which {fmean(right):.1%} are right"
        )


if __name__ == "__main__":
    main()
