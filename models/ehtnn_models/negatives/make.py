"""Makes spectrograms.npz."""

from pathlib import Path

import click
import numpy as np

from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn_trainer.networks import SMALL_FRONTEND
from ehtnn_trainer.sounds.features import CHUNK_FRAMES, Codes, encode, save_negatives

_CHUNKS_A_PIECE = 3


def _frames(file: Path) -> Codes:
    return encode(SMALL_FRONTEND.power(read_audio(file, SMALL_FRONTEND.sample_rate)))


def _chunk(frames: Codes, size: int, random: np.random.Generator) -> Codes:
    """A recording's two ends are favoured, since the clicks and breaths there pass for sounds."""
    frames = np.pad(frames, ((0, max(0, size - len(frames))), (0, 0)))
    spare = len(frames) - size
    start = int(np.clip(random.uniform(-0.4, 1.4), 0, 1) * spare)
    return frames[start : start + size]


@click.command()
@click.option("--sentences", type=(Path, int), multiple=True, help="A folder, and how many files to draw.")
@click.option("--words", type=(Path, int), required=True, help="The same for single words, two to a chunk.")
@click.option("--music", type=Path, required=True)
def main(sentences: list[tuple[Path, int]], words: tuple[Path, int], music: Path) -> None:
    """Replace the shipped negatives."""
    random = np.random.default_rng(0)

    def chunks(folder: Path, count: int, size: int) -> Codes:
        files = [file for file in audio_files(folder) if not file.parent.name.startswith("_")]
        drawn = random.permutation(len(files))[:count]
        return np.stack([_chunk(_frames(files[index]), size, random) for index in drawn])

    speech = [chunks(folder, count, CHUNK_FRAMES) for folder, count in sentences]
    speech.append(chunks(*words, CHUNK_FRAMES // 2).reshape(-1, CHUNK_FRAMES, SMALL_FRONTEND.bands))
    pieces = map(_frames, audio_files(music))
    excerpts = [
        frames[start : start + CHUNK_FRAMES]
        for frames in pieces
        for start in random.integers(len(frames) - CHUNK_FRAMES, size=_CHUNKS_A_PIECE)
    ]
    save_negatives(speech=random.permutation(np.concatenate(speech)), music=random.permutation(excerpts))


if __name__ == "__main__":
    main()
