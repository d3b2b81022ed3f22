"""The real PortAudio, reading a virtual ALSA device that plays a file."""

import json
import os
import signal
import subprocess
import sys
from ctypes.util import find_library

import numpy as np
import pytest

import ehtnn
from ehtnn import microphone
from ehtnn.files import read_audio
from helpers import COMMANDS, RATE, TEN_COMMANDS, command, one_error, run_cli, scene, tone_model

needs_portaudio = pytest.mark.skipif(
    not os.environ.get("CI") and not (sys.platform == "linux" and find_library("portaudio")),
    reason="needs Linux with libportaudio2",
)


@pytest.fixture
def virtual_microphone(tmp_path):
    """The environment of a home folder whose ALSA settings hold one input, which says the ten commands."""
    (tmp_path / "sound.raw").write_bytes(np.pad(read_audio(TEN_COMMANDS, RATE), (0, 60 * RATE)).tobytes())
    device = f'type file; slave.pcm null; file "/dev/null"; infile "{tmp_path}/sound.raw"; format raw'
    (tmp_path / ".asoundrc").write_text(f"pcm.pretend_microphone {{ {device} }}\n")
    return {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}


@needs_portaudio
def test_listen_hears_the_commands_and_ends_quietly_on_ctrl_c(virtual_microphone):
    with subprocess.Popen(
        command("listen", "--device", "pretend", "--json"),
        env=os.environ | virtual_microphone,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: (signal.signal(signal.SIGINT, signal.SIG_DFL), signal.alarm(60)),
    ) as process:
        labels = [json.loads(process.stdout.readline())["label"] for _ in COMMANDS]
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert labels == COMMANDS
    assert process.returncode == 130
    assert errors.startswith("Listening on pretend_microphone") and "Traceback" not in errors


@needs_portaudio
def test_a_wrong_device_name_lists_the_inputs(virtual_microphone):
    assert "pretend_microphone" in one_error(run_cli("listen", "--device", "nowhere", env=virtual_microphone))


def test_without_portaudio_only_the_microphone_fails(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    env = {"PYTHONPATH": str(tmp_path)}
    assert "apt install libportaudio2" in one_error(run_cli("listen", env=env))
    assert run_cli("listen", "--input", TEN_COMMANDS, env=env).returncode == 0


def capture(listener, samples):
    for block in samples.reshape(-1, 1_280, 1):
        listener.capture(block, len(block), None, None)


def test_a_slow_consumer_loses_audio_but_not_the_time(caplog):
    listener = microphone.Listener(tone_model()[0].stream(), RATE, "mic")
    capture(listener, scene(40, {29.0: "low", 35.0: "mid"}))
    assert next(listener).label == "low"
    capture(listener, scene(4, {2.0: "high"}))
    event = next(listener)
    assert (event.label, event.start) == ("high", pytest.approx(42, abs=0.05))
    assert listener.lost_seconds == pytest.approx(10)
    assert caplog.text.count("lost") == 1


def test_a_mute_device_is_warned_of_once_and_a_dead_one_is_an_error(caplog, monkeypatch):
    monkeypatch.setattr(microphone, "_STALL_SECONDS", 0.01)
    listener = microphone.Listener(tone_model()[0].stream(), RATE, "USB mic")
    capture(listener, np.zeros(8 * RATE, np.float32))
    with pytest.raises(ehtnn.MicrophoneError, match="USB mic stopped"):
        next(listener)
    assert caplog.text.count("muted") == 1
