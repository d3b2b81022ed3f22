"""Makes spectrograms.npz."""

from pathlib import Path

import click
import numpy as np

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.networks import SMALL_FRONTEND
from ehtnn_trainer.sounds.features import CHUNK_FRAMES, Codes, Negatives, encode, save_negatives

_CHUNKS_A_TRACK = 3
_HARD_CHUNKS = 115


def _frames(file: Path) -> Codes:
    return encode(SMALL_FRONTEND.power(read_audio(file, SMALL_FRONTEND.sample_rate)))


def _chunk(frames: Codes, size: int, random: np.random.Generator) -> Codes:
    """A recording's two ends are favoured, since the clicks and breaths there pass for sounds."""
    frames = np.pad(frames, ((0, max(0, size - len(frames))), (0, 0)))
    spare = len(frames) - size
    start = int(np.clip(random.uniform(-0.4, 1.4), 0, 1) * spare)
    return frames[start : start + size]


def _most_like_a_sound(model: ehtnn.Model, file: Path) -> tuple[float, Codes]:
    """The highest confidence that a recording of speech gets for any sound, and the chunk that gets it."""
    samples, stream, offers = read_audio(file, model.sample_rate), model.stream(), [(0.0, 0.0)]
    stream.on_candidate = lambda x, _: offers.append((x.confidence * (x.label not in RESERVED_LABELS), x.end))
    stream.feed(samples)
    stream.flush()
    (confidence, end), frames = max(offers), encode(SMALL_FRONTEND.power(samples))
    start = round(end * model.sample_rate / SMALL_FRONTEND.hop_size)
    return confidence, np.pad(frames, ((CHUNK_FRAMES // 2, CHUNK_FRAMES), (0, 0)))[start:][
        :CHUNK_FRAMES
    ].copy()


@click.command()
@click.option("--sentences", type=(Path, int), multiple=True, help="A folder, and how many files to draw.")
@click.option("--words", type=(Path, int), required=True, help="The same for single words, two to a chunk.")
@click.option("--music", type=Path, required=True)
@click.option("--mine", type=(Path, int), multiple=True, required=True, help="Speech to find hard chunks in.")
@click.option("--model", required=True, help="Any model of sounds, which finds them.")
def main(
    sentences: list[tuple[Path, int]],
    words: tuple[Path, int],
    music: Path,
    mine: list[tuple[Path, int]],
    model: str,
) -> None:
    """Replace the shipped negatives."""
    random = np.random.default_rng(0)

    def drawn(folder: Path, count: int) -> list[Path]:
        files = [file for file in audio_files(folder) if not file.parent.name.startswith("_")]
        return [files[index] for index in random.permutation(len(files))[:count]]

    def chunks(folder: Path, count: int, size: int) -> Codes:
        return np.stack([_chunk(_frames(file), size, random) for file in drawn(folder, count)])

    speech = [chunks(folder, count, CHUNK_FRAMES) for folder, count in sentences]
    speech.append(chunks(*words, CHUNK_FRAMES // 2).reshape(-1, CHUNK_FRAMES, SMALL_FRONTEND.bands))
    tracks = map(_frames, audio_files(music))
    excerpts = [
        frames[start : start + CHUNK_FRAMES]
        for frames in tracks
        for start in random.integers(len(frames) - CHUNK_FRAMES, size=_CHUNKS_A_TRACK)
    ]
    kinds = {"speech": random.permutation(np.concatenate(speech)), "music": random.permutation(excerpts)}
    miner = ehtnn.load(model)
    mined = [_most_like_a_sound(miner, file) for folder, count in mine for file in drawn(folder, count)]
    hardest = sorted(mined, key=lambda item: -item[0])[:_HARD_CHUNKS]
    save_negatives(Negatives(**kinds, hard=np.stack([chunk for _, chunk in hardest])))


if __name__ == "__main__":
    main()
