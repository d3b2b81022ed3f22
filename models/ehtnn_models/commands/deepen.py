"""Fits the deep stages of `commands` to the shipped trunk, and writes the bundle that the package holds."""

import logging
import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import click
import keras
import numpy as np
from scipy.special import expit, logit

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import FromStage, Manifest, RowSettings, Stage, VadSettings
from ehtnn.bundle.reader import open_bundle
from ehtnn.bundle.writer import write_bundle
from ehtnn.cache import private_cache
from ehtnn.corpora.background import background_files
from ehtnn.creating.augmentation import levelled
from ehtnn.creating.scenes import NEGATIVE_SCENES, Mixer
from ehtnn.model import shipped_trunk
from ehtnn.streaming.detector import DEFAULT_SENSITIVITY
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN
from ehtnn_exporter.handover import export_from_any_back_end
from ehtnn_exporter.options import FORMATS
from ehtnn_exporter.trained import CheckClip, Trained
from ehtnn_models.commands.caching import Mapped, cached_scenes
from ehtnn_models.commands.first_level import RECIPE, dataset_of
from ehtnn_models.commands.listener import AbruptScenes, Scenes, Speech, fit_listener, scene_rows, word_frames
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording
from ehtnn_trainer.encoders.deep.nodes import DEEP_TRUNK, with_deep_nodes
from ehtnn_trainer.evaluation.trials import in_turns, run_negatives, score_point
from ehtnn_trainer.pretraining.data.feature_store import stored_frames
from ehtnn_trainer.pretraining.data.transcripts import Utterance

_DEEPER_BELOW = 0.8
_LABEL_MIX = {UNKNOWN: 2, SILENCE: 2}
_LISTENER = "listener"
_SCENES, _EPOCHS = (15_000, 1_200, 2_500), 5
_TREE_WEIGHT = 2.0
_FALSE_ACCEPTS_AN_HOUR = 1.5  # In audiobooks, where about half of them are a real "yes" or "no".
_PENALTIES = np.arange(-2, 8, 0.05).round(2).tolist()
_TURN_SAMPLES, _TALKER_FILES = 600 * SAMPLE_RATE, 100
_LONGEST_WORD_SECONDS = 1.0
_CHECK_CLIPS = 300

log = logging.getLogger("ehtnn.trainer")


def first_level_of(source: str, dataset: Dataset) -> Trained:
    """A bundle's first level, whose files stay as they are."""
    with open_bundle(source) as bundle:
        manifest = bundle.manifest.without_deep_stages().with_label_mix(_LABEL_MIX)
        files = {
            x.path: bundle.checked(x) for stage in manifest.stages.values() for x in stage.files.values()
        }
    held_out = dataset.split.held_out[:: len(dataset.split.held_out) // _CHECK_CLIPS + 1]
    return Trained(manifest, {}, [CheckClip(item.samples(), item.label) for item in held_out], files)


def _said(word: Recording) -> Floats:
    return word_frames(levelled(word.samples(), trim=False))


def listener_scenes(
    labels: Sequence[str], dataset: Dataset, sentences: Sequence[Floats], noise: Sequence[Floats]
) -> Iterator[Sequence[tuple[Floats, Floats]]]:
    """Those of each kind. `sentences` and `noise` are `levelled` frames."""
    # A part of a file is a segment of a sentence, or one of the trainer's own negatives.
    words = [
        x for x in dataset.split.training if not x.clip.span and x.speech_seconds < _LONGEST_WORD_SECONDS
    ]
    sentences = [frames for frames in sentences if len(frames) > 100]
    # People try a model with a synthesiser's voice, which would be too rare among all the words.
    synthetic = [x for x in words if not x.clip.group]
    kinds = (Scenes, words), (Scenes, synthetic), (AbruptScenes, words[::4] + 4 * synthetic)
    for (kind, own), count in zip(kinds, _SCENES, strict=True):
        speech = Speech(
            Mapped(
                lambda x: (_said(x), labels.index(x.label)),
                [x for x in own if x.label not in RESERVED_LABELS],
            ),
            Mapped(_said, [x for x in own if x.label == UNKNOWN]),
            sentences,
        )
        yield cached_scenes(kind(speech, noise, len(labels), labels.index(UNKNOWN)), count)


def listener_for(scenes: Iterable[Sequence[tuple[Floats, Floats]]]) -> keras.Model:
    trunk = shipped_trunk()
    rows, targets = map(np.concatenate, zip(*(scene_rows(trunk, x, len(x)) for x in scenes), strict=True))
    return fit_listener(rows, targets, trunk.classes, _EPOCHS)


def with_listener(trained: Trained, network: keras.Model) -> Trained:
    manifest, vad = trained.manifest, trained.manifest.proposer
    assert isinstance(vad, VadSettings)
    stage = Stage(
        FromStage(DEEP_TRUNK, "rows"), ("logits", "spans", "state"), state=network.inputs[1].shape[1]
    )
    proposer = RowSettings(
        _LISTENER, _PENALTIES[0], _TREE_WEIGHT, vad.pause_seconds, vad.immediate_confidence
    )
    manifest = replace(manifest, stages={**manifest.stages, _LISTENER: stage}, proposer=proposer)
    return replace(trained, manifest=manifest, networks={**trained.networks, _LISTENER: network})


def calibrated(model: ehtnn.Model, speech: Sequence[Path], noise: Sequence[Path]) -> Manifest:
    """With the least penalty that keeps to the rate, when `speech` is streamed through the scenes."""
    manifest, proposer = model.manifest, model.manifest.proposer
    assert isinstance(proposer, RowSettings)
    files = [speech[index] for index in np.random.default_rng(0).permutation(len(speech))]
    mixer = Mixer(*([read_audio(x, SAMPLE_RATE) for x in each[-_TALKER_FILES:]] for each in (noise, files)))
    turns = in_turns((read_audio(file, SAMPLE_RATE) for file in files), NEGATIVE_SCENES, _TURN_SAMPLES)
    streams = [run_negatives(model, scene.name, mixer.play(turn, scene)) for scene, turn in turns]
    hours = sum(stream.seconds for stream in streams) / 3_600

    def accepts(penalty: float) -> int:
        """A further penalty is the same as a higher threshold."""
        threshold = float(expit(logit(manifest.detector.threshold) + penalty - proposer.penalty))
        strict = replace(manifest, detector=replace(manifest.detector, threshold=threshold))
        return score_point(strict, [], streams, DEFAULT_SENSITIVITY).false_accepts

    log.info("False accepts in %.1f hours, by penalty: %s", hours, {x: accepts(x) for x in _PENALTIES[::10]})
    penalty = _PENALTIES[
        bisect_left(_PENALTIES, True, key=lambda x: accepts(x) <= _FALSE_ACCEPTS_AN_HOUR * hours)
    ]
    facts = {
        "scenes": sum(_SCENES),
        "speech_hours": round(hours, 2),
        "false_accepts_in_it": accepts(penalty),
    }
    provenance = {**manifest.provenance, _LISTENER: facts}
    return replace(manifest, proposer=replace(proposer, penalty=penalty), provenance=provenance)


def write_shipped(manifest: Manifest, exported: Path, output: Path) -> None:
    """Without the trunk's files, which the package has already."""
    own = [stage for name, stage in manifest.stages.items() if name != DEEP_TRUNK]
    files = {x.path: (exported / x.path).read_bytes() for stage in own for x in stage.files.values()}
    stages = {**manifest.stages, DEEP_TRUNK: replace(manifest.stages[DEEP_TRUNK], shipped=True)}
    write_bundle(replace(manifest, stages=stages), files, output, as_zip=False)


def frames_of(files: Sequence[Path], *, trim: bool) -> list[Floats]:
    return stored_frames([Utterance(file, "", "") for file in files], private_cache("frames"), trim=trim)


@click.command()
@click.argument("data", type=Path, nargs=-1, required=True)
@click.option("--first-level", default="commands", show_default=True, help="A bundle.")
@click.option("--speech", type=Path, multiple=True, required=True, help="Sentences to train on.")
@click.option("--held-out-speech", type=Path, required=True, help="Sentences to set the penalty on.")
@click.option("--noise", type=Path, multiple=True, required=True)
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="A new folder.")
def main(
    data: tuple[Path, ...],
    first_level: str,
    speech: tuple[Path, ...],
    held_out_speech: Path,
    noise: tuple[Path, ...],
    output: Path,
) -> None:
    """Fit the deep node and the listener to the clips in DATA."""
    if output.exists():
        raise click.ClickException(f"{output} already exists. Choose another name.")
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    dataset, aside, noises = dataset_of(data), background_files([held_out_speech]), background_files(noise)
    settings = replace(RECIPE.resolved().training, deeper="trunk", deeper_below=_DEEPER_BELOW)
    first = first_level_of(first_level, dataset)
    (tree,) = first.manifest.trees.values()
    # Neither network needs the other, so a second core can fit the deep node.
    with ProcessPoolExecutor(1, get_context("spawn")) as beside:
        deepened = beside.submit(with_deep_nodes, first, dataset, settings)
        sentences = frames_of(sorted({*background_files(speech)} - {*aside}), trim=True)
        scenes = listener_scenes(tree.root.labels, dataset, sentences, frames_of(noises, trim=False))
        network = listener_for(scenes)
    trained = with_listener(deepened.result(), network)
    with tempfile.TemporaryDirectory() as scratch:
        export_from_any_back_end(trained, exported := Path(scratch, "model"), FORMATS, overwrite=False)
        write_shipped(calibrated(ehtnn.load(exported), aside, noises), exported, output)


if __name__ == "__main__":
    main()
