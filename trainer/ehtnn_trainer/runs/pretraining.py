"""`pretrain`: transcribed speech in, a trunk's folder out. Call `require_keras` before importing this."""

import hashlib
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras

from ehtnn.bundle.atomic import check_destination, replacing
from ehtnn.creating.augmentation import FRONTEND
from ehtnn.creating.pretrained import Pretrained
from ehtnn.errors import DataError
from ehtnn.text import printable
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.pretraining.data.corpus import Speech, hours_in, pronouncer_of, read_speech
from ehtnn_trainer.pretraining.data.mixing import ROW_FRAMES, Mixer
from ehtnn_trainer.pretraining.loop import Schedule, fit_trunk
from ehtnn_trainer.pretraining.network import Shape, Trunk
from ehtnn_trainer.pretraining.phone_errors import phone_error_rate
from ehtnn_trainer.pretraining.weights import (
    WEIGHTS_NAME,
    Weights,
    assign_weights,
    read_weights,
    save_weights,
    shape_of,
)
from ehtnn_trainer.runs.run_folder import locked
from ehtnn_trainer.training.device import start_device
from ehtnn_trainer.training.job import fingerprint

TRUNK_FILES = r"manifest\.json|trunk\.(tflite|onnx)|(negatives|prior|weights)\.npz"

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Plan:
    """The options of `ehtnn pretrain`."""

    data: Sequence[Path]
    output: Path
    hours: float
    rows: int
    learning_rate: float
    negative_hours: float
    noise: Sequence[Path] = ()
    lexicon: Path | None = None
    width: int | None = None
    blocks: int | None = None
    dropout: float = 0.0
    start_from: Path | None = None
    seed: int = 0
    overwrite: bool = False

    @property
    def work(self) -> Path:
        """For frames and checkpoints, until the trunk is in its place."""
        output = self.output.resolve()
        return output.with_name(f".{output.name}.pretraining")


@dataclass(frozen=True)
class _Start:
    weights: Weights
    phones: Sequence[str]
    provenance: Mapping[str, Any]
    digest: str

    @staticmethod
    def of(folder: Path) -> "_Start":
        trunk, path = Pretrained(folder), folder / WEIGHTS_NAME
        weights, facts = read_weights(path), trunk.model.manifest.provenance.get("trunk", {})
        return _Start(weights, trunk.phones, facts, hashlib.sha256(path.read_bytes()).hexdigest())


def pretrain(plan: Plan) -> Mapping[str, Any] | None:
    """Train, or resume, and write `plan.output`. Returns the trunk's provenance.

    Only TensorFlow can export. Another back end returns None once it has trained, and the same call under
    TensorFlow then finishes. Raises `EhtnnError` for data or options that cannot make a trunk.
    """
    check_destination(plan.output, TRUNK_FILES, plan.overwrite)
    start = _Start.of(plan.start_from) if plan.start_from else None
    shape, pronouncer = _shape(plan, start), pronouncer_of(plan.lexicon)
    plan.work.mkdir(0o700, parents=True, exist_ok=True)
    with locked(plan.work / "lock", "pretraining", plan.output):
        try:
            speech = read_speech(plan.data, plan.noise, pronouncer, plan.work / "frames")
        except DataError:
            if not any(plan.work.glob("*.npz")):
                shutil.rmtree(plan.work, ignore_errors=True)
            raise
        schedule = Schedule(plan.hours, plan.rows, plan.learning_rate, is_warm=start is not None)
        # Not the hours, so that an interrupted run can be made longer or shorter.
        settings = plan.rows, plan.learning_rate, plan.dropout, plan.seed
        name = fingerprint(shape, speech.digest(), start and start.digest, *settings)
        finished = plan.work / f"{name}-{schedule.steps}.npz"
        if not finished.exists():
            save_weights(finished, _trained(plan, shape, speech, start, schedule, plan.work / f"{name}.npz"))
        if keras.backend.backend() != "tensorflow":
            return None
        provenance = {
            "made_by": f"ehtnn {version('ehtnn')}",
            **asdict(shape),
            "augmented_hours": round(schedule.hours_of(schedule.steps), 3),
            "data": speech.summary,
            **({"started_from": start.provenance} if start else {}),
        }
        provenance = _export(plan, Trunk(shape, len(speech.phones) + 1), finished, speech, provenance)
    shutil.rmtree(plan.work, ignore_errors=True)
    return provenance


def _shape(plan: Plan, start: _Start | None) -> Shape:
    usual = shape_of(start.weights) if start else Shape()
    shape = Shape(plan.width or usual.width, plan.blocks or usual.blocks)
    if start and shape != usual:
        raise RecipeError(
            f"{plan.start_from} has a width of {usual.width} and {usual.blocks} blocks. "
            "Remove --width and --blocks, or --start-from."
        )
    return shape


def _trained(
    plan: Plan, shape: Shape, speech: Speech, start: _Start | None, schedule: Schedule, checkpoint: Path
) -> keras.Model:
    for side, words in (("training", "To train on"), ("held_out", "Held out")):
        counts = "{hours:,.2f} hours, {utterances:,} utterances, {speakers:,} speakers"
        log.info("%s: %s.", words, counts.format(**speech.summary[side]))
    for note in speech.notes:
        log.warning("%s", printable(note))
    if not speech.noise:
        log.warning("With no --noise, the only backgrounds are other talkers, hiss and chimes.")
    start_device(plan.seed)
    model = Trunk(shape, len(speech.phones) + 1, plan.dropout).whole(ROW_FRAMES, FRONTEND.bands)
    if start:
        assign_weights(model, start.weights, head=tuple(start.phones) == tuple(speech.phones))
    log.info("The network has %s parameters, for %d phones.", f"{model.count_params():,}", len(speech.phones))
    frames, phones = Mixer(speech.held_out, speech.noise, seed=1).batch(0, plan.rows)

    def validate() -> float:
        return phone_error_rate(model.predict_on_batch(frames), phones)

    fit_trunk(model, Mixer(speech.training, speech.noise, plan.seed), schedule, checkpoint, validate)
    return model


def _export(
    plan: Plan, network: Trunk, weights: Path, speech: Speech, provenance: Mapping[str, Any]
) -> dict[str, Any]:
    from ehtnn_trainer.pretraining.trunk_folder import write_trunk

    log.info("Exporting the trunk, with its negatives and its prior for typed phrases.")
    assign_weights(network.whole(None, FRONTEND.bands), read_weights(weights))
    # More would only repeat the same words, and overstate what the false accepts were counted in.
    hours = min(plan.negative_hours, hours_in([example.frames for example in speech.training]))
    with replacing(plan.output, TRUNK_FILES, plan.overwrite) as new:
        return write_trunk(
            new, network, speech.phones, speech.training, speech.noise, hours, provenance, speech.held_out
        )
