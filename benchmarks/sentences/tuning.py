"""Fit the weights of a sentence's confidence, and compare settings of the search, on no test data.

TRANSCRIPTS holds speakers that the trunk was not trained on. Each short sentence of theirs gets a template
with slots, and another that it narrowly misses. Synthetic voices add a home's commands and near misses.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import yaml
from scipy.optimize import minimize
from scipy.special import expit

import ehtnn
from benchmarks.common.audio import RATE
from benchmarks.sentences.homes import Command, commands, create_from, grammar_of, home, near_misses, say
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.bundle.grammar import Grammar
from ehtnn.creating.grammars import compile_grammar
from ehtnn.creating.pronouncing import Pronouncer, words_of
from ehtnn.creating.scenes import NEGATIVE_SCENES, Mixer, Scene
from ehtnn.inference.vad import trim
from ehtnn.spotting.sentence_confidence import WEIGHTS, measures
from ehtnn.spotting.sentence_search import SearchSettings, Sentence, SentenceSearch
from ehtnn_trainer.pretraining.data.transcripts import read_transcripts

_SENTENCES, _WORDS, _RIVALS = 170, range(4, 13), 20
_COSTS = {"unrelated": 5.0, "words before": 2.0}  # Of an error on each kind, against a missed command.
_OTHER_COST = 0.6
_SCENES = (*NEGATIVE_SCENES[1:], Scene("loud noise", noise_snr_db=4))
_OPENINGS = ("order", "could I get", "let me have", "bring me")
_ORDER = (
    f"({'|'.join(_OPENINGS)}) a ([{{size}}];[{{crust}}]) {{kind}} [with ([{{topping}}] [and];[{{sauce}}])]"
)
_PIZZA = {
    "size": ["small", "large", "ten inch", "fourteen inch"],
    "crust": ["thin crust", "deep pan", "stuffed crust"],
    "kind": ["pizza", "cheese pizza", "calzone", "margherita", "white pizza"],
    "topping": [
        *map(" ".join, product(["extra", "a few", "plenty of"], ["olives", "black olives", "onions"]))
    ],
    "sauce": [*map(" ".join, product(["a touch of", "a dash of", "some"], ["sauce", "hot sauce", "pesto"]))],
}
_PATH = click.Path(exists=True, path_type=Path)


def templates_for(texts: Sequence[str], random: Random) -> Iterator[tuple[dict[str, Any], Command]]:
    """For each text: a grammar that has it, among rivals, and then one that lacks a word of it."""
    vocabulary = sorted({word for text in texts for word in text.split() if len(word) > 3})
    for text, kind in zip(texts, cycle(["another name", "words before", "words after"])):
        words = text.split()
        at = words.index(max(random.sample(words, 3), key=len))
        rivals = [word for word in random.sample(vocabulary, _RIVALS) if word[:4] != words[at][:4]]
        slotted = [*words[:at], "{slot}", *words[at + 1 :]]
        optional = slotted.copy()
        optional.insert(random.randrange(len(words) + 1), "[{extra}]")
        lists = {"slot": [words[at], *rivals], "extra": random.sample(vocabulary, 5)}
        yield (
            grammar_of({"Said": [" ".join(optional)]}, lists),
            Command("read", text, ("Said", {"slot": words[at]})),
        )
        missed = {"another name": slotted, "words before": words[2:], "words after": words[:-1]}[kind]
        yield grammar_of({"Said": [" ".join(missed)]}, {"slot": rivals}), Command(f"read, {kind}", text)


def pizza_orders(random: Random) -> Iterator[Command]:
    """Long commands with many slots, of which most are optional."""
    while True:
        slots = {
            name: random.choice(each)
            for name, each in _PIZZA.items()
            if name == "kind" or random.random() < 0.7
        }
        base = " ".join(slots[name] for name in ("size", "crust", "kind") if name in slots)
        extras = " and ".join(slots[name] for name in ("topping", "sauce") if name in slots)
        text = f"{random.choice(_OPENINGS)} a {base} with {extras}".removesuffix(" with ")
        yield Command("command", text, ("Order", slots))


def fit(
    found: Sequence[Sentence], right: Sequence[bool], costs: Sequence[float]
) -> tuple[list[list[float]], Any]:
    """The weights that make the product of the tests likeliest, and its value for each sentence."""
    tests = [
        np.insert(values, 0, 1, axis=1)
        for values in zip(*(measures(x.alignment) for x in found), strict=True)
    ]
    cuts = np.cumsum([test.shape[1] for test in tests])[:-1]

    def confidences(weights: Any) -> Any:
        return np.prod(
            [expit(test @ each) for test, each in zip(tests, np.split(weights, cuts), strict=True)], 0
        )

    def loss(weights: Any) -> float:
        sure = confidences(weights).clip(1e-9, 1 - 1e-9)
        return 0.01 * weights @ weights - np.log(np.where(right, sure, 1 - sure)) @ costs

    best = minimize(loss, np.concatenate(WEIGHTS)).x
    return [each.round(2).tolist() for each in np.split(best, cuts)], confidences(best)


@click.command(help=__doc__)
@click.argument("transcripts", type=_PATH)
@click.argument("noise", type=_PATH)
@click.option("--vary", multiple=True, metavar="SETTING=VALUE", help="Also search with this one changed.")
def main(transcripts: Path, noise: Path, vary: tuple[str, ...]) -> None:
    random, utterances = Random(0), read_transcripts(transcripts)
    random.shuffle(utterances)
    short = [x for x in utterances if len(x.text.split()) in _WORDS][:_SENTENCES]
    talkers = [read_audio(x.path, RATE) for x in utterances if len(x.text.split()) > 2 * _WORDS.stop][:60]
    mixer = Mixer(
        noise=[read_audio(x, RATE) for x in audio_files(noise)], speech=talkers, sample_rate=RATE, seed=0
    )
    with TemporaryDirectory() as name:
        folder, texts = Path(name), [" ".join(words_of(x.text)).lower() for x in short]
        spotter = ehtnn.load(create_from(home(), folder, "home")).spotter
        assert spotter.sentences is not None
        said = [*islice(commands(random), 150), *islice(near_misses(random), 120)]
        trials = [(say(x.text, random), [(spotter.sentences.grammar, x)]) for x in said]
        pizza = compiled(grammar_of({"Order": [_ORDER]}, _PIZZA), folder)
        trials += [(say(x.text, random), [(pizza, x)]) for x in islice(pizza_orders(random), 80)]
        read = ((compiled(grammar, folder), x) for grammar, x in templates_for(texts, random))
        for utterance in short:
            unrelated = (spotter.sentences.grammar, Command("unrelated", utterance.text))
            trials.append((trim(read_audio(utterance.path, RATE), RATE), [*islice(read, 2), unrelated]))

    settings = {"default": SearchSettings()}
    settings |= {x: replace(SearchSettings(), **{x.split("=")[0]: json.loads(x.split("=")[1])}) for x in vary}
    decoded, found, right, rows_of = defaultdict(list), list[Sentence](), [], defaultdict(list)
    for (samples, grammars), noisy in zip(trials, cycle(_SCENES)):
        for scene in (NEGATIVE_SCENES[0], noisy):
            placed = mixer.place(samples, scene, len(samples) / RATE + 2.4)
            rows = spotter.trunk.clip_rows(placed.samples)
            for (grammar, command), (name, setting) in product(grammars, settings.items()):
                if name != "default" and not command.meaning:
                    continue
                search = SentenceSearch(grammar, spotter.sentences.priors, setting)
                sentences = spotter.sentences.feed(search, rows) + search.finish()
                best = max(sentences, key=lambda sentence: sentence.score, default=None)
                is_right = best is not None and (best.intent, best.columns) == command.meaning
                if command.meaning:
                    decoded[name].append(is_right)
                if name == "default" and best and best.confidence:
                    kind = (
                        f"right, {scene.name}" if is_right else "wrong" if command.meaning else command.kind
                    )
                    rows_of[kind].append(len(found))
                    found.append(best)
                    right.append(is_right)
    for name, each in decoded.items():
        click.echo(f"{name}: {np.mean(each):.1%} of {len(each)} decoded rightly")
    kinds = {index: kind for kind, indices in rows_of.items() for index in indices}
    costs = [1.0 if is_right else _COSTS.get(kinds[at], _OTHER_COST) for at, is_right in enumerate(right)]
    weights, confidences = fit(found, right, costs)
    click.echo(f"WEIGHTS = {weights}")
    for kind, indices in sorted(rows_of.items()):
        now = sum(found[index].confidence >= 0.5 for index in indices)
        click.echo(f"{kind}: {(confidences[indices] >= 0.5).sum()} of {len(indices)} accepted; now {now}")


def compiled(grammar: dict[str, Any], folder: Path) -> Grammar:
    (path := folder / "read.yaml").write_text(yaml.safe_dump(grammar), encoding="utf-8")
    return compile_grammar([path], Pronouncer()).grammar


if __name__ == "__main__":
    main()
