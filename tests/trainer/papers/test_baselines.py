"""The papers' own systems, in this process."""

from dataclasses import replace
from itertools import product

import keras
import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.inference.router import route
from ehtnn_trainer import Recipe, train, update
from ehtnn_trainer.data import synthetic
from ehtnn_trainer.data.decoding import at_rate
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.families.thesis import nodes as thesis_nodes
from ehtnn_trainer.papers.baselines import intent_report
from ehtnn_trainer.papers.baselines.grid_features import SAMPLE_RATE, grid, grid_features
from ehtnn_trainer.papers.baselines.resampling import resampled
from ehtnn_trainer.papers.comparison.systems import choose_systems
from ehtnn_trainer.runs.preparing import prepare
from helpers import RATE, scene, tone, write_tones


def test_the_grid_holds_each_cells_mean_and_deviation_at_any_length():
    picture = np.random.default_rng(0).normal(size=(20, 35)).astype(np.float32)
    cells = [cell for rows in np.split(picture, 5) for cell in np.split(rows, 5, axis=1)]
    assert grid(picture, 5) == pytest.approx([c.mean() for c in cells] + [c.std() for c in cells], abs=1e-5)
    assert np.isfinite(grid(picture[:, :2], 10)).all()


@pytest.mark.parametrize("features", ["mel", "mfcc"])
def test_silence_at_the_ends_is_trimmed(features):
    word = np.concatenate([tone("low", rate=SAMPLE_RATE), tone("high", rate=SAMPLE_RATE)])
    short, long = (grid_features(np.pad(word, 512 * hops), features, 7) for hops in (8, 200))
    assert short.shape == (98,) and short == pytest.approx(long, abs=1e-3)


@pytest.mark.parametrize(("kind", "each"), [("over", 30), ("smote", 30), ("under", 1)])
def test_resampling_evens_out_even_a_class_of_one_clip(kind, each):
    rows, labels = np.random.default_rng(0).normal(size=(39, 4)), np.repeat([0, 1, 2], [30, 8, 1])
    new_rows, new_labels = resampled(rows, labels, kind, 0)
    assert np.bincount(new_labels).tolist() == [each] * 3
    assert (len(np.unique(new_rows, axis=0)) > len(rows)) == (kind == "smote")


def test_the_forest_search_is_the_papers_grid_without_its_repeats(monkeypatch):
    monkeypatch.setattr(intent_report, "TREE_COUNTS", (2, 5))
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(300, 6)), random.integers(3, size=300)
    searched = {f.predict_proba(rows).tobytes() for _, f in intent_report.FOREST.candidates(rows, labels, 1)}
    whole = set()
    for criterion, depth, count in product(["gini", "entropy"], [5, 10, 15, 50, 100, None], [2, 5]):
        forest = intent_report.FOREST.make(
            {"criterion": criterion, "max_depth": depth, "n_estimators": count}, 1
        )
        whole.add(forest.fit(rows, labels).predict_proba(rows).tobytes())
    assert searched == whole


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    synthetic.write_corpus(folder / "train", {"eye": 60, "you": 30, "way": 15})
    synthetic.write_corpus(folder / "test", dict.fromkeys(["eye", "you", "way"], 10), range(100, 120))
    soundfile.write(folder / "train/eye/faint.wav", scene(1, {}, hiss=0.0005), RATE)
    return folder


@pytest.mark.parametrize(
    "name", ["flat-svm", "bhtnn-svm", "grid-svm:features=mfcc", "grid-forest:resampling=smote"]
)
def test_each_classical_system_learns_and_routes_one_clip_as_it_does_many(words, monkeypatch, name):
    monkeypatch.setattr(intent_report, "TREE_COUNTS", (20,))
    system = choose_systems([name])[1]
    recipe = system.recipe(Recipe())
    model = system.classical_learner()(prepare(Sources.of(words / "train"), recipe).dataset, recipe)
    test = at_rate(prepare(Sources.of(words / "test"), recipe).dataset.split.training, model.sample_rate)
    alone = [model.classify(item.samples()).label for item in test]
    assert alone == [route(model.trees, row.get).label for row in model.all_logits(i.samples() for i in test)]
    assert np.mean([label == item.label for label, item in zip(alone, test, strict=True)]) > 0.6
    assert model.trees["label"].root.height == (2 if name == "bhtnn-svm" else 1)


def test_only_training_folds_are_resampled_and_inaudible_clips_are_dropped(words, monkeypatch):
    fitted, scored = [], []

    class Spy:
        def fit(self, rows, labels):
            fitted.append(np.bincount(labels))
            return self

        def score(self, rows, labels):
            scored.append(np.bincount(labels))
            return 0

    spy = intent_report.Learner(lambda *_: Spy(), lambda rows, labels, _: [({}, Spy().fit(rows, labels))], {})
    recipe = Recipe(from_scratch=True, tree="flat", resampling="over")
    intent_report.fit_intent_report(prepare(Sources.of(words / "train"), recipe).dataset, recipe, spy)
    assert all(len(set(counts)) == 1 for counts in fitted)
    assert len(set(scored[0])) == 3 and fitted[0][0] + scored[0][0] == fitted[-1][0] == 60


def test_the_thesis_schedule_lowers_the_rate_stops_early_and_keeps_the_best_epoch(tmp_path, monkeypatch):
    accuracies, rates = iter([0.3, 0.6, 0.5, *[0.6] * 40]), []

    def run_epoch(model, task, recipe, epoch):
        if epoch == 9 and None not in rates:
            rates.append(None)
            raise KeyboardInterrupt
        rates.append(round(float(model.optimizer.learning_rate), 6))
        model.weights[-1].assign([epoch, 0])
        return 1.0

    monkeypatch.setattr(thesis_nodes, "_run_epoch", run_epoch)
    monkeypatch.setattr(thesis_nodes, "_accuracy", lambda *_: next(accuracies))
    network = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2)])
    arguments = network, thesis_nodes._Task(None, None, None, None, False, 40), Recipe(), tmp_path / "node"
    with pytest.raises(KeyboardInterrupt):
        thesis_nodes._fit_node(*arguments)
    assert len(thesis_nodes._fit_node(*arguments).curve) == 17
    assert [rate for rate in rates if rate] == [0.001] * 7 + [0.0005] * 5 + [0.00025] * 5
    assert network.get_weights()[-1][0] == 2
    assert thesis_nodes._fit_node(*arguments).curve[-1][0] == 17 and len(rates) == 18  # It is finished.


def test_a_tree_of_thesis_nodes_runs_in_the_runtime_and_an_update_keeps_a_node(tmp_path):
    data = write_tones(tmp_path / "data", 3, 0.4, ["a", "b", "c"])
    recipe = Recipe(nodes="thesis", tree=["a", ["b", "c"]], epochs=10, batch_size=4, refit=False)
    first = train(data, tmp_path / "run", recipe)
    for engine in ("litert", "onnx"):
        model = ehtnn.load(first.bundle, engine=engine)
        heard = model.classify(
            scene(3, {0.2: "high", 2: "low"}) * np.linspace(0.3, 1, 3 * RATE), sample_rate=RATE
        )
        assert (heard.label, heard.path) == ("c", ("n0", "n1"))
    assert {stage.input.max_frames for stage in model.manifest.stages.values()} == {128}
    network = keras.saving.load_model(tmp_path / "run/float/stage1.keras")
    assert [layer.filters for layer in network.layers if hasattr(layer, "filters")] == [16, 32, 32, 64, 64]

    soundfile.write(data / "a/new.wav", scene(3, {0.5: "low"}), RATE)
    soundfile.write(data / "a/newer.wav", scene(3, {0.55: "low"}), RATE)
    manifest = ehtnn.load(update(tmp_path / "run", tmp_path / "next").bundle).manifest
    assert list(manifest.provenance["learning_curves"]) == ["n0"]
    assert len(manifest.provenance["learning_curves"]["n0"]) == 2
    kept = keras.saving.load_model(tmp_path / "next/float/stage1.keras")
    assert all(map(np.array_equal, network.get_weights(), kept.get_weights()))


def test_the_thesis_window_can_be_the_loud_part(tmp_path):
    data, recipe = write_tones(tmp_path, 3, 0.4, ["a", "b"]), Recipe(nodes="thesis")
    assert prepare(Sources.of(data), recipe).dataset.mode.windows == "first"
    assert prepare(Sources.of(data), replace(recipe, windows="speech")).dataset.mode.windows == "speech"
