import json

import numpy as np
import pytest
import soundfile
from safetensors.numpy import save_file

from ehtnn.creating import vocabulary
from ehtnn_trainer.augment import negatives
from helpers import RATE


@pytest.fixture(scope="module")
def few_negatives(tmp_path_factory):
    """A minute of the built-in words stands for them all."""
    path = tmp_path_factory.mktemp("negatives") / "other-words.wav"
    soundfile.write(path, *soundfile.read(negatives.OTHER_WORDS, 60 * RATE))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(negatives, "OTHER_WORDS", path)
        yield


@pytest.fixture
def few_examples(monkeypatch):
    """For a test of phrases that is not about their accuracy."""
    monkeypatch.setattr(vocabulary, "_EXAMPLES_A_LABEL", (60, 100))


@pytest.fixture
def tflite_only(monkeypatch):
    """For a test that trains a kind of network whose ONNX files another test runs."""
    from ehtnn_exporter import handover

    export = handover.export_from_any_back_end
    monkeypatch.setattr(
        handover,
        "export_from_any_back_end",
        lambda trained, bundle, formats, overwrite: export(trained, bundle, formats[:1], overwrite),
    )


@pytest.fixture
def tiny_cnn(monkeypatch):
    """For a test that is not about the network. Tracing takes seconds, in proportion to the layers."""
    from keras import layers

    from ehtnn_trainer.networks import Network
    from ehtnn_trainer.training import small_cnn

    network = Network(lambda x: layers.Conv2D(8, (3, 40))(x), lambda x: layers.Conv2D(8, 1)(x))
    monkeypatch.setattr(small_cnn, "default_network", lambda *_, **__: network)


@pytest.fixture(scope="session")
def toy_whisper(tmp_path_factory):
    """A folder in the hub's layout, with three narrow layers of random weights."""
    folder, random, width = tmp_path_factory.mktemp("toy-whisper"), np.random.default_rng(0), 48
    shapes = {"conv1": (width, 80, 3), "conv2": (width, width, 3)}
    for layer in range(3):
        shapes |= {f"layers.{layer}.self_attn.{x}_proj": (width, width) for x in ("q", "k", "v", "out")}
        shapes |= {f"layers.{layer}.{x}_layer_norm": (width,) for x in ("self_attn", "final")}
        shapes |= {f"layers.{layer}.fc1": (2 * width, width), f"layers.{layer}.fc2": (width, 2 * width)}
    weights = {"embed_positions.weight": random.normal(0, 0.02, (1_500, width))}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, np.prod(shape[1:] or 100) ** -0.5, shape)
        if "k_proj" not in name:
            weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    save_file({f"model.encoder.{k}": v.astype("f") for k, v in weights.items()}, folder / "model.safetensors")
    sizes = {"encoder_layers": 3, "encoder_attention_heads": 4, "num_mel_bins": 80}
    (folder / "config.json").write_text(json.dumps(sizes))
    return folder
