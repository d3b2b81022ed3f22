"""Damaged input is read or refused. Any other exception, or a warning, fails."""

import io
import json
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.audio.pcm import streamed_wav
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.bundle.reader import shipped_models
from ehtnn.cli.actions import Actions
from ehtnn.cli.describe import describe_bundle
from ehtnn.server.connections import Connections
from ehtnn.server.service import Service, read_sentences
from helpers import RATE, mutations, scene, tone_model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SHIPPED = shipped_models()["commands"]
JSON_PIECES = [b'"', b"[", b"{", b"-", b"e9", b"e999", b"0", b"null", b"\\ud800", b"n1", b"9" * 5_000]


def outcomes(read, inputs):
    """How many were read, and how many refused."""
    results = []
    for content in inputs:
        results.append(False)
        with suppress(ehtnn.EhtnnError):
            read(content)
            results[-1] = True
    return results.count(True), results.count(False)


@pytest.mark.pure_python
def test_manifests():
    def read(content):
        manifest = parse_manifest(content)
        describe_bundle(manifest, {})
        assert parse_manifest(dump_manifest(manifest)).trees == manifest.trees
        assert manifest.with_label_mix({}).training_counts.keys() == manifest.trees.keys()

    document = json.loads((SHIPPED / "manifest.json").read_bytes())
    document["provenance"] = {"training_clips": document["provenance"]["training_clips"]}
    assert min(outcomes(read, mutations(json.dumps(document).encode(), 4_000, JSON_PIECES))) > 100


@pytest.mark.pure_python
def test_zips(tmp_path):
    whole = Path(shutil.make_archive(tmp_path / "model", "zip", SHIPPED)).read_bytes()
    directory = whole.index(b"PK\x01\x02")
    damaged = [*mutations(whole, 100), *(whole[:directory] + x for x in mutations(whole[directory:], 500))]
    assert min(outcomes(ehtnn.load, damaged)) > 20


@pytest.mark.parametrize(
    "form",
    [
        "WAV PCM_16",
        "WAV FLOAT",
        "WAVEX PCM_24",
        "RF64 PCM_16",
        "AIFF PCM_16",
        "FLAC PCM_16",
        "OGG OPUS",
        "MP3 MPEG_LAYER_III",
    ],
)
def test_audio_files(tmp_path, form):
    def read(content):
        (tmp_path / "sound").write_bytes(content)
        assert 0 <= model.classify(tmp_path / "sound").confidence <= 1

    model, (container, encoding) = ehtnn.load(), form.split()
    soundfile.write(file := io.BytesIO(), scene(0.5, {0.05: "mid"}), RATE, encoding, format=container)
    assert min(outcomes(read, mutations(file.getvalue(), 300, [b"ID3", b"data", b"fmt "]))) > 0


def test_streamed_wav():
    def read(content):
        with suppress(soundfile.LibsndfileError):  # Which `open_audio` puts into words.
            assert all(block.dtype == np.float32 for _, block in streamed_wav(io.BytesIO(content), 0.04))

    soundfile.write(file := io.BytesIO(), scene(0.01, {}), RATE, format="WAV")
    assert min(outcomes(read, mutations(file.getvalue(), 2_000))) > 100


@pytest.mark.pure_python
def test_rules_and_sentences(tmp_path):
    def read_rule(content):
        Actions([content.decode(errors="surrogateescape")], tone_model()[0].manifest.spelling_of)

    def read_file(content):
        (tmp_path / "s.toml").write_bytes(content)
        read_sentences(tmp_path / "s.toml")

    assert min(outcomes(read_rule, mutations(b"low=echo 'a b' c", 500, [b"=", b'"', b"\\", b"~"]))) > 20
    assert min(outcomes(read_file, mutations(b'low = "dim it"\n"mid" = "b"\n', 500, JSON_PIECES))) > 5


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.pure_python
def test_wyoming_messages():
    def converse(content):
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as replies:
            ours.sendall(content)
            ours.shutdown(socket.SHUT_WR)
            connections.serve(theirs, "")
            return replies.read()

    layout = {"rate": 16_000, "width": 2, "channels": 1, "timestamp": 5}
    messages = [("detect", {"names": ["low"]}), ("ping", {"text": "a"}), ("audio-start", layout)]
    lines = [json.dumps({"type": kind, "data": data}) for kind, data in messages]
    lines += [
        json.dumps({"type": "audio-chunk", "data": layout, "payload_length": 4}),
        'abcd{"type": "audio-stop"}',
    ]
    whole, connections = (
        "\n".join([*lines, ""]).encode(),
        Connections(Service.of([tone_model()[0]], [], {}, "en", {}), 4),
    )
    replies = [converse(content) for content in mutations(whole, 1_500, JSON_PIECES)]
    assert any(b"not-detected" in reply for reply in replies) and any(
        b"malformed" in reply for reply in replies
    )
