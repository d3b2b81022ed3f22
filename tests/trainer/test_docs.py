"""The manual against the code."""

import re
from dataclasses import fields

import pytest

import ehtnn
from ehtnn.bundle.manifest_json import parse_manifest
from ehtnn_trainer import Recipe, read_recipe
from helpers import PAGES, PROJECT


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def test_the_files_that_the_architecture_page_names_exist():
    page = (PROJECT / "docs/architecture.md").read_text("utf-8")
    packages = [PROJECT, *PROJECT.glob("*/ehtnn*")]
    for heading, text in re.findall(r"^### (.*)\n((?:(?!#).*\n)*)", page, re.MULTILINE):
        roots = (
            [PROJECT, *(PROJECT / x for x in re.findall("`(.*)`", heading))] if "`" in heading else packages
        )
        names = re.findall(r"`([\w/.]+(?:\.py|\.json|/))`", text)
        assert names
        assert [name for name in names if not any((root / name).exists() for root in roots)] == []


def test_every_recipe_setting_is_documented():
    manual = (PROJECT / "docs/recipes.md").read_text("utf-8")
    assert [item.name for item in fields(Recipe) if f"`{item.name}`" not in manual] == []


def test_the_shipped_model_was_trained_by_its_recipe():
    recipe = read_recipe(PROJECT / "models/ehtnn_models/commands/recipe.toml")
    assert Recipe(**ehtnn.load("commands").manifest.provenance["recipe"]) == recipe


def test_the_accents_model_ships_its_nodes_by_its_recipe_and_no_encoder():
    folder = PROJECT / "models/ehtnn_models/accents"
    manifest = parse_manifest((folder / "bundle/manifest.json").read_bytes())
    assert Recipe(**manifest.provenance["recipe"]) == read_recipe(folder / "recipe.toml")
    assert sum(file.stat().st_size for file in folder.rglob("*.*")) < 200_000
    with pytest.raises(ehtnn.BundleError, match="ehtnn build accents"):
        ehtnn.load("accents")
