"""Makes a model and spoken trials, serves the model, and scores what Home Assistant does with them."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import click
import numpy as np

from ehtnn.creating.scenes import at_level
from ehtnn.inference.vad import trim
from ehtnn.text import table
from ehtnn_models.voices import RATE, espeak_voice, piper_voices

EHTNN = [sys.executable, "-m", "ehtnn"]
HOME = Path(__file__).parents[2] / "examples" / "home.yaml"
NAMES = ["kitchen light", "bedroom light", "desk lamp", "ceiling fan", "coffee maker", "heater"]
PATTERNS = ["turn {state} the {name}", "switch {state} the {name}", "turn the {name} {state}"]
# For the shipped model, whose wake word is "go": each word's device and state.
WORDS = {
    "on": (NAMES[0], "on"),
    "off": (NAMES[0], "off"),
    "up": (NAMES[5], "on"),
    "down": (NAMES[5], "off"),
    "yes": (NAMES[3], "on"),
    "stop": (NAMES[3], "off"),
}
GAPS = (0.0, 0.25, 0.5, 1.0, 1.5, 2.5)
SILENCE_BEFORE, SILENCE_AFTER, ROOM_DBFS = 1.0, 16.0, -66
LEAST_RIGHT, LONGEST_WAIT = 0.9, 1.0


def write_trials(folder, wake_word, count, seed):
    """One speaker says the wake word and the command, both trimmed, so that a gap of 0 is none at all."""
    random, voices = np.random.default_rng(seed), np.random.default_rng()
    synthesisers = {"Piper": piper_voices(voices), "eSpeak NG": espeak_voice(voices)}
    trials = []
    for number in range(count * len(GAPS)):
        gap, voice = GAPS[number % len(GAPS)], [*synthesisers][number // len(GAPS) % 2]
        if wake_word == "go":
            name, state = WORDS[said := str(random.choice([*WORDS]))]
        else:
            name, state = str(random.choice(NAMES)), str(random.choice(["on", "off"]))
            said = str(random.choice(PATTERNS)).format(name=name, state=state)
        speaker, parts = np.random.PCG64(random.integers(1 << 32)).state, []
        for pause, text in ((SILENCE_BEFORE, wake_word), (gap, said)):
            voices.bit_generator.state = speaker
            parts += [np.zeros(round(pause * RATE)), at_level(trim(synthesisers[voice](text), RATE))]
        speech = np.concatenate(parts)
        samples = np.pad(speech, (0, round(SILENCE_AFTER * RATE)))
        samples += random.normal(0, 10 ** (ROOM_DBFS / 20), len(samples))
        (folder / f"{number}.raw").write_bytes((samples.clip(-1, 1) * 32_767).astype("<i2").tobytes())
        ends = len(speech) / RATE
        trials.append({"gap": gap, "voice": voice, "said": said, "name": name, "state": state, "ends": ends})
    (folder / "trials.json").write_text(
        json.dumps({"wake_word": wake_word, "names": NAMES, "trials": trials})
    )


def row(title, results):
    waits = [x["wait"] for x in results if x["woke"]] or [float("nan")]
    wrong = sum(x["acted"] and not x["is_right"] for x in results)
    counts = [len(results), sum(x["woke"] for x in results), sum(x["is_right"] for x in results), wrong]
    return [title, *counts, f"{median(waits):.2f}", f"{max(waits):.2f}"]


@click.command()
@click.option(
    "--folder", type=Path, required=True, help="Holds Home Assistant's environment, and the trials."
)
@click.option("--trials", "count", default=12, show_default=True, help="For each gap. Each takes about 7 s.")
@click.option("--seed", default=0, show_default=True, help="Chooses the speakers and the commands.")
@click.option("--shipped", is_flag=True, help="Serve the shipped one-word commands, not a typed model.")
def main(folder, count, seed, shipped):
    """It fails unless 90% switch the right entity, and none that woke waits over 1 s after its last word."""
    wake_word = "go" if shipped else "hey kitchen"
    trials = folder / f"trials-{wake_word.replace(' ', '-')}-{count}-{seed}"
    if not (trials / "trials.json").exists():
        trials.mkdir(exist_ok=True)
        write_trials(trials, wake_word, count, seed)
    with tempfile.TemporaryDirectory() as scratch:
        if shipped:
            lines = [f'{word} = "turn {state} the {name}"\n' for word, (name, state) in WORDS.items()]
            (sentences := Path(scratch, "sentences.toml")).write_text("".join(lines))
            options = ["--wake", wake_word, "--sentences", sentences]
        else:
            model = Path(scratch, "model")
            subprocess.run([*EHTNN, "create", wake_word, "--sentences", HOME, "-o", model], check=True)
            options = ["--model", model]
        results = play(folder / "venv/bin/python", trials, options)
    rows = [row(f"gap of {gap:g} s", [x for x in results if x["gap"] == gap]) for gap in GAPS]
    rows += [
        row(v, [x for x in results if x["voice"] == v]) for v in dict.fromkeys(x["voice"] for x in results)
    ]
    header = ["synthetic voices", "trials", "woke", "right", "wrong", "median wait, s", "longest wait, s"]
    click.echo(table([header, *rows, row("all", results)]))
    is_slow = any(x["woke"] and x["wait"] > LONGEST_WAIT for x in results)
    sys.exit(is_slow or sum(x["is_right"] for x in results) < LEAST_RIGHT * len(results))


def play(python, trials, options):
    """Each trial with its result. Those that fail or are slow are printed as they come."""
    serve = [*EHTNN, "serve", "--uri", "tcp://127.0.0.1:0", *options]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            if not (greeting := server.stderr.readline()).startswith("Serving on"):
                raise click.ClickException(greeting)
            port, results = greeting.rpartition(":")[2].strip(), []
            pipeline = [python, "-I", Path(__file__).with_name("pipeline.py"), trials, port]
            with subprocess.Popen(pipeline, stdout=subprocess.PIPE, text=True) as assistant:
                for line in assistant.stdout:
                    results.append(result := json.loads(line))
                    if not result["is_right"] or result["wait"] > LONGEST_WAIT:
                        click.echo(line, err=True, nl=False)
        finally:
            server.terminate()
    if assistant.returncode:
        raise click.ClickException("Home Assistant failed; its log is above.")
    return results


if __name__ == "__main__":
    main()
