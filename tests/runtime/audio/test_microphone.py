"""The real PortAudio, reading a virtual ALSA device that plays a file; and a stand-in for other devices."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from ctypes.util import find_library
from types import SimpleNamespace

import numpy as np
import pytest

import ehtnn
from ehtnn.audio import microphone
from ehtnn.audio.files import read_audio
from ehtnn.cli.recorder import Recorder
from helpers import COMMANDS, RATE, TEN_COMMANDS, command, one_error, run_cli, scene, tone_model

needs_portaudio = pytest.mark.skipif(
    not os.environ.get("CI") and not (sys.platform == "linux" and find_library("portaudio")),
    reason="needs Linux with libportaudio2",
)


def virtual_microphone(home, words=COMMANDS):
    """The environment of a home folder whose ALSA settings hold one input, which says these commands."""
    said = np.pad(read_audio(TEN_COMMANDS, RATE), (0, RATE))
    sound = np.concatenate([said[COMMANDS.index(word) * 3 * RATE // 2 :][: 3 * RATE // 2] for word in words])
    (home / "sound.raw").write_bytes(np.pad(sound, (0, 60 * RATE)).tobytes())
    device = f'type file; slave.pcm null; file "/dev/null"; infile "{home}/sound.raw"; format raw'
    (home / ".asoundrc").write_text(f"pcm.pretend_microphone {{ {device} }}\n")
    return {"HOME": str(home), "XDG_CONFIG_HOME": str(home)}


@needs_portaudio
def test_listen_hears_the_commands_and_ends_quietly_on_ctrl_c(tmp_path):
    with subprocess.Popen(
        command("listen", "--device", "pretend", "--json"),
        env=os.environ | virtual_microphone(tmp_path),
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
def test_record_on_a_virtual_microphone(tmp_path):
    """The device runs as fast as it can, but all that it says fits in the backlog, so nothing is lost."""
    options = ["-o", tmp_path / "t", "--takes=8", "--device=pretend", "--room-seconds=0", "--talk-seconds=0"]
    result = run_cli("record", "yes", "stop", *options, env=virtual_microphone(tmp_path, ["yes", "stop"] * 9))
    assert result.returncode == 0, result.stderr
    model, takes = ehtnn.load(), [*tmp_path.glob("t/*/*.wav")]
    assert len(takes) == 16 and [x for x in takes if model.classify(x).label != x.parent.name] == []


@needs_portaudio
def test_devices_are_listed_when_asked_and_when_a_name_is_wrong(tmp_path):
    env = virtual_microphone(tmp_path)
    assert "pretend_microphone" in run_cli("listen", "--list-devices", env=env).stdout
    assert "pretend_microphone" in one_error(run_cli("listen", "--device", "nowhere", env=env))
    assert "Did you mean 'pretend'?" in one_error(run_cli("listen", "--device", "pertend", env=env))


@needs_portaudio
@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("voice_timer", ["stop", "go", "yes", "stop", "off"], ["Say go, stop or off.", "Running.", "2."]),
        (
            "asyncio_app",
            ["up", "up", "down", "off"],
            ["brightness 50 -> 75", "brightness 75", "brightness 100"],
        ),
    ],
)
def test_the_examples(tmp_path, name, words, expected):
    program, env = TEN_COMMANDS.with_name(f"{name}.py"), os.environ | virtual_microphone(tmp_path, words)
    result = subprocess.run(
        [sys.executable, program, "pretend"], env=env, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 0, result.stderr
    assert all(
        line.startswith(start) for line, start in zip(result.stdout.splitlines(), expected, strict=True)
    )


def test_without_portaudio_only_the_microphone_fails(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    env = {"PYTHONPATH": str(tmp_path)}
    assert "apt install libportaudio2" in one_error(run_cli("listen", env=env))
    assert "apt install libportaudio2" in one_error(
        run_cli("record", "on", "-o", tmp_path / "takes", env=env)
    )
    assert run_cli("listen", "--input", TEN_COMMANDS, env=env).returncode == 0


def test_a_sound_server_that_is_not_running_is_named(tmp_path):
    (tmp_path / "sounddevice.py").write_text(
        "class PortAudioError(Exception): pass\nraise PortAudioError('Unanticipated host error')"
    )
    for options in ([], ["--list-devices"]):
        assert "sound server" in one_error(run_cli("listen", *options, env={"PYTHONPATH": str(tmp_path)}))


@pytest.mark.parametrize(
    ("name", "meant"),
    [("usb desk", 0), ("desk wasapi", 3), ("far field", 4), ("usb", "usb"), ("nowhere", "nowhere")],
)
def test_a_microphone_under_several_host_apis_is_one_microphone(name, meant):
    listed = [
        ("Microphone (USB Desk)", 0),
        ("Microphone (USB Conference, far", 0),  # MME cuts a name at 31 characters.
        ("Microphone (USB Desk)", 1),
        ("Microphone (USB Desk)", 2),
        ("Microphone (USB Conference, far field)", 1),
    ]
    windows = SimpleNamespace(
        query_devices=lambda: [{"name": x, "hostapi": api, "max_input_channels": 1} for x, api in listed],
        query_hostapis=lambda api: {"name": ["MME", "Windows DirectSound", "Windows WASAPI"][api]},
        default=SimpleNamespace(hostapi=0),
    )
    assert microphone._resolved(windows, name) == meant


class Device:
    """Stands for the sounddevice module, with one input that takes a single rate and number of channels."""

    class PortAudioError(Exception):
        pass

    def __init__(self, rate, channels):
        self.rate, self.channels, self.is_open, self.clock = rate, channels, False, 100.0

    def query_devices(self, device, kind):
        return {
            "index": 0,
            "name": "USB mic",
            "default_samplerate": 44_100,
            "max_input_channels": self.channels,
        }

    def check_input_settings(self, index, channels, dtype, samplerate):
        if (samplerate, channels) != (self.rate, self.channels):
            raise self.PortAudioError

    def InputStream(self, rate, block_size, index, channels, dtype, callback):
        self.check_input_settings(index, channels, dtype, rate)
        self._callback, self._block_size, self.is_open = callback, block_size, True
        return SimpleNamespace(start=lambda: None, close=lambda: setattr(self, "is_open", False))

    def play(self, samples, after_overflow=0):
        for block in samples.reshape(-1, self._block_size, self.channels):
            self.clock += after_overflow
            time, status = (
                SimpleNamespace(inputBufferAdcTime=self.clock),
                SimpleNamespace(input_overflow=after_overflow),
            )
            self._callback(block, len(block), time, status)
            self.clock, after_overflow = self.clock + len(block) / self.rate, 0


@pytest.fixture
def plug_in(monkeypatch):
    def plug(rate=RATE, channels=1):
        monkeypatch.setitem(sys.modules, "sounddevice", device := Device(rate, channels))
        return device

    return plug


@pytest.mark.parametrize(("rate", "channels"), [(48_000, 1), (44_100, 2), (48_000, 6)])
@pytest.mark.parametrize("chosen", [False, True])
def test_a_device_opens_as_it_can_and_nothing_aliases(plug_in, rate, channels, chosen):
    device, samples = plug_in(rate, channels), np.zeros((4 * rate, channels), np.float32)
    samples[:, -1] = scene(4, {2.5: "high"}, rate)
    # Taking every third sample would turn this into the "mid" tone.
    samples[rate : 3 * rate // 2, -1] += (
        0.3 * np.hanning(rate // 2) * np.sin(2 * np.pi * 15_000 * np.arange(rate // 2) / rate)
    )
    if chosen and channels > 1:
        samples[:, 0] = 2 * scene(4, {1.0: "low"}, rate)
    with tone_model()[0].listen(channel=channels if chosen else None) as events:
        device.play(samples)
        event = next(events)
    assert (event.label, event.start, device.is_open) == ("high", pytest.approx(2.5, abs=0.05), False)


def test_a_channel_that_the_device_lacks_is_refused(plug_in):
    plug_in(channels=2)
    with pytest.raises(ehtnn.MicrophoneError, match="channels 1 to 2"), tone_model()[0].listen(channel=3):
        pass


def test_a_slow_consumer_loses_audio_but_not_the_time(plug_in, caplog, monkeypatch):
    monkeypatch.setattr(microphone, "_WAIT_FOR_ROOM_SECONDS", 0)
    device = plug_in()
    with tone_model()[0].listen() as events:
        for played in (0, 44):
            device.play(scene(40, {28.0: "low", 35.0: "mid"}))
            assert next(events).label == "low"
            device.play(scene(4, {2.0: "high"}))
            event = next(events)
            assert (event.label, event.start) == ("high", pytest.approx(played + 42, abs=0.05))
    assert events.lost_seconds == pytest.approx(21.4, abs=0.3)
    assert caplog.text.count("lost") == 1


def test_what_the_driver_drops_is_counted_too(plug_in):
    device = plug_in()
    with tone_model()[0].listen() as events:
        device.play(scene(2, {}))
        device.play(scene(4, {2.5: "high"}), after_overflow=1.5)
        assert next(events).start == pytest.approx(6, abs=0.05)
    assert events.lost_seconds == pytest.approx(1.5)


def test_the_shipped_wait_paces_a_device_that_outruns_the_recorder_for_minutes(monkeypatch):
    """The two threads take turns here: the recorder gets to run only while the device waits for room."""
    capture, waits, taken = microphone.Capture("fast", RATE), [], deque()
    queue, blocks = capture._queue, iter(scene(120, dict.fromkeys(range(1, 119, 2), "low")).reshape(-1, 640))

    def make_room(timeout):
        waits.append(timeout)
        taken.append(queue.queue.popleft())

    def played():
        for block in blocks:
            capture(block, 640, SimpleNamespace(inputBufferAdcTime=0), SimpleNamespace(input_overflow=False))
            while taken:
                yield taken.popleft()
        yield from queue.queue

    monkeypatch.setattr(queue.not_full, "wait", make_room)
    recorder = Recorder(microphone.Source("fast", RATE, played()), lambda _: None)
    takes = [recorder.take() for _ in range(59)]
    assert [(round(take.start), take.fault) for take in takes] == [(at, None) for at in range(1, 119, 2)]
    assert len(waits) > 2_000 and max(waits) < 640 / RATE  # A real device must not be held up.


def test_a_take_with_a_hole_in_it_is_refused():
    blocks = [*map(microphone.Block, scene(6, {1.0: "low", 4.0: "low"}).reshape(-1, 640))]
    blocks[30] = blocks[30]._replace(lost_seconds=2.0)
    recorder = Recorder(microphone.Source("busy", RATE, iter(blocks)), lambda _: None)
    assert "lost" in recorder.take().fault and recorder.take().fault is None


def test_every_channel_is_opened_though_the_device_would_grant_one(plug_in):
    device = plug_in(channels=2)
    device.check_input_settings = lambda *arguments, **options: None
    assert microphone._settings(device, device.query_devices(None, "input"), RATE, None) == (RATE, 2)


def test_a_mute_device_is_warned_of_once_and_a_dead_one_is_an_error(plug_in, caplog, monkeypatch):
    monkeypatch.setattr(microphone, "_STALL_SECONDS", 0.01)
    device = plug_in()
    with pytest.raises(ehtnn.MicrophoneError, match="USB mic stopped"), tone_model()[0].listen() as events:
        device.play(np.zeros(8 * RATE, np.float32))
        next(events)
    assert caplog.text.count("muted") == 1 and not device.is_open


def test_a_callback_runs_on_its_own_thread_and_its_error_is_not_lost(plug_in):
    device, threads, heard = plug_in(), threading.active_count(), []

    def on_event(event):
        heard.append((event.label, threading.current_thread() is threading.main_thread()))
        if event.label == "high":
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"), tone_model()[0].listen(on_event=on_event) as listener:
        device.play(scene(4, {1.0: "low", 2.5: "high"}))
        listener.wait()
    assert heard == [("low", False), ("high", False)]
    assert threading.active_count() == threads and not device.is_open


def test_a_callback_can_change_the_active_labels(plug_in):
    device, found = plug_in(), []

    def on_event(event):
        found.append(event.label)
        listener.close() if event.label == "high" else listener.set_labels("high")

    listener = tone_model()[0].listen(on_event=on_event, labels="mid")
    with pytest.raises(ehtnn.UsageError, match="Open the microphone first"):
        listener.set_labels(None)
    with listener:
        device.play(scene(8, {1: "high", 2.5: "mid", 4: "mid", 5.5: "high"}))
        listener.wait()
    assert found == ["mid", "high"]


def test_asyncio_waits_without_blocking_and_a_timeout_loses_nothing(plug_in):
    device = plug_in()

    async def main():
        async with tone_model()[0].listen() as events:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(events), 0.02)
            device.play(scene(4, {1.0: "low", 2.5: "high"}))
            return [(await anext(events)).label for _ in range(2)]

    assert asyncio.run(main()) == ["low", "high"] and not device.is_open


@needs_portaudio
def test_the_kitchen_timer_example(tmp_path):
    env = os.environ | virtual_microphone(tmp_path)
    said = read_audio(TEN_COMMANDS.parents[1] / "tests" / "speech" / "timer.opus", RATE)
    (tmp_path / "sound.raw").write_bytes(np.pad(said, (RATE, 60 * RATE)).tobytes())
    program = [sys.executable, TEN_COMMANDS.with_name("kitchen_timer.py"), "pretend"]
    with subprocess.Popen(
        program, env=env, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: signal.alarm(60)
    ) as process:
        lines = [process.stdout.readline() for _ in range(2)]
        process.kill()
    assert lines[1] == "300 seconds, starting now.\n"
