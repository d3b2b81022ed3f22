"""The manual against the code."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

import ehtnn
from ehtnn.manifest_json import parse_manifest
from ehtnn_trainer import Recipe, read_recipe
from ehtnn_trainer.recipe import parse_settings

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *PROJECT.glob("docs/*.md"), *PROJECT.glob("models/*/*/*.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_recipe_setting_is_documented():
    manual = (PROJECT / "docs/recipes.md").read_text("utf-8")
    assert [item.name for item in fields(Recipe) if f"`{item.name}`" not in manual] == []


def test_the_runtime_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(PROJECT)
    exec(re.search(r"```python\n(.*?)```", Path("docs/runtime.md").read_text("utf-8"), re.DOTALL)[1], {})
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()][:3] == ["yes", "yes", "no"]


def test_the_shipped_model_was_trained_by_its_recipe():
    folder = PROJECT / "models/ehtnn_models/commands"
    later = parse_settings(re.findall(r"--set '?([^\s']+)", (folder / "MODEL_CARD.md").read_text("utf-8")))
    recipe = read_recipe(folder / "recipe.toml").overridden(later)
    assert Recipe(**ehtnn.load("commands").manifest.provenance["recipe"]) == recipe


def test_the_accents_model_ships_its_nodes_by_its_recipe_and_no_encoder():
    folder = PROJECT / "models/ehtnn_models/accents"
    manifest = parse_manifest((folder / "bundle/manifest.json").read_bytes())
    assert Recipe(**manifest.provenance["recipe"]) == read_recipe(folder / "recipe.toml")
    assert sum(file.stat().st_size for file in folder.rglob("*.*")) < 200_000
    with pytest.raises(ehtnn.BundleError, match="ehtnn build accents"):
        ehtnn.load("accents")
