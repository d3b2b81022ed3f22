"""Grammars of made-up homes, commands for them, and synthetic voices from `flite` to say those."""

import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml

import ehtnn
from benchmarks.common.audio import RATE
from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import Floats, convert
from ehtnn.inference.vad import trim

AREAS = (
    "kitchen", "living room", "bedroom", "bathroom", "garage", "office", "hallway", "dining room", "basement",
    "attic", "garden", "porch", "laundry room", "nursery", "guest room", "pantry", "patio", "studio",
    "workshop", "playroom",
)  # fmt: skip
KINDS = (
    "ceiling light", "floor lamp", "fan", "heater", "speaker", "television", "radio", "plug", "night light",
    "humidifier",
)  # fmt: skip
WINGS = ("", "north", "south", "east", "west", "upper", "lower", "old", "new", "small")
DOORS = ("front door", "back door", "side gate")
_VOICES = ("slt", "rms", "awb", "kal16")

Meaning = tuple[str, dict[str, str]]


class Command(NamedTuple):
    kind: str
    text: str
    meaning: Meaning | None = None
    """None if it must be refused."""


def grammar_of(sentences: dict[str, list[str]], lists: dict[str, Any]) -> dict[str, Any]:
    return {
        "intents": {name: {"data": [{"sentences": each}]} for name, each in sentences.items()},
        "lists": {name: {"values": list(values)} for name, values in lists.items()},
    }


def create_from(grammar: dict[str, Any], folder: Path, name: str) -> Path:
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(grammar), encoding="utf-8")
    return ehtnn.create(sentences=path, output=folder / name, overwrite=True).bundle


def home(wings: int = 1) -> dict[str, Any]:
    """Each wing has 200 devices in 20 areas."""
    areas = [f"{wing} {area}".strip() for wing, area in product(WINGS[:wings], AREAS)]
    switches = {
        state.title(): [
            f"(turn|switch) ({state};[the] {{name}})",
            f"(turn|switch) {state} the lights in the {{area}}",
            f"lights {state}",
        ]
        for state in ("on", "off")
    }
    others = {
        "Set": ["set [the] {name} [brightness] to {0..100:level} percent"],
        "Timer": ["(set|start) a timer for {1..100:minutes} minute[s] [and {1..59:seconds} second[s]]"],
        "Cancel": ["cancel the timer"],
        "Lock": ["lock the {door}"],
        "Unlock": ["unlock the {door}"],
    }
    names = map(" ".join, product(areas, KINDS))
    return grammar_of(switches | others, {"name": names, "area": areas, "door": DOORS})


def commands(random: Random) -> Iterator[Command]:
    """Without end, the home's kinds of command in turn."""
    while True:
        area, state, door = random.choice(AREAS), random.choice(("on", "off")), random.choice(DOORS)
        name, other = (f"{random.choice(AREAS)} {random.choice(KINDS)}" for _ in range(2))
        level, minutes, seconds = (str(random.randrange(2, most)) for most in (101, 61, 60))
        timer, switch = f"set a timer for {minutes} minutes", state.title()
        said: dict[str, Meaning] = {
            f"turn {state} the {name}": (switch, {"name": name}),
            f"switch the {other} {state}": (switch, {"name": other}),
            f"turn {state} the lights in the {area}": (switch, {"area": area}),
            f"lights {state}": (switch, {}),
            f"set the {name} to {level} percent": ("Set", {"name": name, "level": level}),
            timer: ("Timer", {"minutes": minutes}),
            f"{timer} and {seconds} seconds": ("Timer", {"minutes": minutes, "seconds": seconds}),
            "cancel the timer": ("Cancel", {}),
            f"lock the {door}": ("Lock", {"door": door}),
            f"unlock the {door}": ("Unlock", {"door": door}),
        }
        yield from (Command("command", text, meaning) for text, meaning in said.items())


def near_misses(random: Random) -> Iterator[Command]:
    """Without end, sentences that differ from a command by a word or two."""
    pick = random.choice
    while True:
        door, area, kind = pick(DOORS), pick(AREAS), pick(KINDS)
        yield Command("words before", f"don't {pick([f'unlock the {door}', f'turn off the {area} {kind}'])}")
        yield Command("words before", f"{pick(['do not', 'never', 'did you'])} unlock the {door}")
        yield Command("words after", f"unlock the {door} {pick(['tomorrow', 'at six', 'later'])}")
        yield Command("another name", f"unlock the {pick(['cellar', 'car', 'shed', 'barn', 'patio'])} door")
        yield Command("another name", f"turn on the {area} {pick(['kettle', 'oven', 'printer', 'camera'])}")
        yield Command("another verb", f"{pick(['paint', 'open', 'knock on', 'check'])} the {door}")


def say(text: str, random: Random) -> Floats:
    """Trimmed synthetic speech, in a random voice, pace and size of speaker."""
    with TemporaryDirectory() as folder:
        path, pace = Path(folder) / "said.wav", f"duration_stretch={random.uniform(0.95, 1.2)}"
        subprocess.run(
            ["flite", "-voice", random.choice(_VOICES), "--setf", pace, "-t", text, "-o", path], check=True
        )
        samples = read_audio(path, RATE)
    return trim(convert(samples, 100 * random.randrange(149, 172), RATE), RATE)
