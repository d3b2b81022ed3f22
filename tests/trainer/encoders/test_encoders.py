import json
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.cli.main import main
from ehtnn.inference.router import label_probabilities
from ehtnn_exporter.environment import require_keras
from ehtnn_trainer import Recipe, RecipeError, evaluate, train, update
from ehtnn_trainer.encoders.checkpoint import find_checkpoint
from ehtnn_trainer.encoders.probe import Examples, fit_probes
from helpers import PROJECT, TEN_COMMANDS

COUNTS = {"bass": 40, "tenor": 20, "alto": 12, "treble": 10}
PITCHES = {"bass": 250, "tenor": 600, "alto": 1_300, "treble": 2_600, "shrill": 5_000}

require_keras("The tests")


def whistle(label, random, seconds=1):
    """An encoder of random weights can tell pitches apart, but not words."""
    sound, time = random.normal(0, 0.001, seconds * 16_000), np.arange(random.integers(5_000, 8_000)) / 16_000
    pitch = PITCHES[label] * random.uniform(0.95, 1.05)
    sound[len(sound) // 4 :][: len(time)] += (
        0.3 * np.sin(2 * np.pi * pitch * time) * np.hanning(len(time)) ** 0.3
    )
    return sound.astype("f")


def write_whistles(folder, counts, seed):
    random = np.random.default_rng(seed)
    for label, count in counts.items():
        (folder / label).mkdir(parents=True)
        for take in range(count):
            soundfile.write(folder / label / f"{take}.wav", whistle(label, random), 16_000)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    write_whistles(folder / "data", COUNTS, 0)
    write_whistles(folder / "test", dict.fromkeys(COUNTS, 12), 1)
    return folder


@pytest.fixture(scope="module")
def run(corpus, toy_whisper):
    options = ["--encoder", str(toy_whisper), "--from-scratch", "--tree", "binary", "--set", "refit=false"]
    result = CliRunner().invoke(main, ["train", f"{corpus}/data", "-o", f"{corpus}/run", *options])
    assert result.exit_code == 0, result.output
    return corpus / "run"


@pytest.mark.parametrize("engine", ["litert", "onnx"])
def test_an_encoder_is_the_trunk_of_a_tree_that_labels_new_clips_at_any_length_and_gain(run, corpus, engine):
    model = ehtnn.load(run, engine=engine)
    assert model.manifest.trees["label"].root.height == 3
    assert evaluate(model, corpus / "test").scores.accuracy > 0.8
    word = whistle("alto", np.random.default_rng(9), 3)
    sounds = [word, word[8_000:24_000], word / 30]
    assert [model.classify(x, sample_rate=16_000).label for x in sounds] == ["alto"] * 3
    stream = model.stream()
    assert [event.label for event in stream.feed(word) + stream.flush()] == ["alto"]


def test_its_weights_are_int8_and_the_bundle_names_no_folder(run, toy_whisper):
    manifest = ehtnn.load(run).manifest
    precisions = {
        name: {f.precision for f in stage.files.values()} for name, stage in manifest.stages.items()
    }
    assert precisions == {"encoder": {"int8-weights"}, **{f"n{i}": {"float32"} for i in range(3)}}
    assert str(toy_whisper) not in (run / "model/manifest.json").read_text()
    import onnx

    stored = onnx.load(run / "model/stage0.onnx").graph.initializer
    assert sum(np.prod(x.dims) for x in stored if x.data_type == onnx.TensorProto.UINT8) > 30_000


def test_a_run_exports_again_without_the_encoders_folder_and_an_update_adds_a_label(run, tmp_path):
    result = CliRunner().invoke(main, ["export", str(run), "-o", f"{tmp_path}/a.zip", "--format", "tflite"])
    assert result.exit_code == 0, result.output
    write_whistles(tmp_path / "more", {"shrill": 15}, 2)
    word = whistle("shrill", np.random.default_rng(9))
    assert (
        ehtnn.load(update(run, tmp_path / "next", tmp_path / "more").bundle)
        .classify(word, sample_rate=16_000)
        .label
        == "shrill"
    )


def test_shipped_nodes_build_into_the_same_model(run, corpus, toy_whisper, tmp_path, monkeypatch):
    import ehtnn_models
    from ehtnn_exporter.trained import load_trained
    from ehtnn_trainer.encoders.shipping import save_nodes

    trained = load_trained(run / "float")
    provenance = {**trained.manifest.provenance, "recipe": {"encoder": str(toy_whisper)}}
    (tmp_path / "toy").mkdir()
    save_nodes(replace(trained, manifest=replace(trained.manifest, provenance=provenance)), tmp_path / "toy")
    monkeypatch.setattr(ehtnn_models, "__file__", str(tmp_path / "__init__.py"))
    with pytest.raises(ehtnn.BundleError, match="ehtnn build toy"):
        ehtnn.load("toy")
    result = CliRunner().invoke(main, ["build", "toy", "--format", "tflite", "-o", f"{tmp_path}/copy"])
    assert result.exit_code == 0, result.output
    clip = next((corpus / "test/alto").iterdir())
    answers = [ehtnn.load(name).classify(clip) for name in (run, "toy", tmp_path / "copy")]
    assert answers[0] == answers[1] == answers[2]


def test_a_tree_of_nodes_gives_just_the_probes_probabilities():
    from ehtnn_trainer.encoders.nodes import _node
    from ehtnn_trainer.encoders.probe import Probe
    from helpers import label_tree

    random, tree = np.random.default_rng(0), label_tree(["d", ["a", ["c", "b"]], "e"])
    probe = Probe(range(1), *(random.normal(size=shape).astype("f") for shape in ((6, 5), 5)))
    features = random.normal(size=(1, 6)).astype("f")
    logits = {
        node.name: np.ravel(_node(node, tree.root, probe)(features)).tolist() for node in tree.root.walk()
    }
    chances, odds = label_probabilities(tree, logits.__getitem__), np.exp(probe.logits(features)[0])
    assert [chances[label] for label in "abcde"] == pytest.approx(odds / odds.sum(), rel=1e-4)


@pytest.mark.parametrize("cue", ["voice", "distance"])
def test_a_phrase_that_training_never_saw_is_unknown_though_its_voice_is_the_users(cue, monkeypatch):
    """The negatives are in other voices. Early layers hold the voice, and the last two the word."""
    from ehtnn.bundle.manifest import Mode
    from ehtnn.inference.router import route
    from ehtnn_trainer.encoders import nodes
    from helpers import label_tree

    random, tree = np.random.default_rng(0), label_tree(["_unknown_", ["a", "b"]])
    voice, words = random.normal(size=60), random.normal(size=(83, 60))

    def embeddings(word, is_user, count):
        rows = random.normal(0, 0.5, (count, 4, 60))
        rows[:, :2] += is_user * 2 * voice + 0.5 * word
        rows[:, 2:] += word + is_user * 0.3 * voice
        return rows

    rows = np.concatenate(
        [*(embeddings(x, 0, 1) for x in words[3:]), *(embeddings(x, 1, 15) for x in words[:2])]
    )
    examples = Examples.of(rows, np.repeat([0, 1, 2], [80, 15, 15]), range(110), 3)
    split = SimpleNamespace(training=[], held_out=[])
    counts = {"label": {"_unknown_": 80, "a": 15, "b": 15}}
    dataset = SimpleNamespace(
        examples=split, split=split, mode=Mode("events", 1), counts=counts, speaker_counts={}
    )
    monkeypatch.setattr(
        nodes, "find_checkpoint", lambda _: SimpleNamespace(layers=4, hub=None, frontend=None)
    )
    monkeypatch.setattr(nodes, "pooled_encoder", lambda *_: None)
    monkeypatch.setattr(
        nodes, "EmbeddingExtractor", lambda *_: SimpleNamespace(examples=lambda *_: [examples])
    )
    fitted = nodes.fit_encoder_nodes(dataset, {"label": tree.root}, Recipe())
    first, last = fitted.provenance["encoder_layers"]

    def labels(word):
        features = embeddings(word, 1, 10)[:, first - 1 : last].reshape(10, -1).astype("f")
        logits = {name: np.array(fitted.networks[name](features)).tolist() for name in tree.decisions}
        return {route({"": tree}, lambda node, i=i: logits[node][i]).label for i in range(10)}

    assert (labels(words[0]), labels(words[1])) == ({"a"}, {"b"})
    # The second lies on the probe's side for "a", and far from its clips.
    assert labels(words[2] if cue == "voice" else words[0] + 7 * words[2] - 2 * words[1]) == {"_unknown_"}


def test_the_layer_is_chosen_by_unseen_speakers_and_not_by_knowing_voices():
    """The last layers tell speakers apart, and so their labels. Only layer 2 holds the label itself."""
    random = np.random.default_rng(0)
    speakers = np.repeat(np.arange(24), 10)
    labels, embeddings = speakers % 3, random.normal(size=(240, 6, 40))
    embeddings[:, 2, :3] += 2.5 * np.eye(3)[labels]
    embeddings[:, 4:] += 3 * random.normal(size=(24, 2, 40))[speakers]
    (probe,) = fit_probes([Examples.of(embeddings, labels, speakers.tolist(), 3)])
    assert 2 in probe.layers


def test_a_teacher_labels_speech_by_itself_and_leaves_a_small_model(
    corpus, toy_whisper, tmp_path, monkeypatch
):
    from ehtnn_trainer.encoders import chunks, teacher

    monkeypatch.setattr(chunks, "_FEWEST_CHUNKS", 30)
    monkeypatch.setattr(chunks, "_MOST_SPLICES", 50)
    targets, prepare = [], teacher.distillation_targets
    monkeypatch.setattr(
        teacher, "distillation_targets", lambda *a: targets.append(prepare(*a)) or targets[-1]
    )
    write_whistles(tmp_path / "few", dict.fromkeys(COUNTS, 6), 3)
    write_whistles(tmp_path / "speech", dict.fromkeys(COUNTS, 30), 4)
    recipe = Recipe(
        teacher=str(toy_whisper), from_scratch=True, steps=120, batch_size=24, width=0.5, refit=False
    )
    model = ehtnn.load(
        train(tmp_path / "few", tmp_path / "run", recipe, unlabelled=tmp_path / "speech").bundle
    )
    assert model.manifest.provenance["distilled_chunks"] == 30 + 120 + 50
    assert (
        np.mean(
            targets[0].soft_labels[0][30:150].argmax(axis=1)
            == _true_labels(targets[0].chunks[30:150], tmp_path / "speech")
        )
        > 0.7
    )
    assert [stage.hub for stage in model.manifest.stages.values()] == [None]
    assert evaluate(model, corpus / "test").scores.accuracy > 0.8


@pytest.mark.parametrize("deeper", ["trunk", "whisper"])
def test_a_deep_node_mends_a_first_level_that_has_learnt_nothing(
    deeper, corpus, toy_whisper, tmp_path, monkeypatch
):
    from ehtnn_trainer.encoders.deep import trunk_head

    monkeypatch.setattr(trunk_head, "_FEWEST_STEPS", 60)
    data = PROJECT / "tests/speech/phrases" if deeper == "trunk" else corpus / "data"
    name = deeper if deeper == "trunk" else str(toy_whisper)
    recipe = Recipe(
        deeper=name, from_scratch=True, steps=1, width=0.25, tree="flat", refit=False, held_out=0.25
    )
    result = train(data, tmp_path / "run", recipe)
    assert result.held_out.scores.accuracy > 0.85

    def run(*arguments):
        done = CliRunner().invoke(main, [*map(str, arguments)])
        assert done.exit_code == 0, done.output
        return done.stdout

    options = ["--data", data, "--engine", "onnx", "--json", "--plot", tmp_path / "a.svg"]
    first, *_, last = map(json.loads, run("sweep", "--model", result.bundle, *options).splitlines())
    assert (first["deeper"], last["deeper"]) == (0, 1) and last["accuracy"] > first["accuracy"] + 0.3
    assert (tmp_path / "a.svg").exists()
    source = tmp_path / "run" if deeper == "trunk" else result.bundle
    run("export", source, "--no-deep-stages", "--format", "tflite", "-o", tmp_path / "small")
    assert sorted(x.name for x in (tmp_path / "small").iterdir()) == ["manifest.json", "stage0.tflite"]
    assert not ehtnn.load(tmp_path / "small").manifest.deep_nodes


def test_the_trunk_embeds_a_phrase_nearest_to_the_same_phrase_in_another_voice():
    from ehtnn_trainer.encoders.trunk import trunk_embeddings

    files = sorted(PROJECT.glob("tests/speech/phrases/*/*.opus"))
    rows = trunk_embeddings(([read_audio(file, 16_000)] for file in files), len(files))[:, 0].astype("f")
    nearest = np.linalg.norm(rows[:, None] - rows, axis=2).argsort(axis=1)[:, 1]
    assert np.mean([files[at].parent == file.parent for at, file in zip(nearest, files, strict=True)]) > 0.75


def _true_labels(pieces, folder):
    from ehtnn.corpora import read_corpus
    from ehtnn_trainer.data.decoding import decode

    labels = {item.digest: item.label for item in decode(read_corpus(folder).clips, 16_000)[0]}
    return [sorted(COUNTS).index(labels[item.digest]) for item in pieces]


def test_the_teachers_soft_labels_and_hints_reach_the_loss_only_where_they_exist():
    from ehtnn.tree import Node
    from ehtnn_trainer.training.losses import tree_losses

    losses = tree_losses({"tree0": [0.0] * 3}, [Node("n", ("_unknown_", "a", "b"))])
    logs = np.log([[0.6, 0.3, 0.1]] * 2, dtype="f")
    for name, targets, outputs, expected in (
        ("tree0", [1, 0, 0], logs, -np.log(0.6)),
        ("distilled0", [0, 1, 0], logs, -np.log(0.75)),
        ("hints", [3, 1], np.ones((2, 2), "f"), 2),
    ):
        with_and_without = np.array([targets, np.zeros_like(targets)], "f")
        assert np.array(losses[name](with_and_without, outputs)) == pytest.approx([expected, 0], rel=1e-4)


def test_mistakes_are_refused_before_any_work(corpus, toy_whisper, tmp_path):
    def error(*options):
        result = CliRunner().invoke(
            main, ["train", f"{corpus}/data", "-o", f"{tmp_path}/run", *map(str, options)]
        )
        assert result.exit_code == 1
        return result.output

    assert "Did you mean 'whisper-tiny'" in error("--encoder", "wisper-tiny")
    assert "only one" in error("--encoder", toy_whisper, "--teacher", toy_whisper)
    assert "--teacher" in error("--unlabelled", corpus / "test")
    assert "has no config.json" in error("--teacher", corpus)
    assert not (tmp_path / "run").exists()
    damaged = shutil.copytree(toy_whisper, tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes((damaged / "model.safetensors").read_bytes()[:9_000])
    assert "is damaged" in error("--encoder", damaged, "--from-scratch")
    (damaged / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(RecipeError, match="does not describe a Whisper"):
        find_checkpoint(str(damaged))


@pytest.mark.skipif(
    not os.environ.get("EHTNN_TEST_WHISPER"), reason="It downloads whisper-tiny, and needs PyTorch."
)
def test_every_layer_matches_the_reference_implementation():
    import keras
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    from ehtnn_trainer.encoders.whisper import hidden_states

    checkpoint, samples = find_checkpoint("whisper-tiny"), read_audio(TEN_COMMANDS, 16_000)[:64_000]
    features = WhisperFeatureExtractor()(
        samples, sampling_rate=16_000, max_length=len(samples)
    ).input_features
    ours = checkpoint.frontend(samples)[:-1]
    assert np.abs((np.maximum(ours, ours.max() - 8) + 4) / 4 - features[0].T).max() < 0.01
    encoder = WhisperModel.from_pretrained(checkpoint.weights.parent).encoder.eval()
    # The reference insists on 30 s, so its position table is cut as ours is.
    encoder.config.max_source_positions = 200
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:200])
    expected = []
    for layer in encoder.layers:
        layer.register_forward_hook(lambda _, __, out: expected.append(keras.tree.flatten(out)[0].numpy()))
    with torch.no_grad():
        encoder(torch.tensor(np.array(features)))
    inputs = keras.Input((None, 1, 80))
    states = keras.Model(inputs, [*hidden_states(checkpoint, inputs)])(features[0].T[None, :, None])
    for state, wanted in zip(states, expected, strict=True):
        assert np.abs(np.squeeze(state) - np.squeeze(wanted)).max() < 1e-3 * np.abs(wanted).max()
