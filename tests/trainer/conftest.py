import json

import numpy as np
import pytest
from safetensors.numpy import save_file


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
