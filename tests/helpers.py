"""Builders that need only the runtime."""

import json
import os
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import soundfile
from click.testing import CliRunner

from ehtnn.bundle.manifest import (
    Decision,
    DetectorSettings,
    FromFrontEnd,
    FromStage,
    LabelTree,
    Manifest,
    Mode,
    Stage,
    VadSettings,
)
from ehtnn.cli.main import main
from ehtnn.frontend import FrontEnd
from ehtnn.model import Model
from ehtnn.tree import Node

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md")), *sorted(PROJECT.glob("models/*/*/*.md"))]
STORED_FORMATS = sorted(int(path.name[7:]) for path in PROJECT.glob("tests/stored/format-*"))
RATE = 16_000
TONES = {"low": 300, "mid": 1_000, "high": 3_000}
COMMANDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
# A synthetic voice that says them in that order, one every one and a half seconds.
TEN_COMMANDS = PROJECT / "examples" / "ten-commands.ogg"


def tone(label, seconds=0.4, rate=RATE, level=0.3):
    time = np.arange(round(seconds * rate)) / rate
    fade = np.minimum(1, np.minimum(time, time[::-1]) / 0.02)
    return (level * fade * np.sin(2 * np.pi * TONES[label] * time)).astype(np.float32)


def scene(seconds, starts, rate=RATE, hiss=0.002, length=0.4):
    """Tones over hiss. `starts` maps times to labels."""
    samples = np.random.default_rng(0).normal(0, hiss, round(seconds * rate)).astype(np.float32)
    for start, label in starts.items():
        sound, at = tone(label, length, rate), round(start * rate)
        samples[at : at + len(sound)] += sound
    return samples


def tone_model(mode=None, proposer=None, detector=None):
    """A tree (low, (mid, high)) whose stages are NumPy, and a counter of each stage's calls."""
    mode = mode or Mode("events", 1.0)
    frontend, calls = FrontEnd(), Counter()
    bands = [frontend(tone(label)).mean(axis=0).argmax() for label in TONES]

    def open_stage(stage):
        def run(tensor):
            calls[stage] += 1
            if stage == "n1":
                return [tensor[:, 1:]]
            levels = np.log(np.exp(tensor[0, :, :, 0]).mean(axis=0))[None, bands]
            return [np.array([[levels[0, 0], levels[0, 1:].max()]]), levels]

        return run

    stages = {
        "n0": Stage(FromFrontEnd("mel", 49, 49), ("logits", "features")),
        "n1": Stage(FromStage("n0", "features"), ("logits",)),
    }
    tree = label_tree(["low", ["mid", "high"]])
    detector = detector or DetectorSettings(0.6 if mode.kind == "events" else 0.0)
    manifest = Manifest({"mel": frontend}, stages, {"label": tree}, mode, proposer or VadSettings(), detector)
    return Model(manifest, open_stage, "numpy"), calls


def label_tree(nested, prefix="n", **decisions):
    """By default a node reads the "logits" of the stage that has its name."""
    root = Node.from_nested(nested, prefix)
    plain = {node.name: Decision(node.name, "logits", (0.0,) * len(node.children)) for node in root.walk()}
    return LabelTree(root, plain | decisions, dict.fromkeys(root.labels, 1.0))


def command(*arguments):
    return [sys.executable, "-m", "ehtnn", *map(str, arguments)]


def run_cli(*arguments, env=None, **options):
    env = os.environ | (env or {})
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (x.get("PYTHONPATH") for x in (env, os.environ))))
    result = subprocess.run(command(*arguments), capture_output=True, env=env, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert "Traceback" not in result.stderr, result.stderr
    return result


def invoke_cli(*arguments):
    """As `run_cli`, but in this process, which has imported Keras and unpacked the negatives already."""
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    return SimpleNamespace(returncode=result.exit_code, stdout=result.stdout, stderr=result.stderr)


def json_lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def one_error(result):
    """The message of a command that failed with one line and nothing else."""
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ")
    return line


def without(folder, *modules):
    """An environment in which these modules look as if they were not installed."""
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({modules}))\n")
    return {"PYTHONPATH": str(folder)}


def write_tones(folder, seconds, length, names):
    for (tone, name), take in ((pair, take) for pair in zip(TONES, names, strict=False) for take in range(6)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name / f"{take}.wav", scene(seconds, {take / 20: tone}, length=length), RATE)
    return folder


def capped(megabytes=1_500, cpu_seconds=10, file_bytes=resource.RLIM_INFINITY):
    """Options for a subprocess. The system ends it at these limits, so a late refusal fails."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes,) * 2)

    return {"preexec_fn": cap, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}}


def motor(seconds, random):
    """A steady buzz, with the noise of its fan."""
    time, pitch = np.arange(round(seconds * RATE)) / RATE, random.uniform(45, 60)
    buzz = (time * pitch % 1 - 0.5) + random.normal(0, 0.1, len(time))
    return (random.uniform(0.1, 0.3) * buzz).astype(np.float32)


def knocks(seconds, random):
    """Three in the first second."""
    samples, time = np.zeros(round(seconds * RATE), np.float32), np.arange(RATE // 10) / RATE
    for start in random.uniform(0, 0.05, 3) + np.array([0.1, 0.35, 0.6]):
        ring = np.sin(2 * np.pi * random.uniform(1_800, 2_200) * time) + random.normal(0, 0.3, len(time))
        samples[round(start * RATE) :][: len(time)] += 0.3 * ring * np.exp(-80 * time)
    return samples


def write_sounds(folder, makers, seconds=3):
    random = np.random.default_rng(0)
    for label, make in makers.items():
        (folder / label).mkdir(parents=True)
        for number in range(6):
            samples = make(seconds, random) + random.normal(0, 5e-4, seconds * RATE)
            soundfile.write(folder / label / f"{number}.wav", samples, RATE)
    return folder


def run_capped(*arguments, **limits):
    return run_cli(*arguments, **capped(**limits))


def mutations(content, count, pieces=()):
    """Seeded damage, mostly near the start, where the headers are."""
    random = Random(len(content))
    pieces = [b"", b"\0", b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x01", b"\x80", *pieces]
    for _ in range(count):
        changed = content
        for _ in range(random.choice([1, 1, 2, 5])):
            at = int(len(changed) * random.random() ** random.choice([1, 1, 6]))
            piece = random.choice([*pieces, random.randbytes(1), changed[at // 2 :][:9]])
            changed = changed[:at] + piece + changed[at + random.choice([0, len(piece), len(piece), 7]) :]
        yield changed[: random.randrange(len(changed) + 1)] if random.random() < 0.1 else changed


def write_stored_runs_data(folder):
    """What the runs in tests/stored were trained on. It must not change."""
    for label, sound in {"low": "low", "high": "high", "_unknown_": "mid", "_silence_": None}.items():
        (folder / label).mkdir(parents=True)
        for take in range(3):
            samples = scene(
                0.5, {0.05 * (take + 1): sound} if sound else {}, hiss=0.002 * (take + 1), length=0.3
            )
            soundfile.write(folder / label / f"voice{take}_nohash_0.wav", samples, RATE)
    return folder
