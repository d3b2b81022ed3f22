"""Writing a trained trunk as the folder that `ehtnn create` and `ehtnn train` take."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import FromFrontEnd, KeywordSettings, Manifest, Mode, Stage, StageFile
from ehtnn.bundle.manifest_json import rounded
from ehtnn.bundle.self_test import self_test_sound
from ehtnn.bundle.writer import write_bundle
from ehtnn.creating.augmentation import FRAMES_A_SECOND, FRONTEND
from ehtnn.creating.pretrained import NEGATIVES_NAME, PRIOR_NAME, pack_negatives
from ehtnn.inference.engines import choose_engine
from ehtnn.spotting.spotter import open_trunk, phrase_tree
from ehtnn.spotting.trunk import STEP_FRAMES
from ehtnn.spotting.trunk import Trunk as RunningTrunk
from ehtnn.tree import SILENCE
from ehtnn_exporter.options import INT8_WEIGHTS
from ehtnn_exporter.progress import progress
from ehtnn_trainer.pretraining.data.mixing import ROW_FRAMES, Example, Mixer
from ehtnn_trainer.pretraining.network import Trunk
from ehtnn_trainer.pretraining.phone_errors import phone_error_rate
from ehtnn_trainer.pretraining.prior import fit_prior
from ehtnn_trainer.pretraining.streaming_model import fit_projection, streaming_model, trunk_files
from ehtnn_trainer.pretraining.weights import WEIGHTS_NAME, save_weights

_STAGE = "trunk"
_CLIP_SECONDS = 12.0
_SCORED_ROWS = 176  # An hour.
_BATCH_ROWS, _PRIOR_PHRASES_AN_HOUR = 16, 2_000
_NEGATIVE_STRENGTH, _PAUSE_FRAMES = 0.55, 60
_CHUNK_FRAMES, _CHUNKS = 2 * FRAMES_A_SECOND, 120


def write_trunk(
    folder: Path,
    network: Trunk,
    phones: Sequence[str],
    speech: Sequence[Example],
    noise: Sequence[Floats],
    hours: float,
    provenance: Mapping[str, Any],
    held_out: Sequence[Example] = (),
) -> dict[str, Any]:
    """Export the network to a new folder, with its rows for about `hours` of `speech` as negatives.

    Returns the provenance that it stored, with the exported trunk's phone error rates on `held_out`.
    """
    # Single words are left out: they may be the very ones that a user wants to detect.
    speech = [example for example in speech if len(example.phones) > 8] or speech
    mixer = Mixer(speech, noise, seed=1, pause_frames=_PAUSE_FRAMES)
    model = streaming_model(network, fit_projection(network, mixer.batch(0, _BATCH_ROWS)[0]), FRONTEND.bands)
    files = trunk_files(model)
    manifest = _manifest(files, model.inputs[1].shape[1], phones)
    trunk = open_trunk(manifest, _STAGE, len(phones), choose_engine(["tflite"]).open(files["tflite"]))
    means = trunk.rows_of(self_test_sound(manifest, FRONTEND.sample_rate)).mean(axis=0)[: trunk.classes]
    manifest = replace(manifest, self_test=replace(manifest.self_test, posteriors=rounded(means.tolist())))
    stored = {**provenance, **({"phone_error_rate": _errors(trunk, held_out, noise)} if held_out else {})}
    manifest = replace(manifest, provenance={"trunk": stored})
    write_bundle(manifest, {f"{_STAGE}.{key}": value for key, value in files.items()}, folder, as_zip=False)

    spans, transcripts = [], []
    count = max(1, round(hours * 3600 * FRAMES_A_SECOND / ROW_FRAMES / _BATCH_ROWS))
    for number in progress(range(count), "Running the trunk on negatives"):
        for frames, said in zip(*mixer.batch(number, _BATCH_ROWS, _NEGATIVE_STRENGTH), strict=True):
            spans.append(trunk.rows(frames))
            transcripts.append(said[said > 0].astype(int))
    rows, random = np.concatenate(spans), np.random.default_rng(0)
    chunks = _chunks([example.frames for example in speech], random), _chunks(noise, random)
    np.savez_compressed(
        folder / NEGATIVES_NAME, allow_pickle=False, **pack_negatives(rows, trunk.classes, *chunks)
    )
    prior = fit_prior(rows, transcripts, trunk.classes, round(_PRIOR_PHRASES_AN_HOUR * hours), seed=0)
    np.savez(folder / PRIOR_NAME, allow_pickle=False, **prior)
    save_weights(folder / WEIGHTS_NAME, network.whole(None, FRONTEND.bands))
    return stored


def _errors(trunk: RunningTrunk, speech: Sequence[Example], noise: Sequence[Floats]) -> dict[str, float]:
    """On utterances drawn at random: as they are, and augmented as in training."""
    rows = min(_SCORED_ROWS, 1 + 2 * sum(len(example.frames) for example in speech) // ROW_FRAMES)
    mixer, errors = Mixer(speech, noise, seed=2), {}
    for name, strength in (("clean", 0), ("augmented", 1)):
        frames, phones = mixer.batch(0, rows, strength)
        errors[name] = round(phone_error_rate([trunk.rows(x)[:, : trunk.classes] for x in frames], phones), 4)
    return errors


def _manifest(files: Mapping[str, bytes], state_size: int, phones: Sequence[str]) -> Manifest:
    records = {
        name: StageFile(f"{_STAGE}.{name}", hashlib.sha256(content).hexdigest(), INT8_WEIGHTS)
        for name, content in files.items()
    }
    stage = Stage(
        FromFrontEnd("trunk_mel", STEP_FRAMES, ROW_FRAMES), ("rows", "state"), records, state=state_size
    )
    return Manifest(
        {"trunk_mel": FRONTEND},
        {_STAGE: stage},
        {"label": phrase_tree(SILENCE, _STAGE)},
        Mode("events", _CLIP_SECONDS),
        KeywordSettings(_STAGE, tuple(phones)),
    )


def _chunks(recordings: Sequence[Floats], random: np.random.Generator) -> Floats:
    """Excerpts with which a user's recordings are augmented."""
    long = [frames for frames in recordings if len(frames) > _CHUNK_FRAMES]
    if recordings and not long:
        joined = np.concatenate(recordings[:_CHUNKS])
        long = [np.resize(joined, (len(joined) + _CHUNK_FRAMES, FRONTEND.bands))]
    chosen = [long[at] for at in random.permutation(len(long))[:_CHUNKS]]
    chunks = [frames[random.integers(len(frames) - _CHUNK_FRAMES) :][:_CHUNK_FRAMES] for frames in chosen]
    return np.array(chunks, np.float32).reshape(-1, _CHUNK_FRAMES, FRONTEND.bands)
