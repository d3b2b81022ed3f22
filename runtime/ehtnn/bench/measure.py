"""Everything that `ehtnn bench` measures of one bundle on one engine."""

import platform
from dataclasses import dataclass
from functools import partial

import numpy as np

from ehtnn.audio.files import FilePath, read_audio
from ehtnn.audio.samples import Floats
from ehtnn.bench.loading import measure_loading
from ehtnn.bench.paths import PathTimes, Subject, time_paths
from ehtnn.bench.streams import RUNNING_SPEECH, Level, quiet_room, streaming_cpu, time_levels
from ehtnn.bench.timing import Spread, time_in_turns
from ehtnn.bundle.reader import open_bundle
from ehtnn.bundle.self_test import self_test_sound
from ehtnn.errors import AudioError
from ehtnn.inference.engines import ENGINES
from ehtnn.inference.stages import Runners
from ehtnn.inference.windows import select_windows
from ehtnn.model import load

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
    paths: PathTimes | None
    """None if the nodes are not networks, but read the scores of phrases."""
    clip: Spread
    """From samples to a label, along `clip_path`."""
    clip_path: tuple[str, ...]
    streaming: dict[str, float]
    """Microseconds of CPU a second of audio."""
    levels: dict[str, dict[str, Level]]
    """Of a stream on a trunk, for the same audio as `streaming`."""


def measure(source: str, engine: str, seconds: float, recording: FilePath | None = None) -> Measurement:
    """Without a recording, it uses the bundle's test sound, and for a keyword search synthetic speech."""
    model = load(source, engine=engine)
    manifest, rate, file_format = model.manifest, model.sample_rate, ENGINES[engine].file_format
    with open_bundle(source) as bundle:
        files = bundle.stage_files(file_format)
    if recording is None:
        sound = self_test_sound(manifest, rate if manifest.spots_phrases else 0)
    else:
        sound = read_audio(recording, rate)
    if len(sound) < rate // 4:
        raise AudioError(f"{recording} is too short to time a model on. Give a quarter of a second or more.")
    window = select_windows(manifest, sound)[0]
    runners = Runners(lambda stage: ENGINES[engine].open(files[stage]))
    subject = Subject(manifest, runners, window, manifest.training_counts)
    paths = None if manifest.spots_phrases else time_paths([subject], 0.8 * seconds)[0]
    classify = partial(model.classify, window, sample_rate=rate)
    room, has_levels = quiet_room(_STREAM_SECONDS * rate), manifest.proposer.kind in ("keywords", "rows")
    audio = {"quiet room": room}
    if recording is not None:
        audio["the recording"] = np.resize(sound, max(len(sound), len(room)))
    elif has_levels:
        audio["running speech"] = room + np.resize(read_audio(RUNNING_SPEECH, rate), len(room))
    else:
        audio["sound half of the time"] = room + np.resize(_in_bursts(sound, rate), len(room))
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
        {name: streaming_cpu(model, samples) for name, samples in audio.items()},
        {name: time_levels(model, samples) for name, samples in audio.items() if has_levels},
    )


def _in_bursts(sound: Floats, rate: int) -> Floats:
    syllables = 0.55 + 0.45 * np.sin(2 * np.pi * _SYLLABLES_A_SECOND * np.arange(len(sound)) / rate)
    return np.pad(sound * syllables.astype(np.float32), (0, len(sound)))
