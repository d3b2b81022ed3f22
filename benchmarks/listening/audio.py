"""The listening benchmarks' audio: which recordings are used, and their scenes, cached as 16-bit PCM."""

import hashlib
import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import av
import numpy as np

from benchmarks.common.audio import RATE, Pcm, as_pcm
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats, as_float, convert
from ehtnn.corpora import read_corpus
from ehtnn.corpora.rows import Table
from ehtnn.creating.scenes import NEGATIVE_SCENES, SCENES, Mixer, Placed, Scene, at_level
from ehtnn.inference.vad import trim
from ehtnn.tree import SILENCE
from ehtnn_trainer.evaluation.trials import LATEST_SECONDS, in_turns

MOST_ENROLLED = 15
TURN_SECONDS = 600
ALONE, NOISE = SCENES[:2]
_SPEECH_FILES = 200  # About 25 minutes, for the television and the run-on speech.
_COMMANDS = {"yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"}

Item = TypeVar("Item")


def shuffled(items: Iterable[Item]) -> list[Item]:
    listed = list(items)
    return [listed[index] for index in np.random.default_rng(0).permutation(len(listed)).tolist()]


def by_label(folder: Path) -> dict[str, list[Path]]:
    """Each label's files, in a fixed random order."""
    files = defaultdict(list)
    for clip in read_corpus(folder).clips:
        files[clip.label].append(clip.file)
    return {label: shuffled(sorted(files[label])) for label in sorted(files.keys() - {SILENCE})}


def split(folder: Path, most_scored: int) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
    """For each label, the recordings that a model may be made from, and those that it is scored on."""
    enrolled, scored = {}, {}
    for label, files in by_label(folder).items():
        count = min(MOST_ENROLLED, len(files) // 2)
        enrolled[label], scored[label] = files[:count], files[count:][:most_scored]
    return enrolled, scored


@dataclass(frozen=True)
class Background:
    negatives: Sequence[Path]
    speech: Sequence[Path]
    noise: Sequence[Path]
    music: Sequence[Path]

    @staticmethod
    def for_test(data: Path) -> "Background":
        speech, music = audio_files(data / "test/librispeech-clean"), audio_files(data / "test/music")
        noise = audio_files(data / "test/orders/noise") + [
            x for x in audio_files(data / "sounds") if _is_fold_3(x)
        ]
        sentences = audio_files(data / "speech/test") + audio_files(data / "orders")
        for table in sorted(data.glob("accents/*.csv")):
            for _, name, text in Table(table).rows(["filename", "text"]):
                if _COMMANDS.isdisjoint(re.findall("[a-z]+", text.lower())):
                    sentences.append(table.parent / name)
        return Background(
            shuffled(speech + sentences + noise + music), shuffled(speech)[:_SPEECH_FILES], noise, music
        )

    @staticmethod
    def for_validation(data: Path, phrases: Iterable[str]) -> "Background":
        """The trunk's held-out speakers, less the sentences in which they say one of the phrases."""
        speech, wanted = [], [f" {phrase.upper()} " for phrase in phrases]
        for transcript in sorted(data.glob("librispeech/dev-clean/*/*/*.trans.txt")):
            for name, text in (line.split(" ", 1) for line in transcript.read_text().splitlines()):
                if int(name.split("-")[0]) % 4 == 0 and not any(phrase in f" {text} " for phrase in wanted):
                    speech.append(transcript.with_name(f"{name}.flac"))
        sounds = shuffled(x for x in audio_files(data / "sounds") if not _is_fold_3(x))[:48]
        noise, music = audio_files(data / "noise/household") + sounds, audio_files(data / "noise/music")[:4]
        return Background(shuffled(speech), shuffled(speech)[-_SPEECH_FILES:], noise, music)


def _is_fold_3(file: Path) -> bool:
    return file.name.startswith("3-")


def with_tempo(samples: Floats, factor: float) -> Floats:
    """At the same pitch, by FFmpeg's WSOLA."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(factor)), graph.add("abuffersink")).configure()
    # The padding keeps the filter from dropping the end of the phrase.
    frame = av.AudioFrame.from_ndarray(np.pad(samples, (0, RATE // 4))[None], "flt", "mono")
    frame.sample_rate, parts = RATE, []
    graph.push(frame)
    graph.push(None)
    try:
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    except av.EOFError:
        return np.concatenate(parts)[: round(len(samples) / factor)]


def with_pitch(samples: Floats, semitones: float) -> Floats:
    """At the same tempo. The formants move too, as a child's do."""
    factor = 2 ** (semitones / 12)
    return convert(with_tempo(samples, 1 / factor), round(RATE * factor), RATE)


def in_telephone_band(samples: Floats) -> Floats:
    hertz = np.fft.rfftfreq(2 * len(samples), 1 / RATE)
    spectrum = np.fft.rfft(samples, 2 * len(samples)) * ((hertz >= 300) & (hertz <= 3_400))
    return np.fft.irfft(spectrum)[: len(samples)].astype(np.float32)


def chime() -> Floats:
    """Two synthetic bell notes, 0.5 s in all, as loud as a phrase."""
    seconds = np.arange(RATE // 4) / RATE
    envelope = np.minimum(1, 200 * seconds) * np.exp(-6 * seconds) * np.minimum(1, 50 * seconds[::-1])
    notes = [sum(np.sin(2 * np.pi * n * hertz * seconds) / n**2 for n in (1, 2, 3)) for hertz in (880, 1_320)]
    return at_level(np.concatenate([envelope * note for note in notes]).astype(np.float32))


class Condition(NamedTuple):
    name: str
    scene: Scene = ALONE
    change: Callable[[Floats], Floats] = lambda phrase: phrase
    has_music: bool = False
    has_chime: bool = False


SIX_SCENES = [Condition(scene.name, scene) for scene in SCENES]
DISTORTIONS = [
    Condition("pitch up 5 semitones", change=lambda phrase: with_pitch(phrase, 5)),
    Condition("tempo 0.7", change=lambda phrase: with_tempo(phrase, 0.7)),
    Condition("tempo 1.4", change=lambda phrase: with_tempo(phrase, 1.4)),
    Condition("300 to 3,400 Hz", change=in_telephone_band),
    Condition("music 10 dB below", NOISE, has_music=True),
    Condition("just after a chime", has_chime=True),
]
FIRST_PART = Condition("the first 60%", change=lambda phrase: phrase[: round(0.6 * len(phrase))])


class Mixed(NamedTuple):
    """A phrase in a scene, up to the last moment at which an event would count."""

    condition: str
    label: str
    pcm: Pcm
    start: float
    end: float

    @property
    def placed(self) -> Placed:
        return Placed(as_float(self.pcm), self.start, self.end)


def cached(folder: Path, key: object, make: Callable[[], Item]) -> Item:
    """What `make` gave when it was first called with this key."""
    file = folder / f"{_digest(key)}.pickle"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (unfinished := file.with_suffix(".part")).write_bytes(pickle.dumps(make()))
        unfinished.replace(file)
    return _load(folder, key)


def _load(folder: Path, key: object) -> Any:
    return pickle.loads((folder / f"{_digest(key)}.pickle").read_bytes())


def _digest(key: object) -> str:
    return hashlib.sha1(key.data if isinstance(key, np.ndarray) else repr(key).encode()).hexdigest()


class Audio:
    """Decodes and mixes everything once. The cache is keyed by paths and not by content, or by this code."""

    def __init__(self, background: Background, cache: Path) -> None:
        self._background, self._cache = background, cache / "audio"
        self._key = _digest(background)

    def phrases(
        self, clips: Mapping[str, Sequence[Path]], conditions: Iterable[Condition]
    ) -> Iterator[Mixed]:
        for condition in conditions:
            for label, files in clips.items():
                yield from self._mixed(label, [[file] for file in files], condition)

    def joined(self, label: str, pairs: Sequence[Sequence[Path]]) -> list[Mixed]:
        """Recordings said one after the other at one level, with no gap."""
        return self._mixed(label, pairs, SIX_SCENES[0])

    def _mixed(self, label: str, files: Sequence[Sequence[Path]], condition: Condition) -> list[Mixed]:
        def trimmed() -> list[Floats]:
            return [
                np.concatenate([at_level(trim(read_audio(x, RATE), RATE)) for x in said]) for said in files
            ]

        def make() -> Iterator[Mixed]:
            mixer = self._music_mixer if condition.has_music else self._mixer
            mixer.reseed(int(_digest((label, condition.name)), 16))
            for phrase in cached(self._cache, files, trimmed):
                samples, start, end = mixer.place(condition.change(phrase), condition.scene)
                if condition.has_chime:
                    samples[: round(start * RATE)][-len(chime()) :] += chime()
                yield Mixed(
                    condition.name, label, as_pcm(samples[: round((end + LATEST_SECONDS) * RATE)]), start, end
                )

        return cached(self._cache, (self._key, label, files, condition.name), lambda: list(make()))

    def negatives(self, hours: float | None, every_scene: bool = False) -> Iterator[tuple[str, Pcm]]:
        """Ten minutes at a time, by scene. The files are shuffled, so the first hours are a fair sample."""

        def mix_all() -> list[list[str]]:
            names, recordings = [], (read_audio(file, RATE) for file in self._background.negatives)
            for number, (own, turn) in enumerate(in_turns(recordings, NEGATIVE_SCENES, TURN_SECONDS * RATE)):
                scenes = NEGATIVE_SCENES if every_scene else (own,)
                for scene in scenes:
                    self._mixer.reseed(number)
                    cached(self._cache, (self._key, number, scene.name), partial(self._played, turn, scene))
                names.append([scene.name for scene in scenes])
            return names

        turns = cached(self._cache, (self._key, every_scene), mix_all) if hours != 0 else []
        for number, scenes in enumerate(
            turns[: None if hours is None else ceil(hours * 3_600 / TURN_SECONDS)]
        ):
            for scene in scenes:
                yield scene, _load(self._cache, (self._key, number, scene))

    def running_speech(self, seconds: int) -> Pcm:
        def make() -> Pcm:
            sentences = (trim(read_audio(file, RATE), RATE) for file in self._background.speech)
            _, turn = next(in_turns(sentences, [ALONE], seconds * RATE))
            return as_pcm(np.concatenate([*Mixer().play(turn, ALONE)]))[: seconds * RATE]

        return cached(self._cache, (self._key, "running speech", seconds), make)

    def _played(self, recordings: Iterable[Floats], scene: Scene) -> Pcm:
        return as_pcm(np.concatenate([*self._mixer.play(recordings, scene)]))

    @cached_property
    def _mixer(self) -> Mixer:
        return Mixer(self._decoded(self._background.noise), self._decoded(self._background.speech))

    @cached_property
    def _music_mixer(self) -> Mixer:
        return Mixer(self._decoded(self._background.music))

    def _decoded(self, files: Sequence[Path]) -> list[Floats]:
        return cached(self._cache, ("decoded", files), lambda: [read_audio(file, RATE) for file in files])
