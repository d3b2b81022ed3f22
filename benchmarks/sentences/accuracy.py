"""The benchmarks of sentences. docs/sentences.md gives their methods."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice, pairwise
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import yaml
from hassil import Intents, recognize

import ehtnn
from benchmarks.common.audio import RATE
from benchmarks.sentences.homes import Meaning, commands, create_from, grammar_of, home, near_misses, say
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats
from ehtnn.creating.grammars.word_graph import word_graph
from ehtnn.creating.scenes import NEGATIVE_SCENES, Mixer
from ehtnn.text import table
from ehtnn.tree import RESERVED_LABELS

SNRS = range(6, 25, 3)
_FRAME = 2048  # The published benchmark compares the loudest frames of this size.
_CHUNK = RATE // 50
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

Recogniser = Callable[[Floats], list[Meaning]]


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(TemporaryDirectory()))


def coffee_grammar(orders: Path) -> dict[str, Any]:
    """Rhino's `[a, b]` is a choice, and `$list:name` a slot."""

    def template(expression: str) -> str:
        chosen = re.sub(r"\[(.*?)\]", lambda match: f"({match[1].replace(', ', '|')})", expression)
        return re.sub(r"\$(\w+:\w+)", r"{\1}", chosen)

    context = yaml.safe_load((orders / "grammar" / "coffee_maker.yaml").read_text("utf-8"))["context"]
    return grammar_of(
        {name: [*map(template, each)] for name, each in context["expressions"].items()}, context["slots"]
    )


def by_stream(model: ehtnn.Model) -> Recogniser:
    return lambda x: [(event.label, dict(event.columns)) for event in model.timeline(x, sample_rate=RATE)]


def by_clip(model: ehtnn.Model) -> Recogniser:
    def recognise(samples: Floats) -> list[Meaning]:
        answer = model.classify(samples, sample_rate=RATE)
        return [] if answer.label in RESERVED_LABELS else [(answer.label, dict(answer.columns))]

    return recognise


def by_pocketsphinx(orders: Path) -> Recogniser:
    """Its own English model and default settings, with the same word graph, on the whole clip."""
    from pocketsphinx import Decoder

    templates = Intents.from_dict({"language": "en"} | coffee_grammar(orders))
    graph, decoder = word_graph(templates), Decoder(lm=None, loglevel="FATAL")
    end = len(graph.arcs)
    inner = defaultdict[tuple[Any, ...], int](
        count(end + 1).__next__
    )  # By the words that remain, and where to.
    arcs: set[tuple[Any, ...]] = {(node, end, 1.0) for node, final in enumerate(graph.finals) if final >= 0}
    for node, leaving in enumerate(graph.arcs):
        for symbol, target in leaving:
            for words in (choice.spoken.lower().split() for choice in graph.symbols[symbol]):
                nodes = [node, *(inner[target, *words[at:]] for at in range(1, len(words))), target]
                arcs |= {(*pair, 1.0, word) for pair, word in zip(pairwise(nodes), words, strict=True)}
    decoder.add_fsg("orders", decoder.create_fsg("orders", graph.start, end, sorted(arcs)))
    decoder.activate_search("orders")

    def recognise(samples: Floats) -> list[Meaning]:
        decoder.start_utt()
        decoder.process_raw((samples * 32767).astype(np.int16).tobytes(), full_utt=True)
        decoder.end_utt()
        result = decoder.hyp() and recognize(decoder.hyp().hypstr, templates)
        return [(result.intent.name, {x.name: x.value for x in result.entities_list})] if result else []

    return recognise


def in_noise(speech: Floats, noise: Floats, snr_db: float, random: Random) -> Floats:
    def loudest(samples: Floats) -> float:
        return np.square(samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)).sum(axis=1).max()

    noise = noise[random.randrange(len(noise) - len(speech)) :][: len(speech)]
    mixed = speech + noise * np.sqrt(loudest(speech) / loudest(noise) / 10 ** (snr_db / 10))
    return mixed / (2 * np.abs(mixed).max())


def percent(values: Sequence[bool]) -> str:
    return f"{100 * fmean(values):.1f}"


@main.command()
@click.argument("data", type=_FOLDER)
@click.option("--engine", type=click.Choice(["clip", "stream", "pocketsphinx"]), default="clip")
@click.option("--every", default=1, help="Take one order in this many.")
@click.option("--rotate", is_flag=True, help="Put each order in one level of noise, not in all seven.")
@click.pass_obj
def orders(folder: Path, data: Path, engine: str, every: int, rotate: bool) -> None:
    """Picovoice's coffee orders. DATA holds its clips/, grammar/, label/ and noise/."""
    if engine == "pocketsphinx":
        recognise = by_pocketsphinx(data)
    else:
        model = ehtnn.load(create_from(coffee_grammar(data), folder, "coffee"))
        recognise = by_clip(model) if engine == "clip" else by_stream(model)
    labels = json.loads((data / "label" / "label.json").read_text("utf-8"))
    noise, random = read_audio(data / "noise" / "kitchen.wav", RATE), Random(0)
    outcomes: dict[str, list[tuple[bool, bool, bool]]] = defaultdict(list)
    for number, name in enumerate(sorted(x.name for x in audio_files(data / "clips"))[::every]):
        speech, intent = read_audio(data / "clips" / name, RATE), labels[name]["intent"]
        slots = {slot: value.strip() for slot, value in labels[name]["slots"].items()}
        for snr in [None, *([SNRS[number % len(SNRS)]] if rotate else SNRS)]:
            found = recognise(speech if snr is None else in_noise(speech, noise, snr, random))
            right = len(found) == 1 and found[0][0] == intent and slots.items() <= found[0][1].items()
            for row in ["clean"] if snr is None else ["6 to 24 dB", f"{snr} dB"]:
                outcomes[row].append((right, found == [(intent, slots)], not found))
    rows = [[row, str(len(each)), *map(percent, zip(*each, strict=True))] for row, each in outcomes.items()]
    click.echo(table([["Noise", "Orders", "Right, %", "Exact, %", "Refused, %"], *rows]))


@main.command()
@click.argument("data", type=_FOLDER)
@click.argument("speech", type=_FOLDER)
@click.option("--every", default=1, help="Take one sentence in this many.")
@click.pass_obj
def refusal(folder: Path, data: Path, speech: Path, every: int) -> None:
    """How many of the sentences in SPEECH the coffee orders of DATA, and the home, accept."""
    for name, grammar in {"coffee": coffee_grammar(data), "home": home()}.items():
        model, counts, paths = (
            ehtnn.load(create_from(grammar, folder, name)),
            Counter[str](),
            audio_files(speech)[::every],
        )
        for path in paths:
            samples = read_audio(path, RATE)
            counts.update(
                {"classify": bool(by_clip(model)(samples)), "a stream": bool(by_stream(model)(samples))}
            )
        click.echo(
            f"{name}, of {len(paths)}: " + ", ".join(f"{n} accepted by {way}" for way, n in counts.items())
        )


def live(model: ehtnn.Model, samples: Floats) -> Iterator[tuple[Meaning, float]]:
    """Each answer, with the seconds of audio that had arrived, in chunks of 20 ms."""
    stream = model.stream()
    for stop in range(_CHUNK, len(samples), _CHUNK):
        for event in stream.feed(samples[stop - _CHUNK : stop]):
            yield (event.label, dict(event.columns)), stop / RATE


@main.command("home")
@click.argument("noise", type=_FOLDER)
@click.argument("speech", type=_FOLDER)
@click.option("--count", "number", default=120, help="Of commands, and of near misses.")
@click.pass_obj
def large_home(folder: Path, noise: Path, speech: Path, number: int) -> None:
    """200 devices in 20 areas, in synthetic voices. NOISE and SPEECH are the scenes' backgrounds."""
    random, models = Random(1), []
    noises, talkers = ([read_audio(path, RATE) for path in audio_files(x)[:40]] for x in (noise, speech))
    mixer = Mixer(noise=noises, speech=talkers, sample_rate=RATE, seed=1)
    said = [
        (x, say(x.text, random)) for kind in (commands, near_misses) for x in islice(kind(random), number)
    ]
    busy = np.concatenate([samples for _, samples in said[:30]])
    for wings in (1, 10):
        began = time.process_time()
        bundle = create_from(home(wings), folder, f"home{wings}")
        seconds = time.process_time() - began
        models.append(ehtnn.load(bundle))
        began = time.process_time()
        list(live(models[-1], busy))
        share = (time.process_time() - began) / (len(busy) / RATE)
        click.echo(
            f"{200 * wings} devices: made in {seconds:.1f} s; {share:.2%} of real time in unbroken commands"
        )
    for scene in NEGATIVE_SCENES:
        outcomes, delays = defaultdict(list), []
        for command, samples in said:
            placed = mixer.place(samples, scene, len(samples) / RATE + 4)
            found = list(live(models[0], placed.samples))
            meanings = [meaning for meaning, _ in found]
            if command.meaning:
                outcomes["right"].append(meanings == [command.meaning])
                outcomes["wrong"].append(any(meaning != command.meaning for meaning in meanings))
                delays += [at - placed.end for meaning, at in found if meaning == command.meaning]
            else:
                outcomes[f"accepted with {command.kind}"].append(bool(found))
            if not command.meaning or command.meaning[0] != "Unlock":
                outcomes["unlocked in error"].append(any(intent == "Unlock" for intent, _ in meanings))
        median, late = 1000 * np.percentile(delays, [50, 95])
        click.echo(f"{scene.name}: answered after {median:.0f} ms, and 95% within {late:.0f} ms")
        click.echo(
            "".join(f"  {name}: {sum(each)} of {len(each)}\n" for name, each in outcomes.items()), nl=False
        )


if __name__ == "__main__":
    main()
