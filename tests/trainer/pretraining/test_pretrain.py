"""`ehtnn pretrain`, with a tiny network on synthetic speech."""

import logging
from dataclasses import replace

import keras
import numpy as np
import pytest

import ehtnn
from ehtnn.creating.pretrained import Pretrained
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.pretraining import loop
from ehtnn_trainer.pretraining.network import Shape, Trunk
from ehtnn_trainer.pretraining.streaming_model import streaming_model
from ehtnn_trainer.pretraining.weights import assign_weights, read_weights, shape_of
from ehtnn_trainer.runs import pretraining
from helpers import PROJECT, invoke_cli, one_error

SPEECH = PROJECT / "tests/speech"
SHAPE = Shape(48, 1)


def some_frames(count):
    return np.random.default_rng(0).normal(-5, 3, (1, count, 40)).astype(np.float32)


@pytest.mark.usefixtures("few_examples")
def test_pretraining_resumes_and_exports_a_trunk_that_create_takes(tmp_path, monkeypatch, caplog):
    plan = pretraining.Plan(
        [SPEECH / "transcripts.csv"], tmp_path / "trunk", 0.04, 2, 0.004, 1, width=48, blocks=1
    )
    steps, save = [], loop.save_checkpoint

    def saving(path, model, history):
        save(path, model, history)
        steps.append(history.curve[-1][0])
        if len(steps) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECKPOINT_STEPS", 2)
    monkeypatch.setattr(loop, "save_checkpoint", saving)
    caplog.set_level(logging.INFO, "ehtnn.trainer")
    with pytest.raises(KeyboardInterrupt):
        pretraining.pretrain(plan)
    assert not plan.output.exists()
    facts = pretraining.pretrain(plan)
    assert steps == [2, 4] and "Resuming" in caplog.text
    assert [path.name for path in tmp_path.iterdir()] == ["trunk"]
    assert facts["data"]["training"]["speakers"] == 7 and facts["augmented_hours"] == 0.046
    assert min(facts["phone_error_rate"].values()) > 0.5

    weights, exported = read_weights(plan.output / "weights.npz"), Pretrained(plan.output).trunk
    whole = Trunk(shape_of(weights), exported.classes).whole(None, 40)
    assign_weights(whole, weights)
    wanted = keras.ops.convert_to_numpy(keras.ops.log_softmax(whole(some_frames(600))))[0]
    assert (
        np.abs(exported.rows(some_frames(600)[0])[:, : exported.classes] - wanted).max() < 0.1 * wanted.std()
    )

    clips = ["--clips", SPEECH / "phrases"]
    result = invoke_cli("create", "good morning", *clips, "--trunk", plan.output, "-o", tmp_path / "model")
    assert result.returncode == 0, result.stderr
    assert ehtnn.load(tmp_path / "model").manifest.provenance["trunk"] == facts

    further = replace(plan, output=tmp_path / "further", start_from=plan.output, width=None, blocks=None)
    with pytest.raises(RecipeError, match="has a width of 48"):
        pretraining.pretrain(replace(further, width=96))
    started = []

    def stopping(model, mixer, schedule, checkpoint, validate):
        started.append((checkpoint.name, {x.path: x.numpy() for x in model.weights}))
        raise KeyboardInterrupt

    monkeypatch.setattr(pretraining, "fit_trunk", stopping)
    for each in (further, replace(plan, overwrite=True), replace(plan, overwrite=True, blocks=2)):
        with pytest.raises(KeyboardInterrupt):
            pretraining.pretrain(each)
    assert len({name for name, _ in started}) == 3
    assert all(np.array_equal(value, weights[name]) for name, value in started[0][1].items())


def test_the_streaming_network_equals_the_whole_one():
    keras.utils.set_random_seed(0)
    network, frames = Trunk(SHAPE, 12), some_frames(120)
    wanted = keras.ops.log_softmax(network.whole(None, 40)(frames, training=False))
    model = streaming_model(network, (np.zeros((64, 48), "f"), np.zeros(48, "f")), 40)
    state, parts = np.zeros((1, model.inputs[1].shape[1]), "f"), []
    for chunk in np.split(frames, [8, 16, 88], axis=1):
        rows, state = model([chunk[..., None], keras.ops.convert_to_numpy(state)])
        parts.append(np.asarray(rows)[..., :12])
    assert np.allclose(np.concatenate(parts, axis=1), wanted, atol=1e-4)


def test_a_missing_corpus_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "does not exist" in one_error(invoke_cli("pretrain", "nowhere", "-o", "trunk"))
    assert not any(tmp_path.iterdir())
