"""Streaming CPU: a bundle against microWakeWord, openWakeWord and PocketSphinx, with accuracy beside it.

All hear the same 16 kHz PCM in chunks of 80 ms, taking turns of ten seconds in one process.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from threadpoolctl import threadpool_limits

import ehtnn
import peers
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats
from ehtnn.bench.measure import pcm_chunks, quiet_room
from ehtnn.bundle.reader import open_bundle
from ehtnn.cli.terminal import table
from ehtnn.corpora import read_corpus
from ehtnn.inference.engines import Runner, choose_engine
from peers import CHUNK, RATE, WAKE_WORD, Spotter

_TURN_CHUNKS = 125
_SPEECH_SHARE, _SOUND_SHARE = 0.15, 0.05
_RECALL_CLIPS = 150
_ROOM = "room with talk and sounds"


def _joined(files: Sequence[Path], seconds: float) -> list[Floats]:
    clips: list[Floats] = []
    for index in np.random.default_rng(0).permutation(len(files)).tolist():
        if sum(map(len, clips)) >= seconds * RATE:
            break
        clips.append(read_audio(files[index], RATE))
    return clips


def _scenes(speech: Path, sounds: Path, seconds: int) -> dict[str, Floats]:
    talk, size = audio_files(speech), seconds * RATE
    clips = _joined(talk, _SPEECH_SHARE * seconds) + _joined(audio_files(sounds), _SOUND_SHARE * seconds)
    gap = max(0, size - sum(map(len, clips))) // len(clips)
    order = np.random.default_rng(0).permutation(len(clips)).tolist()
    sparse = np.concatenate([np.pad(clips[index], (gap, 0)) for index in order])
    return {
        "running speech": np.concatenate(_joined(talk, seconds))[:size],
        "quiet room": quiet_room(size),
        _ROOM: sparse + quiet_room(len(sparse)),
    }


def _ours(model: ehtnn.Model) -> Spotter:
    stream = model.stream()
    return lambda chunk: [event.label for event in stream.feed(chunk)]


def _every_node(model: ehtnn.Model) -> Spotter:
    """No pause finder and no routing: the latest window goes through the whole tree after each chunk."""
    window = np.zeros(model.manifest.window_size, np.float32)

    def spot(chunk: bytes) -> list[str]:
        new = np.frombuffer(chunk, "<i2")
        window[: -len(new)], window[-len(new) :] = window[len(new) :], new / np.float32(32_768)
        model.all_logits([window])
        return []

    return spot


def _race(makers: dict[str, Callable[[], Spotter]], samples: Floats) -> dict[str, tuple[float, int]]:
    """For each system: microseconds of CPU a second, and the words that it reported."""
    spotters, chunks = {name: make() for name, make in makers.items()}, pcm_chunks(samples, CHUNK)[:-1]
    cpu, words = dict.fromkeys(makers, 0.0), dict.fromkeys(makers, 0)
    for at in range(0, len(chunks), _TURN_CHUNKS):
        for name, spot in spotters.items():
            began = time.process_time()
            heard = [*map(spot, chunks[at : at + _TURN_CHUNKS])]
            cpu[name] += time.process_time() - began
            words[name] += sum(map(len, heard))
    return {name: (1e6 * cpu[name] * RATE / (len(chunks) * CHUNK), words[name]) for name in makers}


def _recall(spot: Spotter, clips: Sequence[tuple[Path, str]]) -> float:
    """The share of clips, each in the quiet room, for which it reports the right word and no other."""
    right = []
    for file, label in clips[:: max(1, len(clips) // _RECALL_CLIPS)]:
        samples = np.pad(read_audio(file, RATE), RATE)
        chunks = pcm_chunks(samples + quiet_room(len(samples)), CHUNK)[:-1]
        right.append({word for chunk in chunks for word in spot(chunk)} == {label})
    return fmean(right)


def _stage_runs(source: str, samples: Floats) -> Counter[str]:
    with open_bundle(source) as bundle:
        engine = choose_engine(bundle.manifest.formats)
        files, runs = bundle.stage_files(engine.file_format), Counter[str]()

    def open_stage(stage: str) -> Runner:
        run = engine.open(files[stage])

        def counted(tensor: Floats) -> Sequence[Floats]:
            runs[stage] += 1
            return run(tensor)

        return counted

    ehtnn.Model(bundle.manifest, open_stage, engine.name).stream().feed(samples)
    return runs


@click.command()
@click.option("--speech", type=Path, required=True, help="Sentences that hold none of the words.")
@click.option("--sounds", type=Path, required=True, help="Household sounds.")
@click.option("--commands", type=Path, required=True, help="Labelled clips of the model's words.")
@click.option("--wake-words", type=Path, required=True, help=f'Labelled clips, among them of "{WAKE_WORD}".')
@click.option("--model", default="commands", show_default=True)
@click.option("--seconds", default=600, show_default=True, help="Of each scene.")
@click.option("--sphinx-threshold", default=1e-5, show_default=True)
def main(
    speech: Path,
    sounds: Path,
    commands: Path,
    wake_words: Path,
    model: str,
    seconds: int,
    sphinx_threshold: float,
) -> None:
    loaded, scenes = ehtnn.load(model), _scenes(speech, sounds, seconds)
    words = loaded.manifest.event_labels
    makers: dict[str, Callable[[], Spotter]] = {
        "ehtnn": partial(_ours, loaded),
        "microWakeWord": lambda: peers.spotting(peers.micro_wake_word(), peers.micro_wake_word_threshold()),
        "openWakeWord": lambda: peers.spotting(peers.open_wake_word(), 0.5),
        "PocketSphinx": partial(peers.sphinx_spotter, words, sphinx_threshold),
    }
    own = [(clip.file, clip.label) for clip in read_corpus(commands).clips if clip.label in words]
    wake = [(clip.file, clip.label) for clip in read_corpus(wake_words).clips if clip.label == WAKE_WORD]
    with threadpool_limits(1):
        everyone = makers | {"ehtnn, every node at every stride": partial(_every_node, loaded)}
        results = {name: _race(everyone, samples) for name, samples in scenes.items()}
        recalls = {name: _recall(make(), wake if "Wake" in name else own) for name, make in makers.items()}
    rows = [["microseconds of CPU a second (ours over it)", *scenes, "recall", "false accepts"]]
    for name in everyone:
        cells = [
            f"{each[name][0]:,.0f} ({each['ehtnn'][0] / each[name][0]:.3f})" for each in results.values()
        ]
        scores = (
            [f"{recalls[name]:.1%}", str(sum(each[name][1] for each in results.values()))]
            if name in makers
            else ["", ""]
        )
        rows.append([name, *cells, *scores])
    strides = len(scenes[_ROOM]) / CHUNK
    shares = ", ".join(
        f"{stage} {runs / strides:.1%}" for stage, runs in _stage_runs(model, scenes[_ROOM]).items()
    )
    click.echo(f"{table(rows)}\nRuns a stride of 80 ms, in the {_ROOM}: {shares}")


if __name__ == "__main__":
    main()
