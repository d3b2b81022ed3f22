import numpy as np
import pytest

from ehtnn.creating.grammars import compile_grammar
from ehtnn.creating.pronouncing import PHONES, Pronouncer
from ehtnn.spotting.sentence_search import LONGEST_FRAMES, SentenceSearch

HOME = """
intents:
  Unlock: {data: [{sentences: ["unlock the {door}"], slots: {domain: lock}}]}
  Lock: {data: [{sentences: ["lock the {door}"]}]}
  Open: {data: [{sentences: ["unlatch the window"]}]}
  Lamp: {data: [{sentences: ["(plug|turn on) the lamp"]}]}
  Dim: {data: [{sentences: ["dim to {0..100:level}(%| percent)"]}]}
  Timer: {data: [{sentences: ["set a timer for {1..60:minutes} minutes [and {1..59:seconds} seconds]"]}]}
lists:
  door: {values: [front door, back door]}
skip_words: [please]
"""
NEAR_DB, FAR_DB, QUIET_DB = -26, -38, -66


@pytest.fixture(scope="module")
def grammar(tmp_path_factory):
    path = tmp_path_factory.mktemp("grammar") / "home.yaml"
    path.write_text(HOME)
    return compile_grammar([path], Pronouncer()).grammar


@pytest.fixture
def search(grammar):
    return SentenceSearch(grammar, np.ones(len(PHONES)))


def frames(*parts, level=NEAR_DB):
    """Made-up log posteriors, with the level last. Text takes two frames a phone; a number is a pause."""
    columns, levels = [], []
    for part in parts:
        phones = Pronouncer().phrase(part)[0] if isinstance(part, str) else ()
        added = [column for phone in phones for column in (PHONES.index(phone) + 1, 0)] or [0] * part
        columns, levels = columns + added, levels + [level if phones else QUIET_DB] * len(added)
    logits = 7 * np.eye(len(PHONES) + 1)[columns] + np.random.default_rng(0).normal(
        0, 0.3, (len(columns), 40)
    )
    return np.column_stack([logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), levels])


def accepted(search, *blocks):
    found = [sentence for block in blocks for sentence in search.feed(block[:, :-1], block[:, -1])]
    return [sentence for sentence in found if sentence.confidence >= 0.5]


@pytest.mark.parametrize(
    ("text", "intent", "slots"),
    [
        ("unlock the back door", "Unlock", {"domain": "lock", "door": "back door"}),
        ("please lock the front door", "Lock", {"door": "front door"}),
        ("dim to forty two percent", "Dim", {"level": 42}),
        ("set a timer for five minutes", "Timer", {"minutes": 5}),
    ],
)
def test_a_sentence_is_answered_within_400_ms(search, text, intent, slots):
    said = frames(30, text)
    assert not accepted(search, said) and search.is_waiting
    (found,) = accepted(search, frames(8))
    assert (found.intent, found.slots, found.text) == (intent, slots, text)
    assert (found.first_frame, found.last_frame) == (30, len(said) - 2)
    assert not accepted(search, frames(100))


def test_a_sentence_that_goes_on_is_not_cut_off(search):
    (found,) = accepted(
        search, frames("set a timer for", 25, "five minutes", 6, "and", 20, "ten seconds", 20)
    )
    assert found.slots == {"minutes": 5, "seconds": 10}


@pytest.mark.parametrize(
    "text",
    [
        "don't unlock the front door",
        "unlock the front door tomorrow",
        "unlock the cellar door",
        "unlock the",
        "latch the window",
        "unplug the lamp",
        "turn off the lamp",
        "set a timer for five minutes and feed the cat",
        "it was the best of times it was the worst of times",
    ],
)
def test_a_near_miss_is_refused(search, text):
    assert not accepted(search, frames(30, text, 60))


def test_two_meanings_that_fit_equally_lower_the_confidence(search):
    clear, other = frames("unlock the back door", 20), frames(4, "lock the back door", 20)
    unclear = np.logaddexp(clear + np.log(0.3), other + np.log(0.7))
    (sure,), (unsure,) = (search.feed(each[:, :-1]) for each in (clear, unclear))
    assert unsure.alignment.margin < 1 < 2 < sure.alignment.margin
    assert unsure.confidence < sure.confidence - 0.1


def test_distant_speech_and_what_precedes_the_start_are_no_context(search):
    television, command = frames("and now for the weather", level=FAR_DB), frames("lock the back door")
    assert [
        each.intent for each in accepted(search, television, command, frames(5), television, frames(50))
    ] == ["Lock"]
    assert not accepted(search, frames("computer"), command, frames(50))
    accepted(search, frames("computer"))
    search.start()
    assert [each.first_frame for each in accepted(search, command, frames(20))] == [0]


def test_in_a_quiet_room_a_softly_spoken_word_is_context(search):
    assert not accepted(search, frames("don't", level=NEAR_DB - 8), frames("unlock the back door", 50))


def test_chunking_changes_nothing_and_the_end_of_the_input_is_an_endpoint(search):
    chatter = ["set a timer for the rest of the world"] * (LONGEST_FRAMES // 40)
    said = frames(*chatter, 30, "lock the back door", 12, "dim to ten percent", 12, "unlock the front door")
    results = []
    for size in (1, 7, len(said)):
        search.start()
        results.append(
            accepted(search, said[:0], *np.split(said, range(size, len(said), size))) + search.finish()
        )
    assert results[0] == results[1] == results[2]
    assert [each.intent for each in results[0]] == ["Lock", "Dim", "Unlock"]
