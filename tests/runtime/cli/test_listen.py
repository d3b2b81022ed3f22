"""`ehtnn listen`, on files and pipes."""

import os
import select
import shlex
import subprocess
import sys

import pytest
import soundfile
import soxr

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.audio.label_folders import folder_name, label_of_folder
from helpers import (
    COMMANDS,
    PROJECT,
    RATE,
    TEN_COMMANDS,
    command,
    json_lines,
    one_error,
    run_cli,
    scene,
)


def labels(result):
    return [event["label"] for event in json_lines(result)]


def test_raw_pcm_on_standard_input():
    samples = read_audio(TEN_COMMANDS, RATE)
    result = run_cli("listen", "--input", "-", "--json", input=(samples * 32_000).astype("<i2").tobytes())
    assert labels(result) == COMMANDS and "--rate" in result.stderr
    stereo = soxr.resample(samples, RATE, 48_000)[:, None] * [0, 30_000]
    options = "listen", "--input", "-", "--json", "--rate", 48_000, "--channels", 2
    assert labels(run_cli(*options, input=stereo.astype("<i2").tobytes())) == COMMANDS
    assert labels(run_cli(*options, "--channel", 1, input=stereo.astype("<i2").tobytes())) == []
    assert "WAV or raw" in one_error(run_cli("listen", "--input", "-", input=TEN_COMMANDS.read_bytes()))


def test_a_program_runs_with_no_shell_and_does_not_hold_up_the_audio(tmp_path):
    (tmp_path / "act.py").write_text(
        "import os, sys, time\n"
        "here = os.path.dirname(__file__)\n"
        "open(f\"{here}/{os.environ['EHTNN_LABEL']}\", 'w').write(sys.argv[1])\n"
        "print('noise')\n"
        "sys.exit(not any(os.path.exists(f'{here}/go') or time.sleep(0.05) for _ in range(400)))\n"
    )
    program = shlex.join([sys.executable, str(tmp_path / "act.py"), "$HOME; *"])
    result = run_cli(
        "listen", "--input", TEN_COMMANDS, "--json", "--run", f"YES={program}", "--run", f"go={program}"
    )
    assert labels(result) == COMMANDS and "status" not in result.stderr  # The first waited for the last.
    assert (tmp_path / "yes").read_text() == "$HOME; *"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("yes", "needs a label"),
        ("yess=true", "Did you mean"),
        ("yes=nowhere", "missing or not executable"),
        ("yes=a > b", "No shell"),
    ],
)
def test_a_bad_rule_is_refused_before_listening(rule, message):
    assert message in one_error(run_cli("listen", "--input", TEN_COMMANDS, "--run", rule))


def test_saved_events_can_be_read_again_and_stop_at_the_cap(tmp_path):
    options = (
        "listen",
        "--input",
        TEN_COMMANDS,
        "--json",
        "--save",
        tmp_path / "kept",
        "--save-megabytes",
        0.1,
    )
    for _ in range(2):
        result = run_cli(*options)
        assert labels(result) == COMMANDS and result.stderr.count("reached its cap") == 1
    files = list(tmp_path.glob("kept/*/*"))
    assert 60_000 < sum(file.stat().st_size for file in files) <= 100_000
    assert all(ehtnn.load().classify(file).label == file.parent.name for file in files)


@pytest.mark.parametrize(
    "label", ["../x", "..", ".hidden", "a/b\\c", "100%", "%41", "<b>", "café", "__MACOSX", "end."]
)
def test_any_label_is_one_visible_folder_and_reads_back(tmp_path, label):
    (tmp_path / folder_name(label)).mkdir()
    (folder,) = tmp_path.iterdir()
    assert label_of_folder(folder.name) == label and not folder.name.startswith((".", "__"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_a_level_meter_and_each_path():
    ours, theirs = os.openpty()
    pcm = (read_audio(TEN_COMMANDS, RATE)[: 2 * RATE] * 32_000).astype("<i2").tobytes()
    subprocess.run(command("listen", "--input", "-"), input=pcm, stdout=theirs, stderr=theirs, check=True)
    shown = ""
    while select.select([ours], [], [], 0.1)[0]:  # A slow machine draws the meter more often.
        shown += os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert " dB" in shown and "yes" in shown and "listener" in shown


def test_the_library_prints_nothing_and_sets_up_no_logging():
    program = (
        "import ehtnn, logging, sys, threading\n"
        f"assert ehtnn.load().stream().feed(ehtnn.audio.files.read_audio({str(TEN_COMMANDS)!r}, 16_000))\n"
        "assert not logging.root.handlers + logging.getLogger('ehtnn').handlers\n"
        "assert threading.active_count() == 1 and 'socket' not in sys.modules\n"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    engines_own = "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"  # It has no switch.
    assert (result.returncode, result.stdout, result.stderr.removeprefix(engines_own)) == (0, "", "")


def test_each_wake_word_counts():
    options = "--input", TEN_COMMANDS, "--json", "--wake", "no", "--wake", "on", "--wake-seconds", 1.5
    assert labels(run_cli("listen", *options)) == ["no", "up", "on", "off"]


def test_a_sensitivity_by_label_and_a_program_for_unknown_speech(tmp_path):
    model = PROJECT / "tests/stored/format-1/bundle.zip"
    soundfile.write(tmp_path / "said.wav", scene(7, {1: "low", 3: "mid"}, length=0.3), RATE)
    options = "listen", "--model", model, "--input", tmp_path / "said.wav", "--json"
    program = shlex.join([sys.executable, "-c", "print('pardon?')"])
    result = run_cli(*options, "--wake", "low", "--report-unknown", "--run", f"_unknown_={program}")
    assert labels(result) == ["low", "_unknown_"] and "pardon?" in result.stderr
    assert "no label 'loww'" in one_error(run_cli(*options, "--sensitivity", 0.3, "--sensitivity", "loww=1"))
    assert "not in the range" in run_cli(*options, "--sensitivity", "low=2").stderr
