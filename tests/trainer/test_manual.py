"""The manual's commands and Python, run on stand-in data and a stand-in microphone, with a few steps."""

import ast
import asyncio
import inspect
import re
import shlex
import shutil
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from ehtnn import create
from ehtnn.audio import microphone
from ehtnn.audio.files import read_audio
from ehtnn.cli.commands import inputs
from ehtnn.cli.main import main
from ehtnn_trainer import Recipe, train
from ehtnn_trainer.families.sounds import Sounds
from ehtnn_trainer.papers.comparison import run as comparison
from ehtnn_trainer.runs import preparing
from ehtnn_trainer.sounds import fitting as sound_fitting
from ehtnn_trainer.training import small_cnn
from helpers import (
    COMMANDS,
    PAGES,
    PROJECT,
    RATE,
    TEN_COMMANDS,
    json_lines,
    knocks,
    motor,
    run_cli,
    scene,
    write_sounds,
    write_tones,
)
from keywords import VOICES, copy_clips, room, said

# These need a download, a corpus or other machines, never end, or take minutes. Other tests stand for them.
ONLY_PARSED = re.compile(r"DATA/|accents|cv-corpus|runs/|^ehtnn (serve|demo)|--system all")
ON_CORPORA = ("benchmarks.md", "papers.md", "devices.md", "MODEL_CARD.md")
BRIEFLY = {
    "compare": "--set steps=5 --system default",
    "record": "--takes 4 --room-seconds 2 --talk-seconds 0",
    "bench": "--seconds 0.2",
    "sweep": "--seconds 0.2 --nodes shared --alpha 1",
}
PRINTED = {
    "README.md": [*COMMANDS, "lights on", "largest-class"],
    "docs/comparing.md": ["largest-class"],
    "docs/creating.md": ["HH EY K IH CH AH N", "SH IH V AO N", "blinds down", "Wrote cured"],
    "docs/data.md": ["Usable clips: 12"],
    "docs/encoders.md": ["my-run", "small-run"],
    "docs/evaluating.md": ["largest class", "mid-sentence", "false accepts", "stream.html"],
    "docs/home-assistant.md": ["hey kitchen"],
    "docs/listening.md": ["go "],
    "docs/raspberry-pi.md": ["lights off"],
    "docs/recipes.md": ["lights off"],
    "docs/runtime.md": [*COMMANDS, "Event(", "['yes', 'no', 'up']\n['left', 'on']"],
    "docs/sentences.md": ["hey kitchen", "Wrote kitchen-timer"],
    "docs/sounds.md": ["sounds-run", "dog bark"],
    "docs/speed.md": ["float32"],
    "docs/training.md": ['"drink"', "blinds up", "lights.zip", "orders-float", "expected false accepts"],
    "docs/trees.md": ["expected_depth", "next-run"],
    "docs/troubleshooting.md": ["hey kitchen", "Wrote tuned", "Wrote cured", "usb", "runs an hour"],
}
LABELS = ["lights on", "lights off"]


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(block):
    """Ours, without comments or what comes before them on the line."""
    found = re.findall(r"(?:^|\| |=\w+ )((?:ehtnn|python) .*)", block.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(re.sub(r" \[(--.*)\]", r" \1", line), comments=True) for line in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_the_options_that_the_manual_gives(page):
    for program, name, *arguments in (
        x for kind, text in blocks(page) if kind == "sh" for x in commands(text)
    ):
        command = main.get_command(None, name) if program == "ehtnn" else import_module(arguments.pop(0)).main
        command.make_context(name, [x for x in arguments if x != "--list-devices"])


@pytest.fixture(scope="module")
def home(tmp_path_factory, few_negatives):
    """The files that the manual speaks of."""
    folder = tmp_path_factory.mktemp("home")
    for name in ("my-clips", "other-clips", "test-clips"):
        write_tones(folder / name, 1, 0.4, LABELS)
    write_tones(folder / "more-clips", 1, 0.3, [*LABELS, "blinds up"])
    for name in ("talk", "hours-of-talk", "hours-of-speech", "mistakes/_unknown_", "events/_unknown_"):
        (folder / name).mkdir(parents=True)
        shutil.copy(TEN_COMMANDS, folder / name)
    for name in ("yes.wav", "new.wav", "talk.wav"):
        soundfile.write(folder / name, read_audio(TEN_COMMANDS, RATE)[:RATE], RATE)
    write_sounds(folder / "my-sounds", {"baby cry": motor, "dog bark": knocks})
    soundfile.write(folder / "night.wav", knocks(3, np.random.default_rng(0)), RATE)
    rows = [f"test-clips/{x}/{n}.wav,{x[7:]},{n % 2}" for x in LABELS for n in range(6)]
    (folder / "orders.csv").write_text("\n".join(["path,drink,size", *rows]))
    (templates,) = re.findall(
        r"```yaml\n(.*?)```", (PROJECT / "docs/sentences.md").read_text("utf-8"), re.DOTALL
    )
    (folder / "timer.yaml").write_text(templates)
    (folder / "counts.csv").write_text("label,count\na,90\nb,30\nc,10\n")
    (folder / "lamp.sh").write_text("#!/bin/sh\n")
    (folder / "lamp.sh").chmod(0o755)
    shutil.copy(folder / "lamp.sh", folder / "alert.sh")
    for name in ("examples", "recipes"):
        shutil.copytree(PROJECT / name, folder / name)
    train(folder / "my-clips", folder / "my-run", Recipe(family="cnn", steps=40, refit=False))
    shutil.copytree(folder / "my-run/model", folder / "model")
    return folder


def microphone_that_says(samples):
    parts = np.array_split(samples, len(samples) // 640)
    return lambda *_: nullcontext(microphone.Source("stand-in", RATE, map(microphone.Block, parts)))


def prompted(labels, folder):
    """The labels in turns, in synthetic voices, or as tones where they join a folder of tones."""
    if folder.exists():
        return scene(30, {3 + 2 * n: ["low", "high", "mid"][n % len(labels)] for n in range(12)})
    return room(
        3, *(x for voice in VOICES for label in labels for x in (said(label, voice), 1.6)), level=1e-4
    )


def run_command(arguments, monkeypatch):
    _, name, *rest = arguments
    if "-" in rest:
        return str(json_lines(run_cli(name, *rest, input=bytes(4 * RATE))))
    if name in ("train", "update", "export") and "-o" in rest:
        shutil.rmtree(rest[rest.index("-o") + 1], ignore_errors=True)
    with monkeypatch.context() as patch:
        if name == "record":
            samples = prompted([x for x in rest if " " in x], Path(rest[rest.index("-o") + 1]))
            patch.setattr(inputs, "open_microphone", microphone_that_says(samples))
        brief = "--set epochs=1" if "recipes/thesis.toml" in rest else BRIEFLY.get(name, "")
        if name == "compare" and "-o" not in rest:
            brief = brief.replace("default", "flat")  # Its own page compares a tree with that network.
        brief += " --set grid_search=false" * any("grid-" in x or x == "intent-report" for x in rest)
        result = CliRunner().invoke(main, [name, *rest, *brief.split()])
    assert result.exit_code == 0, (arguments, result.output, result.exception)
    return result.stdout


def run_python(block, names):
    result = eval(compile(block, "the manual", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(result):
        asyncio.run(result)


@pytest.mark.usefixtures("few_examples")
@pytest.mark.parametrize("page", PRINTED)
def test_a_page_runs_from_top_to_bottom(page, home, toy_whisper, tmp_path, monkeypatch, capsys, request):
    if page != "docs/encoders.md":  # No other test exports an encoder that rejects other words.
        request.getfixturevalue("tflite_only")
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))
    if page == "docs/troubleshooting.md":
        create("hey kitchen", "kitchen")
    if page == "docs/training.md":  # Its labels are spoken, so they get the default family, as a user's do.
        for name in ("my-clips", "other-clips", "more-clips"):
            shutil.rmtree(name)
        copy_clips(Path("other-clips"), {label: label for label in LABELS}, VOICES[4:6])
        copy_clips(Path("more-clips"), {"blinds up": "hey kitchen"})
    monkeypatch.setattr(small_cnn, "default_steps", lambda *_: 10)
    # Each worker would import Keras again. The tests of `compare` start them.
    monkeypatch.setattr(comparison, "run_jobs", lambda jobs, _: [job.run() for job in jobs])
    monkeypatch.setattr(sound_fitting, "default_steps", lambda _: 40)
    if page != "docs/sounds.md":  # Elsewhere, tones stand for words.
        monkeypatch.setattr(Sounds, "suits", lambda *_: False)
    if page != "README.md":  # A refit trains everything twice, and one page is enough to show it.
        monkeypatch.setattr(preparing, "is_small", lambda pool: False)
    for module in (microphone, inputs):
        monkeypatch.setattr(module, "open_microphone", microphone_that_says(read_audio(TEN_COMMANDS, RATE)))
    monkeypatch.setattr(inputs, "input_devices", lambda: [microphone.Device(0, "usb", 1, RATE, True)])
    names, output = {}, ""
    for kind, text in blocks(PROJECT / page):
        text = text.replace("whisper-tiny", str(toy_whisper))
        if kind == "python":
            for run in re.findall(r'"(\w+-run)"[,)]', text):
                shutil.rmtree(run, ignore_errors=True)
            run_python(text, names)
            output += capsys.readouterr().out
        for arguments in commands(text) if kind == "sh" else ():
            if not ONLY_PARSED.search(shlex.join(arguments)):
                output += run_command(arguments, monkeypatch)
    assert [text for text in PRINTED[page] if text not in output] == []


def test_the_runtime_example_gives_its_labels_in_order(monkeypatch, capsys):
    monkeypatch.chdir(PROJECT)
    run_python(next(text for kind, text in blocks(PROJECT / "docs/runtime.md") if kind == "python"), {})
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()][:3] == ["yes", "yes", "no"]


def test_no_page_is_left_out():
    for page in set(PAGES) - {PROJECT / name for name in PRINTED}:
        left = [shlex.join(x) for _, text in blocks(page) for x in commands(text)]
        assert page.name in ON_CORPORA or all(map(ONLY_PARSED.search, left)), page
        assert "python" not in dict(blocks(page)), page
