"""Everything that `ehtnn bench` measures of one bundle on one engine."""

import platform
from dataclasses import dataclass
from functools import partial
from time import thread_time

import numpy as np

from ehtnn.audio.files import FilePath, read_audio
from ehtnn.audio.samples import Floats
from ehtnn.bench.loading import measure_loading
from ehtnn.bench.paths import PathTimes, Subject, time_paths
from ehtnn.bench.timing import Spread, time_in_turns
from ehtnn.bundle.reader import open_bundle
from ehtnn.bundle.self_test import self_test_sound
from ehtnn.errors import AudioError
from ehtnn.inference.engines import ENGINES
from ehtnn.inference.stages import Runners
from ehtnn.inference.windows import select_windows
from ehtnn.model import Model, load

QUIET_ROOM_DB = -55
_CHUNK_SECONDS = 0.08
_STREAM_SECONDS = 60
_SYLLABLES_A_SECOND = 4  # A steady sound would pass for the room, and reach no network.


@dataclass(frozen=True)
class Measurement:
    model: str
    engine: str
    precision: str
    machine: str
    bytes: int
    load_seconds: float
    resident_megabytes: float | None
    window_seconds: float
    paths: PathTimes
    clip: Spread
    """From samples to a label, along `clip_path`."""
    clip_path: tuple[str, ...]
    streaming: dict[str, float]
    """Microseconds of CPU a second of audio."""


def measure(source: str, engine: str, seconds: float, recording: FilePath | None = None) -> Measurement:
    """Without a recording, the sound is the bundle's synthetic test sound."""
    model = load(source, engine=engine)
    manifest, rate, file_format = model.manifest, model.sample_rate, ENGINES[engine].file_format
    with open_bundle(source) as bundle:
        files = bundle.stage_files(file_format)
    sound = self_test_sound(manifest) if recording is None else read_audio(recording, rate)
    if len(sound) < rate // 4:
        raise AudioError(f"{recording} is too short to time a model on. Give a quarter of a second or more.")
    window = select_windows(manifest, sound)[0]
    runners = Runners(lambda stage: ENGINES[engine].open(files[stage]))
    (paths,) = time_paths([Subject(manifest, runners, window, manifest.training_counts)], 0.8 * seconds)
    classify = partial(model.classify, window, sample_rate=rate)
    room = quiet_room(_STREAM_SECONDS * rate)
    if recording is None:
        syllables = 0.55 + 0.45 * np.sin(2 * np.pi * _SYLLABLES_A_SECOND * np.arange(len(sound)) / rate)
        spoken = np.pad(sound * syllables.astype(np.float32), (0, len(sound)))
        busy = {"sound half of the time": room + np.resize(spoken, len(room))}
    else:
        busy = {"the recording": sound}
    precisions = dict.fromkeys(stage.files[file_format].precision for stage in manifest.stages.values())
    return Measurement(
        source,
        engine,
        "/".join(precisions),
        f"{platform.machine()}, Python {platform.python_version()}",
        sum(map(len, files.values())),
        *measure_loading(source, engine),
        round(len(window) / rate, 3),
        paths,
        Spread.of(time_in_turns({"": classify}, 0.2 * seconds)[""]),
        classify().path,
        {name: _streaming_cpu(model, audio) for name, audio in {"quiet room": room, **busy}.items()},
    )


def quiet_room(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal(size, np.float32) * np.float32(10 ** (QUIET_ROOM_DB / 20))


def pcm_chunks(samples: Floats, size: int) -> list[bytes]:
    pcm = (np.clip(samples, -1, 1) * 32_767).astype("<i2").tobytes()
    return [pcm[at : at + 2 * size] for at in range(0, len(pcm), 2 * size)]


def _streaming_cpu(model: Model, samples: Floats) -> float:
    chunks, stream = pcm_chunks(samples, round(_CHUNK_SECONDS * model.sample_rate)), model.stream()
    began = thread_time()
    for chunk in chunks:
        stream.feed(chunk)
    stream.flush()
    return round(1e6 * (thread_time() - began) * model.sample_rate / len(samples), 1)
