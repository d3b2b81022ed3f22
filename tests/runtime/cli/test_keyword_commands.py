"""The commands that use a model, with a keyword model."""

import asyncio
import json
import socket
from contextlib import closing

import pytest
import soundfile
from click.testing import CliRunner
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart
from wyoming.client import AsyncClient
from wyoming.wake import Detect

import ehtnn
from ehtnn.cli.main import main
from ehtnn.inference.engines import ENGINES
from ehtnn.server import connections, run
from ehtnn.server.service import Service
from helpers import RATE, json_lines, run_cli, without
from keywords import COMMAND, EASY, WAKE, edit_manifest, room, said


def printed(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)])
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def records(*arguments):
    return [json.loads(line) for line in printed(*arguments, "--json").splitlines()]


@pytest.fixture
def recording(tmp_path):
    samples = room(1, said(COMMAND), 1, said(WAKE), said(COMMAND), 6, said(WAKE), said(None), 2)
    soundfile.write(tmp_path / "said.wav", samples, RATE)
    return tmp_path / "said.wav"


def test_text_becomes_a_zip_that_listens_with_no_framework(recording, tmp_path):
    env = without(tmp_path, "keras", "tensorflow", "scipy", "sklearn", "ehtnn_trainer", "ehtnn_exporter")
    assert run_cli("create", COMMAND, "-o", tmp_path / "new.zip", env=env).returncode == 0
    options = ["--model", tmp_path / "new.zip", "--input", recording, "--sensitivity", 0.9, "--json"]
    assert [event["label"] for event in json_lines(run_cli("listen", *options, env=env))] == [COMMAND] * 2


def test_listen_wakes_reports_unknown_speech_and_saves(enrolled_folder, enrolled, recording, tmp_path):
    options = ["--sensitivity", 0.9, "--wake", WAKE, "--report-unknown", "--save", tmp_path / "events"]
    events = records("listen", "--model", enrolled_folder, "--input", recording, *options)
    assert [event["label"] for event in events] == [WAKE, COMMAND, WAKE, "_unknown_"]
    saved = sorted(tmp_path.glob("events/*/*.wav"))
    assert [path.parent.name for path in saved] == ["_unknown_", WAKE, WAKE, COMMAND]
    assert enrolled.classify(saved[0]).label == "_unknown_" and enrolled.classify(saved[2]).label == WAKE


def test_classify_ranks_labels_and_gives_a_timeline(enrolled_folder, recording, tmp_path):
    soundfile.write(tmp_path / "clip.wav", said(COMMAND), RATE)
    lines = printed("classify", "--model", enrolled_folder, tmp_path / "clip.wav", "--top", 3).splitlines()
    ranked = {label: float(chance) for _, label, chance in (line.split("\t") for line in lines[1:])}
    assert lines[0].split("\t")[1] == COMMAND and ranked[COMMAND] > ranked[WAKE]
    assert sum(ranked.values()) == pytest.approx(1, abs=0.01)
    events = records("classify", "--model", enrolled_folder, recording, "--timeline", "--sensitivity", 0.9)
    assert [event["label"] for event in events] == [COMMAND, WAKE, COMMAND, WAKE]


@pytest.mark.parametrize("seconds", [0, 5, 12, 15, 30])
def test_a_phrase_is_found_anywhere_in_a_recording_of_any_length(enrolled, seconds):
    talk = [said(None, "f2") * 2] * round(seconds / 3)
    for parts in ([said(COMMAND), *talk], [*talk, 0.5, said(COMMAND)]):
        assert enrolled.classify(room(*parts), sample_rate=RATE).label == COMMAND


def test_export_repacks_it_for_one_engine(enrolled_folder, enrolled, tmp_path):
    kind = ENGINES[enrolled.engine].file_format
    printed("export", enrolled_folder, "-o", tmp_path / "both.zip")
    printed("export", tmp_path / "both.zip", "--format", kind, "-o", tmp_path / "one")
    assert {path.name for path in (tmp_path / "one").iterdir()} == {
        "manifest.json",
        "arrays.npz",
        f"trunk.{kind}",
    }
    answers = {x.classify(said(WAKE), sample_rate=RATE)[:2] for x in (enrolled, ehtnn.load(tmp_path / "one"))}
    assert len(answers) == 1


def test_inspect_shows_phrases_phones_and_false_accepts(keyword_bundle, enrolled):
    edit_manifest(keyword_bundle, {"detector/false_accepts_an_hour": {WAKE: 0.25}})
    rows = [" ".join(line.split()) for line in printed("inspect", keyword_bundle).splitlines()]
    for phrase, rate in zip(enrolled.manifest.proposer.phrases, ["0.25", "unknown"], strict=True):
        assert f"{phrase.label} {rate} {' '.join(phrase.phones)}" in rows


def test_bench_gives_each_levels_cost_and_rate(keyword_bundle, enrolled):
    (result,) = records("bench", keyword_bundle, "--engine", enrolled.engine, "--seconds", 0.01)
    assert result["paths"] is None
    assert [*result["levels"]] == [*result["streaming"]] == ["quiet room", "running speech"]
    quiet, speech = result["levels"].values()
    assert {"gate", "trunk", "keyword search", "nodes"} < {*speech}
    assert quiet["trunk"]["runs_an_hour"] < 0.2 * speech["trunk"]["runs_an_hour"]
    trunk = speech["trunk"]
    assert trunk["each_run"] * trunk["runs_an_hour"] / 3_600 == pytest.approx(trunk["each_second"], rel=0.01)


def test_the_server_wakes_transcribes_and_gives_up_on_other_speech(enrolled):
    service = Service.of([enrolled], [WAKE], {}, "en", {"*": EASY["sensitivity"]})

    async def reply(port, request, speech):
        pcm = (room(0.5, speech, 1) * 32_767).astype("<i2").tobytes()
        chunks = [AudioChunk(RATE, 2, 1, pcm[at : at + 2_048]) for at in range(0, len(pcm), 2_048)]
        async with AsyncClient.from_uri(f"tcp://127.0.0.1:{port}") as client:
            for message in (request, AudioStart(RATE, 2, 1), *chunks):
                await client.write_event(message.event())
            while (event := await client.read_event()).type not in ("detection", "transcript"):
                pass
        return event.data.get("name", event.data.get("text"))

    async def talk():
        clients = connections.Connections(service, 8)
        with socket.create_server(("127.0.0.1", 0)) as listener, closing(clients):
            accepting, port = (
                asyncio.create_task(run.accept_clients(listener, clients)),
                listener.getsockname()[1],
            )
            requests = [(Detect(), said(WAKE)), (Transcribe(), said(COMMAND)), (Transcribe(), said(None))]
            try:
                async with asyncio.timeout(60):
                    return [await reply(port, *request) for request in requests]
            finally:
                accepting.cancel()
                await asyncio.wait([accepting])

    assert asyncio.run(talk()) == [WAKE, COMMAND, ""]
