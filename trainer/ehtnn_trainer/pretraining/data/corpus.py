"""Transcribed speech as frames and phones, with some speakers held out."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ehtnn.audio.samples import Floats
from ehtnn.corpora.background import background_files
from ehtnn.creating.augmentation import FRAMES_A_SECOND
from ehtnn.creating.pronouncing import PHONES, Pronouncer, read_lexicon
from ehtnn.errors import DataError, UsageError
from ehtnn_trainer.pretraining.data.feature_store import stored_frames
from ehtnn_trainer.pretraining.data.mixing import Example
from ehtnn_trainer.pretraining.data.transcripts import Utterance, read_transcripts

_HELD_OUT_SHARE = 0.03
_MOST_PHONES = 1_000
_UNPRONOUNCEABLE, _UNREADABLE, _MISFIT = (
    "text that cannot be pronounced",
    "unreadable audio",
    "over 27 s, or too short for its text",
)


@dataclass(frozen=True)
class Speech:
    phones: Sequence[str]
    """The classes after the blank."""
    training: Sequence[Example]
    held_out: Sequence[Example]
    noise: Sequence[Floats]
    summary: dict[str, Any]
    """Counts for the provenance. It names no path and no person."""
    notes: Sequence[str]
    """For each reason that utterances were left out, their number and the first of them."""

    def digest(self) -> str:
        """The same for the same corpus on any machine."""
        digest = hashlib.sha256(ascii((self.phones, [*map(len, self.noise)])).encode())
        for example in self.training:
            digest.update(ascii((len(example.frames), example.phones)).encode())
        return digest.hexdigest()


def pronouncer_of(lexicon: Path | None) -> Pronouncer:
    """A lexicon in ARPAbet adds to the English one. Any other's phones become the classes."""
    if lexicon is None:
        return Pronouncer()
    # Kaldi's entries for silence and noise, such as !SIL and <unk>, are not words.
    words = {word: said for word, said in read_lexicon(lexicon).items() if word[0] not in "!<[{"}
    phones = sorted({phone for variants in words.values() for said in variants for phone in said})
    if len(phones) > _MOST_PHONES:
        raise DataError(f"{lexicon} has over {_MOST_PHONES:,} phones. Put spaces between a word's phones.")
    return Pronouncer(words, PHONES if {phone.rstrip("012") for phone in phones} <= {*PHONES} else phones)


def read_speech(data: Sequence[Path], noise: Sequence[Path], pronouncer: Pronouncer, store: Path) -> Speech:
    """Frames are kept in `store`. Raises `DataError` unless two speakers or more have a usable utterance."""
    numbers = {phone: number for number, phone in enumerate(pronouncer.phones, 1)}
    sources, noises = [*map(read_transcripts, data)], [Utterance(x, "", "") for x in background_files(noise)]
    by_speaker, left_out, firsts, seen = defaultdict(list), Counter[str](), dict[str, str](), set()
    for utterances in sources:
        for item, frames in zip(utterances, stored_frames(utterances, store), strict=True):
            if (place := (item.path.resolve(), item.span)) in seen:
                continue
            seen.add(place)
            try:
                example, detail = Example(frames, [numbers[x] for x in _phones(item.text, pronouncer)]), ""
                problem = None if example.fits_a_row else _MISFIT if len(frames) else _UNREADABLE
            except UsageError as error:
                problem, detail = _UNPRONOUNCEABLE, f" {error}"
            if problem:
                left_out[problem] += 1
                firsts.setdefault(problem, f"{item.path}.{detail}")
            else:
                by_speaker[item.speaker].append(example)
    notes = [f"Utterances left out for {x}: {n:,}. The first is {firsts[x]}" for x, n in left_out.items()]
    if len(by_speaker) < 2:
        cure = "Mend those." if not by_speaker else "Add speakers, or remove the speaker ids."
        problem = f"Pretraining needs two or more speakers, and the usable speech has {len(by_speaker)}."
        raise DataError(" ".join([problem, *notes, cure]))
    background = [frames for frames in stored_frames(noises, store, trim=False) if len(frames)]
    if len(background) < len(noises):
        notes.append(f"Unreadable recordings of noise: {len(noises) - len(background):,}.")
    aside = _held_out_speakers({speaker: len(examples) for speaker, examples in by_speaker.items()})
    summary: dict[str, Any] = {"left_out": dict(left_out), "noise_hours": round(hours_in(background), 3)}
    sides = {}
    for side, speakers in (("training", [x for x in by_speaker if x not in aside]), ("held_out", aside)):
        sides[side] = [example for speaker in speakers for example in by_speaker[speaker]]
        hours = round(hours_in([example.frames for example in sides[side]]), 3)
        summary[side] = {"speakers": len(speakers), "utterances": len(sides[side]), "hours": hours}
    return Speech(pronouncer.phones, sides["training"], sides["held_out"], background, summary, notes)


def hours_in(recordings: Sequence[Floats]) -> float:
    return sum(map(len, recordings)) / FRAMES_A_SECOND / 3600


def _phones(text: str, pronouncer: Pronouncer) -> list[str]:
    """Raises `UsageError` for a word that has none."""
    if tag := re.search(r"\[.*?\]|<.*?>", text):
        raise UsageError(f"{tag.group()[:40]!r} is a tag, and no word.")
    return [*pronouncer.phrase(text, most=1)[0]]


def _held_out_speakers(utterances: dict[str, int]) -> dict[str, int]:
    """A hash orders them, so that much the same ones are held out of a corpus that has grown."""
    aside, left = {}, _HELD_OUT_SHARE * sum(utterances.values())
    for speaker in sorted(utterances, key=lambda name: hashlib.sha256(ascii(name).encode()).digest())[:-1]:
        if left > 0:
            aside[speaker] = utterances[speaker]
            left -= utterances[speaker]
    return aside
