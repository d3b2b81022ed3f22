"""Misses of "alexa" at equal false accepts: one of our models, openWakeWord and microWakeWord.

Install the peers first: pip install pymicro-wakeword && pip install --no-deps openwakeword==0.5.1
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click
import numpy as np

import ehtnn
from ehtnn.audio import Floats
from ehtnn.engines import import_onnxruntime
from ehtnn.files import read_audio
from ehtnn.terminal import table
from ehtnn_trainer.corpora import read_corpus
from ehtnn_trainer.corpora.background import background_files
from ehtnn_trainer.listening.evaluation import hear_stream
from ehtnn_trainer.listening.replay import replay

RATE, WORD = 16_000, "alexa"
_CHUNK = 1_280
_BUDGETS = (0, 1, 5)

Curve = Iterator[tuple[int, int]]
"""Misses and false accepts, at each setting."""
Scorer = Callable[[np.ndarray], float]
"""A peer's score after one more chunk of 16-bit samples."""


def with_room(samples: Floats) -> Floats:
    """Every system hears each file between two seconds of the same faint noise."""
    padded = np.pad(samples, (RATE, RATE + -len(samples) % _CHUNK))
    return padded + np.random.default_rng(0).normal(0, 1e-4, len(padded)).astype(np.float32)


def ours(model: ehtnn.Model, positives: Sequence[Path], negatives: Sequence[Path]) -> Curve:
    heard = [hear_stream(model, [with_room(read_audio(file, RATE))])[0] for file in (*positives, *negatives)]
    for sensitivity in np.linspace(0, 1, 101).tolist():
        counts = [
            sum(e.label == WORD for e, _ in replay(item, model.manifest.mode, sensitivity)) for item in heard
        ]
        yield counts[: len(positives)].count(0), sum(counts[len(positives) :])


def peer(scorer: Scorer, positives: Sequence[Path], negatives: Sequence[Path]) -> Curve:
    """A file counts as at most one false accept, which favours the peer."""

    def best_score(file: Path) -> float:
        pcm = (np.clip(with_room(read_audio(file, RATE)), -1, 1) * 32_767).astype(np.int16)
        # The first chunks are left out, since they still hold the end of the last file.
        return max([scorer(chunk) for chunk in pcm.reshape(-1, _CHUNK)][RATE // _CHUNK :])

    wanted, unwanted = (np.array([*map(best_score, files)]) for files in (positives, negatives))
    for threshold in np.unique(unwanted):
        yield int((wanted <= threshold).sum()), int((unwanted > threshold).sum())


def open_wake_word() -> Scorer:
    import_onnxruntime()
    from openwakeword.model import Model

    model = Model(wakeword_models=[WORD], inference_framework="onnx")
    return lambda chunk: float(model.predict(chunk)[WORD])


def micro_wake_word() -> Scorer:
    from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

    model, features = MicroWakeWord.from_builtin(Model.ALEXA), MicroWakeWordFeatures()
    return lambda chunk: max(
        (model.process_streaming_prob(frame) or 0.0 for frame in features.process_streaming(chunk.tobytes())),
        default=0.0,
    )


@click.command()
@click.argument("data", type=Path)
@click.option("--model", required=True, help='One that has the label "alexa", and was not trained on DATA.')
@click.option("--negatives", type=Path, multiple=True, required=True)
def main(data: Path, model: str, negatives: tuple[Path, ...]) -> None:
    """DATA holds labelled clips, of which those of "alexa" are used."""
    files = [clip.file for clip in read_corpus(data).clips if clip.label == WORD], background_files(negatives)
    curves = {
        "ehtnn": ours(ehtnn.load(model), *files),
        "openWakeWord": peer(open_wake_word(), *files),
        "microWakeWord": peer(micro_wake_word(), *files),
    }
    rows = [["misses at false accepts of at most", *map(str, _BUDGETS)]]
    for name, curve in curves.items():
        points = list(curve)
        fewest = (
            min((misses for misses, false in points if false <= most), default=None) for most in _BUDGETS
        )
        rows.append([name, *("none" if n is None else f"{n / len(files[0]):.1%}" for n in fewest)])
    click.echo(f"{len(files[0])} clips of {WORD}, and {len(files[1])} files of negatives\n{table(rows)}")


if __name__ == "__main__":
    main()
