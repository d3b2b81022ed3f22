"""The Wyoming server, through that package's own client."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, closing, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.wake import Detect

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.server import connections, conversation, run
from ehtnn.server.service import Service
from helpers import (
    COMMANDS,
    PROJECT,
    RATE,
    TEN_COMMANDS,
    capped,
    command,
    one_error,
    run_cli,
    scene,
    tone_model,
    without,
)

SAID = read_audio(TEN_COMMANDS, RATE)
NO = SAID[3 * RATE // 2 : 3 * RATE]


@pytest.fixture(scope="module")
def service():
    return Service.of([ehtnn.load(), tone_model()[0]], [], {"NO": "turn off the light"}, "en", {})


@asynccontextmanager
async def serving(service, most=8):
    clients = connections.Connections(service, most)
    with socket.create_server(("127.0.0.1", 0)) as listener, closing(clients):
        accepting = asyncio.create_task(run.accept_clients(listener, clients))
        try:
            async with asyncio.timeout(60):
                yield f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])


def pcm_of(samples):
    return (samples * 32_000).astype("<i2").tobytes()


async def stream_to(client, samples, *first):
    """As Home Assistant does: in chunks of 10 ms with timestamps, and with no audio-stop."""
    pcm = pcm_of(samples)
    chunks = [AudioChunk(RATE, 2, 1, pcm[at : at + 320], at // 32) for at in range(0, len(pcm), 320)]
    for message in (*first, *([AudioStart(RATE, 2, 1)] if first else []), *chunks):
        await client.write_event(message.event())


async def ask(client, first, samples, rate=RATE, channels=1, size=2_047):
    """The replies to one stream of audio, with chunks that end inside a sample."""
    pcm = pcm_of(samples)
    chunks = [AudioChunk(rate, 2, channels, pcm[at : at + size]) for at in range(0, len(pcm), size)]
    for message in (*first, AudioStart(rate, 2, channels), *chunks, AudioStop(), Describe()):
        await client.write_event(message.event())
    replies = []
    while (event := await client.read_event()).type != "info":
        replies.append((event.type, event.data.get("name", event.data.get("text"))))
    return replies


async def transcript(uri, samples=NO, **layout):
    async with AsyncClient.from_uri(uri) as client:
        ((kind, text),) = await ask(client, [Transcribe(language="en")], samples, **layout)
    assert kind == "transcript"
    return text


def test_wake_words_of_several_models(service):
    async def main():
        async with serving(service) as uri, AsyncClient.from_uri(uri) as client:
            await client.write_event(Event("something-new", {"x": 1}))
            await client.write_event(Describe().event())
            info = Info.from_event(await client.read_event())
            assert {model.name for model in info.wake[0].models} == {*COMMANDS, "low", "mid", "high"}
            assert info.asr[0].installed and info.asr[0].models[0].languages == ["en"]
            assert await ask(client, [Detect(["up", "stop", "other"])], SAID) == [
                ("detection", "up"),
                ("detection", "stop"),
            ]
            assert not info.asr[0].requires_external_vad
            assert await ask(client, [Detect(["No"])], NO) == [("detection", "No")]
            assert await ask(client, [Detect(["up"])], NO) == [("not-detected", None)]
            assert await ask(client, [Detect(None)], scene(2, {1: "high"})) == [("detection", "high")]

    asyncio.run(main())


def test_transcripts_are_sentences_or_empty_in_any_layout():
    async def main():
        async with serving(
            Service.of([ehtnn.load()], ["yes"], {"NO": "turn off the light"}, "en", {})
        ) as uri:
            six = np.repeat(NO, 3)[:, None] * [0, 1, -1, 0, 0, 0]
            assert await transcript(uri, six, rate=48_000, channels=6, size=100_001) == "turn off the light"
            assert await transcript(uri, SAID[3 * RATE : 4 * RATE]) == "up"
            for nothing in (SAID[:RATE], scene(2, {}), NO[:0]):
                assert await transcript(uri, nothing) == ""

    asyncio.run(main())


def tones(wake=("low",)):
    return Service.of([tone_model()[0]], wake, {}, "en", {})


def test_the_transcript_comes_once_and_does_not_wait_for_audio_stop():
    async def main():
        async with serving(tones()) as uri, AsyncClient.from_uri(uri) as client:
            await stream_to(client, scene(6, {2.5: "mid", 4.5: "high"}), Transcribe())
            assert (await client.read_event()).data == {"text": "mid"}
            await client.write_event(AudioStop().event())
            await client.write_event(Describe().event())
            assert (await client.read_event()).type == "info"

            await stream_to(client, scene(conversation.COMMAND_SECONDS, {}), Transcribe())
            assert (await client.read_event()).data == {"text": ""}

    asyncio.run(main())


def test_speech_that_is_no_command_gets_an_empty_transcript_within_a_second():
    async def main():
        async with serving(tones()) as uri, AsyncClient.from_uri(uri) as client:
            await stream_to(client, scene(2.4, {1: "low"}), Transcribe())
            assert (await client.read_event()).data == {"text": ""}

    asyncio.run(main())


def test_the_tail_of_a_wake_word_does_not_end_the_command():
    async def main():
        async with serving(tones()) as uri, AsyncClient.from_uri(uri) as client:
            await stream_to(client, scene(2, {0.1: "low"}, length=0.2), Transcribe())
            await client.write_event(Describe().event())
            assert (await client.read_event()).type == "info"
            await stream_to(client, scene(2, {0.5: "mid"}))
            assert (await client.read_event()).data == {"text": "mid"}

    asyncio.run(main())


def test_a_command_that_began_before_the_detection_arrived_is_not_lost():
    said = scene(4, {1: "low", 2: "mid"})
    cut = round(2.5 * RATE)

    async def main():
        async with serving(tones()) as uri:
            async with AsyncClient.from_uri(uri) as waking:
                await stream_to(waking, said[:cut], Detect(["low"]))
                assert 1_350 < (await waking.read_event()).data["timestamp"] < 1_500
            assert await transcript(uri, said[cut:]) == "mid"
            assert await transcript(uri, said[cut:]) == ""

    asyncio.run(main())


def test_a_typed_model_gives_its_wake_word_and_then_the_recognised_text(tmp_path):
    text = "please remember to water the flowers on thursday"
    (tmp_path / "s.yaml").write_text(f"intents: {{Water: {{data: [{{sentences: [{text}]}}]}}}}")
    model = ehtnn.load(ehtnn.create("hey kitchen", tmp_path / "m", sentences=tmp_path / "s.yaml").bundle)
    wake, command, other = (
        read_audio(PROJECT / f"tests/speech/{name}.opus", RATE)
        for name in ("phrases/hey kitchen/m1", "sentences/m2", "sentences/m1")
    )
    quiet, service = scene(1, {}, hiss=5e-4), Service.of([model], [], {}, "en", {})
    assert [x.name for x in Info.from_event(service.info).wake[0].models] == ["hey kitchen"]

    async def main():
        async with serving(service) as uri:
            async with AsyncClient.from_uri(uri) as waking:
                await stream_to(waking, np.concatenate([quiet, wake, command[:RATE]]), Detect(None))
                assert (await waking.read_event()).data["name"] == "hey kitchen"
            assert await transcript(uri, command[RATE:]) == text
            # A satellite that detects its own wake word sends only the sentence.
            assert await transcript(uri, np.concatenate([quiet, command])) == text
            assert await transcript(uri, np.concatenate([quiet, other])) == ""

    asyncio.run(main())


def test_a_wake_word_that_the_server_lacks_is_an_error():
    async def main():
        async with serving(tones()) as uri, AsyncClient.from_uri(uri) as client:
            await client.write_event(Detect(["loww"]).event())
            assert "Did you mean 'low'" in (await client.read_event()).data["text"]

    asyncio.run(main())


@pytest.mark.parametrize(
    ("given", "tag"), [("English", "en"), ("german", "de"), ("EN", "en"), ("pt_BR", "pt-BR"), ("kab", "kab")]
)
def test_a_language_is_offered_by_its_tag(given, tag):
    info = Info.from_event(Service.of([tone_model()[0]], [], {}, given, {}).info)
    assert info.asr[0].models[0].languages == info.wake[0].models[0].languages == [tag]


def chunk_line(**changes):
    data = {"rate": RATE, "width": 2, "channels": 1} | changes
    return json.dumps({"type": "audio-chunk", "data": data, "payload_length": 2}).encode() + b"\n\0\0"


@pytest.mark.parametrize(
    "message",
    [
        b"not json\n",
        b"[1]\n",
        b'{"data": {}}\n',
        b"x" * 100_000,
        b'{"type": "audio-chunk", "payload_length": 9999999999}\n',
        b'{"type": "detect", "data_length": 9999999999}\n',
        b'{"type": "detect", "data": {"names": 3}}\n',
        b'{"type": "ping", "payload_length": -40}\n',
        chunk_line(rate=1),
        chunk_line(width=0),
        chunk_line(channels=10**9),
        chunk_line() + chunk_line(rate=8_000),
    ],
    ids=lambda message: ascii(message[:60]),
)
def test_a_bad_client_is_dropped_and_disturbs_no_other(service, caplog, message):
    async def main():
        async with serving(service) as uri, AsyncClient.from_uri(uri) as good:
            reader, writer = await asyncio.open_connection("127.0.0.1", int(uri.rpartition(":")[2]))
            writer.write(message)
            await asyncio.gather(reader.read(), return_exceptions=True)
            writer.close()
            assert await ask(good, [Detect(["no"])], NO) == [("detection", "no")]

    asyncio.run(main())
    assert "Traceback" not in caplog.text and "xception" not in caplog.text


def test_a_stalled_client_stays_until_the_server_is_full_and_is_then_told(service, monkeypatch):
    async def main():
        async with serving(service, most=2) as uri:
            stalled = [
                await asyncio.open_connection("127.0.0.1", int(uri.rpartition(":")[2])) for _ in range(2)
            ]
            stalled[1][1].write(b'{"type": "something-new", "payload_length": 100}\nab')
            monkeypatch.setattr(connections, "_YIELDS_AFTER_SECONDS", 60)
            async with AsyncClient.from_uri(uri) as refused:
                assert "busy clients" in (await refused.read_event()).data["text"]
            monkeypatch.setattr(connections, "_YIELDS_AFTER_SECONDS", 0)
            assert await transcript(uri)
            assert b"gave way" in await stalled[0][0].read()
            stalled[1][1].write(bytes(98) + b'{"type": "ping"}\n')
            assert b"pong" in await stalled[1][0].readline()
            for _, writer in stalled:
                writer.close()

    asyncio.run(main())


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
def test_500_connections_leave_nothing_behind():
    async def main():
        async with serving(Service.of([tone_model()[0]], [], {}, "en", {}), most=64) as uri:
            before = len(os.listdir("/proc/self/fd"))
            for _ in range(20):
                said = ["low", "mid", "high", "low", "mid"] * 5
                assert (
                    await asyncio.gather(*(transcript(uri, scene(1, {0.3: x}), size=8_000) for x in said))
                    == said
                )
            while len(os.listdir("/proc/self/fd")) > before:  # `serving` fails the test after a minute.
                await asyncio.sleep(0.05)

    asyncio.run(main())


def test_the_command_serves_loopback_and_stops_on_sigterm(tmp_path):
    (tmp_path / "s.toml").write_text('no = "cancel it"\n')
    arguments = command("serve", "--uri", "tcp://127.0.0.1:0", "--sentences", tmp_path / "s.toml")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            uri = server.stderr.readline().split()[-1]
            assert asyncio.run(transcript(uri)) == "cancel it"
            assert "Cannot serve" in one_error(run_cli("serve", "--uri", uri))
        finally:
            server.terminate()
        assert (server.wait(), server.stderr.read()) == (0, "")
    assert "tcp://127.0.0.1:" in run_cli("serve", "--help").stdout


def test_a_unix_socket_is_taken_over_only_if_it_is_stale_and_is_removed_at_the_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    with socket.socket(socket.AF_UNIX) as crashed:
        crashed.bind("s")
    (tmp_path / "notes").write_text("mine")
    assert "Cannot serve" in one_error(run_cli("serve", "--uri", "unix:notes"))
    with subprocess.Popen(command("serve", "--uri", "unix:s"), stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr.readline().startswith(b"Serving")
            assert "in use" in one_error(run_cli("serve", "--uri", "unix:s", timeout=60))
            assert asyncio.run(transcript("unix:s")) == "no"
        finally:
            server.terminate()
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_messages_past_the_limit_are_refused_under_a_cap_on_memory_and_time():
    arguments = command("serve", "--uri", "tcp://127.0.0.1:0")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **capped(400, 5)) as server:
        try:
            uri = server.stderr.readline().split()[-1]
            for opening, cause in [
                (b'{"type": "audio-chunk", "payload_length": 9999999999}\n', "over 1048576 bytes"),
                (b'{"type": "detect", "data_length": 9999999999}\n', "over 1048576 bytes"),
                (b'{"type": "', "over 65536 bytes"),
            ]:
                address = "127.0.0.1", int(uri.rpartition(":")[2])
                with socket.create_connection(address) as client, pytest.raises(ConnectionError):
                    for piece in [opening, *[b"x" * (1 << 20)] * 1_000]:
                        client.sendall(piece)
                assert cause in server.stderr.readline()
            assert asyncio.run(transcript(uri)) == "no"
        finally:
            server.terminate()
    assert server.returncode == 0


def test_mistakes_in_the_options_are_named(tmp_path):
    (tmp_path / "s.toml").write_text('stopp = "halt"\n')
    assert "Did you mean 'stop'" in one_error(run_cli("serve", "--sentences", tmp_path / "s.toml"))
    assert "ehtnn create" in one_error(run_cli("serve", "--sentences", "home.yaml"))
    assert "no language" in one_error(run_cli("serve", "--language", "Elvish"))
    assert "no address" in one_error(run_cli("serve", "--uri", "localhost"))
    assert "on the network" in one_error(run_cli("serve", "--uri", "tcp://127.0.0.1:0", "--discovery"))
    assert "[wyoming]" in one_error(run_cli("serve", env=without(tmp_path, "wyoming")))


@pytest.mark.parametrize("discovery", [False, True])
def test_it_announces_itself_only_when_asked(monkeypatch, discovery):
    announced = []

    async def register(zeroconf, info):
        announced.append((info.type, info.parsed_addresses(), info.port))

    # Nothing here touches a network.
    monkeypatch.setattr(
        "wyoming.zeroconf.AsyncZeroconf", type("Mock", (), {"async_register_service": register})
    )
    listener = SimpleNamespace(getsockname=lambda: ("192.0.2.7", 10_400))
    monkeypatch.setattr(run, "_listening", lambda _: nullcontext(listener))
    monkeypatch.setattr(run, "accept_clients", lambda *_: asyncio.sleep(60))
    with pytest.raises(TimeoutError):
        asyncio.run(
            asyncio.wait_for(run.run_server(SimpleNamespace(close=list), "tcp://x:1", discovery), 0.2)
        )
    assert announced == [("_wyoming._tcp.local.", ["192.0.2.7"], 10_400)] * discovery


def test_a_sensitivity_by_label_goes_to_the_model_that_has_the_label():
    models = [ehtnn.load(), tone_model()[0]]
    service = Service.of(models, [], {}, "en", {"YES": 0, "*": 1})
    words, tones = service.streams(["yes", "low"], RATE, report_unknown=False)
    assert words._detector.threshold("yes") > 0.9 > 0.1 > tones._detector.threshold("low")
    with pytest.raises(ehtnn.UsageError, match="No model has the label 'yess'"):
        Service.of(models, [], {}, "en", {"yess": 0})
