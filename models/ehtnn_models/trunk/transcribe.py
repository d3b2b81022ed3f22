"""Model-label speech with Whisper, as a `path,text` table for `ehtnn pretrain`.

    ct2-transformers-converter --model openai/whisper-tiny.en --quantization int8 \\
        --copy_files tokenizer.json --output_dir whisper
    python transcribe.py whisper table.csv FOLDER...
"""

import csv
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from faster_whisper import WhisperModel

from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats

RATE = 16_000
PACK_SECONDS, GAP_SECONDS = 29.5, 0.5
TICK_SECONDS = 0.02  # Of Whisper's time stamps.
LEAST_LOG_PROBABILITY = -0.7
LETTERS_A_SECOND = (6, 25)


class Placed(NamedTuple):
    path: Path
    start: float
    end: float


def trimmed(samples: Floats) -> Floats:
    level = np.square(samples[: len(samples) // 320 * 320].reshape(-1, 320)).mean(axis=1)
    loud = np.flatnonzero(level >= level.max() / 300)
    return samples[max(0, loud[0] - 5) * 320 : (loud[-1] + 8) * 320] * (0.2 / np.sqrt(level.max() + 1e-9))


def packs(paths: list[Path]) -> Iterator[tuple[Floats, list[Placed]]]:
    """Whisper always encodes 30 s, so clips share a window."""
    window, placed, at = np.zeros(30 * RATE, np.float32), list[Placed](), 0.0
    for path in paths:
        samples = trimmed(read_audio(path, RATE))
        seconds = len(samples) / RATE
        if seconds > PACK_SECONDS:
            continue
        if at + seconds > PACK_SECONDS:
            yield window, placed
            window, placed, at = np.zeros_like(window), [], 0.0
        window[int(at * RATE) :][: len(samples)] = samples
        placed.append(Placed(path, at, at + seconds))
        at += seconds + GAP_SECONDS
    yield window, placed


def texts(tokens: list[int], placed: list[Placed], tokenizer: Any) -> Iterator[tuple[Path, str]]:
    """A clip is kept only if no segment straddles it and a neighbour, and its speaking rate is plausible."""
    zero = tokenizer.token_to_id("<|notimestamps|>") + 1
    stamps = [at for at, token in enumerate(tokens) if token >= zero]
    found, spoilt = dict.fromkeys(placed, ""), set[Placed]()
    for first, last in pairwise(stamps):
        if text := tokenizer.decode(tokens[first + 1 : last]):
            start, end = ((tokens[at] - zero) * TICK_SECONDS for at in (first, last))
            inside = [clip for clip in placed if min(end, clip.end) - max(start, clip.start) > 0.5]
            if len(inside) == 1:
                found[inside[0]] += text
            else:
                spoilt.update(inside)
    for clip, text in found.items():
        if (
            clip not in spoilt
            and LETTERS_A_SECOND[0] < len(text) / (clip.end - clip.start) < LETTERS_A_SECOND[1]
        ):
            yield clip.path, text.strip()


def main(model: str, table: str, *folders: str) -> None:
    whisper = WhisperModel(model, "cpu", compute_type="int8", cpu_threads=1)
    start = [whisper.hf_tokenizer.token_to_id("<|startoftranscript|>")]
    with open(table, "w", newline="", encoding="utf-8", buffering=1) as file:
        writer = csv.writer(file)
        writer.writerow(["path", "text"])
        for window, placed in packs([path for name in folders for path in audio_files(Path(name).resolve())]):
            encoded = whisper.encode(whisper.feature_extractor(window)[:, :3000])
            (result,) = whisper.model.generate(
                encoded, [start], beam_size=1, return_scores=True, max_length=320
            )
            if result.scores[0] > LEAST_LOG_PROBABILITY:
                writer.writerows(texts(result.sequences_ids[0], placed, whisper.hf_tokenizer))


if __name__ == "__main__":
    main(*sys.argv[1:])
