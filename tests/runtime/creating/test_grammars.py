import io

import numpy as np
import pytest
import yaml
from hassil import Intents, recognize_all

from ehtnn.bundle.grammar import Grammar
from ehtnn.creating.grammars import compile_grammar, word_graph
from ehtnn.creating.pronouncing import PHONES, Pronouncer
from ehtnn.errors import BundleError, UsageError

HOME = """
language: en-GB
intents:
  TurnOn:
    data:
      - sentences: ["<turn> (on;[the] {device:name})"]
        excludes_context: {domain: lock}
      - sentences: ["[un]lock {device:name}"]
        requires_context: {domain: lock}
        slots: {domain: lock, force: true}
  Dim:
    data:
      - sentences: ["dim[ the light[s]] to {level}(%| percent)", "{1..2:hours}( |-)hour[s] of {mood}"]
        lists:
          mood: {values: [{in: "(warm|cozy) [white]", out: 2700}, "(red|blue)"]}
lists:
  device:
    values:
      - {in: TV, out: media_player.tv, context: {domain: media_player}}
      - {in: "front door", out: lock.front, context: {domain: lock}}
  level: {range: {from: 10, to: 30, step: 20, multiplier: -1}}
expansion_rules:
  turn: "(turn|switch)"
"""


@pytest.fixture
def compiled(tmp_path):
    def compile_texts(*texts, pronouncer=None):
        for index, text in enumerate(texts):
            (tmp_path / f"{index}.yaml").write_text(text, encoding="utf-8")
        return compile_grammar([tmp_path], pronouncer or Pronouncer())

    return compile_texts


def one(template, rest=""):
    return f'intents: {{Do: {{data: [{{sentences: ["{template}"]}}]}}}}\n{rest}'


def meanings(grammar):
    """Each text that the graph accepts, with its intent and slots."""
    found, pending = {}, [(0, ())]
    seen = set(pending)
    while pending:
        node, outputs = pending.pop()
        if grammar.finals[node] >= 0:
            name, slots = grammar.intents[grammar.finals[node]]
            words = [grammar.words[index] for index in outputs]
            found[" ".join(w.text for w in words)] = (
                name,
                slots | {w.slot: w.value for w in words if w.slot},
            )
        for arc in range(*grammar.first_arcs[node : node + 2]):
            step = (grammar.targets[arc], outputs + (grammar.outputs[arc],) * int(grammar.outputs[arc] >= 0))
            if step not in seen and not any(grammar.words[index].is_decoy for index in step[1]):
                seen.add(step)
                pending.append(step)
    return found


def test_the_graph_has_the_sentences_and_meanings_that_hassil_gives(compiled):
    found = meanings(compiled(HOME).grammar)
    assert len(found) == 2 * 2 * 2 + 2 + 3 * 2 * 2 + 2 * 2 * 6
    assert found["unlock front door"] == ("TurnOn", {"name": "lock.front", "domain": "lock", "force": True})
    assert found["dim to thirty percent"] == ("Dim", {"level": -30})
    templates = Intents.from_dict(yaml.safe_load(HOME))
    for text, meaning in found.items():
        results = recognize_all(text, templates)
        assert meaning in [(r.intent.name, {e.name: e.value for e in r.entities_list}) for r in results], text


def test_skip_words_may_open_and_close_a_sentence_but_are_not_one(compiled):
    found = meanings(compiled(one("[stop]", "skip_words: [please]")).grammar)
    assert set(found) == {"please " * a + "stop" + " please" * b for a in range(3) for b in range(3)}


def test_a_suffix_is_pronounced_with_its_value(compiled):
    result = compiled(one("the {3..3:day}rd"))
    assert meanings(result.grammar) == {"the 3rd": ("Do", {"day": 3})}
    assert (("TH", "ER", "D"),) in [word.pronunciations for word in result.words]


def test_files_are_merged_and_words_are_not_taken_for_booleans(compiled):
    lists = "lists: {state: {values: [on, 7, {in: no, out: off}]}}"
    more = "\ufefflists:\r\n  state:\r\n    values:\r\n      - 7:30\r\n      -\r\n"
    found = meanings(compiled(one("{state}"), lists, more, "# Empty").grammar)
    assert {text: slots["state"] for text, (_, slots) in found.items()} == {
        "on": "on", "7": "7", "no": "off", "7:30": "7:30"
    }  # fmt: skip


def test_wildcards_and_homophones_are_named(compiled):
    lists = "lists: {song: {wildcard: true}, room: {values: [hall, haul]}}"
    result = compiled(one("play [{song}] in {room}", lists))
    assert set(meanings(result.grammar)) == {"play in hall"}
    assert "{song}" in result.notes[0] and "'haul' is taken for 'hall'" in result.notes[1]


def test_intents_with_the_same_words_are_named(compiled):
    text = "intents: {Halt: {data: [{sentences: [stop]}]}, Mute: {data: [{sentences: ['stop [it]']}]}}"
    assert compiled(text).notes == ("Halt and Mute share a sentence, which gives Halt.",)


def test_another_language_needs_every_word_in_the_lexicon(compiled):
    text = one("noch {1..1:n}", "language: de")
    with pytest.raises(UsageError, match=r"in 'de'.*--lexicon"):
        compiled(text)
    german = Pronouncer({"noch": [("n", "O", "x")], "eins": [("aI", "n", "s")]}, ["n", "O", "x", "aI", "s"])
    assert meanings(compiled(text, pronouncer=german).grammar) == {"noch eins": ("Do", {"n": 1})}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            one("<the> {name} in {area}"),
            r"the rule <the>, the list \{name\}, the list \{area\}, which no file",
        ),
        (one("{rom}", "lists: {room: {values: [hall]}}"), "Did you mean 'room'"),
        (one("play {song}", "lists: {song: {wildcard: true}}"), r"No sentence.*wildcard \{song\}"),
        (one("<a>", "expansion_rules: {a: 'x [<a>]'}"), "contains itself"),
        (one("turn (on"), r"'turn \(on'.*brackets"),
        (one("{n}", "lists: {n: {range: {from: 9, to: 1}}}"), "start cannot be greater"),
        (one("{n}", "lists: {n: {value: [a]}}"), "'n' needs `values`"),
        (one("{0..999999999:n}"), "limit of 20,000 values"),
        (one("word " * 2000), "over the limit"),
        ("intents: {Do: {sentences: [stop]}}", r"must contain \['data'\]"),
        (
            "intents:\n  Do:\n    data:\n    - sentences:\n      - [please] stop",
            "(?s)quote templates.*line 5",
        ),
        ("lists: !include lists.yaml", "line 1 uses !include"),
        ("a: &a [*a]", "nested too deeply"),
        ("just words", "the file must be object"),
        ("", "no intents"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(compiled, text, message):
    with pytest.raises(UsageError, match=message):
        compiled(text)


def test_sentences_are_not_enumerated_and_the_work_is_limited(compiled, monkeypatch):
    assert len(compiled(one("{0..99:n} " * 10)).grammar.targets) < 10_000
    monkeypatch.setattr(word_graph, "MAX_STEPS", 10_000)
    with pytest.raises(UsageError, match="steps of expansion"):
        compiled(one(f"({';'.join('abcdefghijklmnopqrstuvwxyz')})"))


def test_a_grammar_survives_storage(compiled):
    grammar, file = compiled(HOME).grammar, io.BytesIO()
    np.savez(file, **grammar.to_arrays())
    file.seek(0)
    assert meanings(Grammar.from_arrays(np.load(file), len(PHONES))) == meanings(grammar)


@pytest.mark.parametrize("name", ["first_arcs", "targets", "phones", "outputs", "finals", "tables"])
def test_a_damaged_grammar_is_refused(compiled, name):
    arrays = compiled(one("stop")).grammar.to_arrays()
    good = arrays.pop(name)
    damaged = [good[:-1], good.astype(float), good + 100, good - 100]
    for change in [{}, *({name: each} for each in damaged)]:
        with pytest.raises(BundleError, match="grammar"):
            Grammar.from_arrays(arrays | change, len(PHONES))
