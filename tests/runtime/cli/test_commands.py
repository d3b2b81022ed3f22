import signal
import subprocess

import pytest
import soundfile

from ehtnn.audio.files import read_audio
from ehtnn.text import printable
from helpers import COMMANDS, RATE, TEN_COMMANDS, command, json_lines, one_error, run_cli, without


@pytest.fixture
def clips(tmp_path):
    """A folder for each command."""
    for label, clip in zip(
        COMMANDS, read_audio(TEN_COMMANDS, RATE)[: 15 * RATE].reshape(10, -1), strict=True
    ):
        (tmp_path / "clips" / label).mkdir(parents=True)
        soundfile.write(tmp_path / "clips" / label / "1.wav", clip, RATE)
    return tmp_path / "clips"


def test_classify_a_folder(clips):
    result = run_cli("classify", clips, "--json", "--top", 2)
    records = json_lines(result)
    assert result.stderr == ""
    assert [record["label"] for record in records] == sorted(COMMANDS)
    assert records[0].keys() == {"file", "label", "confidence", "path", "top"}
    assert len(records[0]["top"]) == 2


def test_one_bad_file_is_reported_and_the_others_are_classified(clips):
    result = run_cli("classify", clips / "gone.wav", clips / "yes/1.wav")
    assert "gone.wav" in one_error(result)
    assert result.stdout.split("\t")[1] == "yes"


def test_evaluate_needs_no_training_extra(clips, tmp_path):
    (clips / "yes").rename(clips / "YES")
    (clips / "no/1.wav").rename(clips / "go/2.wav")
    (scores,) = json_lines(run_cli("evaluate", clips, "--json", env=without(tmp_path, "keras", "tensorflow")))
    assert (scores["clips"], scores["accuracy"], scores["baseline"]["accuracy"]) == (10, 0.9, 0.2)
    assert (scores["worst_class"], scores["worst_class_recall"]) == ("go", 0.5)
    assert "largest class" in run_cli("evaluate", clips).stdout


def test_listen_to_a_file_and_to_a_pipe(tmp_path):
    events = json_lines(run_cli("listen", "--input", TEN_COMMANDS, "--json"))
    assert [event["label"] for event in events] == COMMANDS
    assert all(1.5 * n < event["start"] < event["end"] < 1.5 * (n + 1) for n, event in enumerate(events))
    soundfile.write(tmp_path / "a.wav", read_audio(TEN_COMMANDS, 48_000), 48_000)
    piped = json_lines(run_cli("listen", "--input", "-", "--json", input=(tmp_path / "a.wav").read_bytes()))
    assert [event["label"] for event in piped] == COMMANDS


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        (["clasify"], "classify"),
        (["inspect", "Comands"], "commands"),
        (["listen", "--wake", "stpo", "--input", TEN_COMMANDS], "stop"),
    ],
)
def test_a_mistyped_name_gets_the_nearest(arguments, meant):
    result = run_cli(*arguments)
    assert result.returncode and f"Did you mean '{meant}'?" in result.stderr


def test_ctrl_c_ends_classify_quietly(clips):
    with subprocess.Popen(
        command("classify", *[clips] * 2_000),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


@pytest.mark.parametrize(
    "arguments", [["listen", "--input", TEN_COMMANDS], ["classify", TEN_COMMANDS], ["inspect"]]
)
def test_a_closed_pipe_ends_quietly(arguments):
    with subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_inspect_draws_the_tree():
    text = run_cli("inspect").stdout
    assert "├─ _silence_\n├─ _unknown_\n└─ [n1] reads log_mel, int8\n   ├─ yes" in text
    assert "[deep] decides again" in text and "kB are deep stages" in text
    assert "Label mix in use: _silence_ 2, _unknown_ 2, others 1" in text
    assert json_lines(run_cli("inspect", "commands", "--json"))[0]["format_version"] == 2


def test_help_lists_the_trainers_commands():
    words = run_cli("--help").stdout.split()
    assert {"classify", "demo", "evaluate", "export", "inspect", "listen", "train"} <= set(words)


def test_a_missing_model_lists_the_shipped_ones():
    assert "shipped model: accents, commands" in one_error(run_cli("classify", "a.wav", "--model", "comands"))


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["demo"], "train"),
        (["train", ".", "-o", "run", "--from-scratch"], "train"),
        (["listen", "--engine", "onnx"], "onnx"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, arguments, extra):
    result = run_cli(*arguments, cwd=tmp_path, env=without(tmp_path, "keras", "onnxruntime"))
    assert f'pip install ".[{extra}]"' in one_error(result)


def test_control_characters_in_names_are_shown():
    assert printable("café\x1b[2J\n") == "café\\x1b[2J\\n"
