import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ehtnn.creating.pronouncing import PHONES, Pronouncer, read_lexicon, words_of
from ehtnn.errors import UsageError


def said(text, **options):
    return [" ".join(phones) for phones in Pronouncer(**options).phrase(text)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hey, Kitchen!", "hey kitchen"),
        ("HEY KITCHEN", "hey kitchen"),
        ("\u201cdon\u2019t\u201d\u2014stop\u2026", "don't stop"),
        ("the LED and the TVs", "the LED and the TVs"),
        ("at 7:05 p.m.", "at seven oh five PM"),
        ("21.5°C", "twenty one point five degrees celsius"),
        ("-3 or 50%", "minus three or fifty percent"),
        ("22nd floor_lamp", "twenty second floor lamp"),
        ("1,200 R2-D2", "one thousand two hundred r two d two"),
        ("007 & $5", "zero zero seven and five dollars"),
        ("Cafe\u0301 ½", "café half"),
        ("नमस्ते", "नमस्ते"),
    ],
)
def test_text_becomes_the_words_that_are_said(text, words):
    assert words_of(text) == words.split()


def test_listed_words_have_all_their_variants_in_order():
    assert said("the café") == ["DH AH K AH F EY", "DH AH K AE F EY", "DH IY K AH F EY", "DH IY K AE F EY"]
    assert said("a")[0] == "AH"
    assert said("zywicki") == ["Z IH W IH K IY"]


def test_initialisms_are_spelt():
    assert said("LED") == ["L EH D", "EH L IY D IY"]
    assert said("led") == ["L EH D"]
    assert said("hdmi")[-1] == said("HDMI")[-1] == "EY CH D IY EH M AY"
    assert said("PCBs")[-1] == "P IY S IY B IY Z"


def test_numbers_have_their_usual_readings():
    readings = [" ".join(phones) for phones in Pronouncer().word("120")]
    for words in ("one hundred twenty", "one hundred and twenty", "a hundred and twenty", "one twenty"):
        assert said(words)[0] in readings


@pytest.mark.parametrize(
    ("word", "phones"), [("snarfle", "S N AA R F AH L"), ("zigbee", "Z IH G B IY"), ("blick's", "B L IH K S")]
)
def test_other_words_follow_the_rules(word, phones):
    assert said(word)[0] == phones


def test_the_user_overrides_and_each_word_names_its_source():
    pronouncer = Pronouncer({"Tomato": [("t", "AH0", "M", "AA1", "T", "OW2")], "r2d2": [("AA", "R")]})
    words = pronouncer.words("a tomato, - R2D2 snarfle")
    assert [word.source for word in words] == ["lexicon", "user", "user", "rules"]
    assert words[1].pronunciations == (("T", "AH", "M", "AA", "T", "OW"),)


def test_another_language_uses_only_its_lexicon():
    options = {"overrides": {"你好": [("n", "i3", "h", "ao3")]}, "phones": ["ao3", "h", "i3", "n"]}
    assert said("你好\u3002", **options) == ["n i3 h ao3"]
    with pytest.raises(UsageError, match=r"'hello'.*not English"):
        said("hello", **options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("?!", "nothing to pronounce"), ("привет", "Latin"), ("hi 🙂", "in words"), ("a" * 999, "letters long")],
)
def test_unpronounceable_text_is_a_clear_error(text, cause):
    with pytest.raises(UsageError, match=cause):
        said(text)


def test_a_wrong_phone_is_named():
    with pytest.raises(UsageError, match="'QQ', given for 'hi'"):
        said("hi", overrides={"hi": [("HH", "QQ")]})


@settings(max_examples=150, deadline=None)
@given(st.text(max_size=12) | st.text("aAsSİßbé'’.-,:/$%°0159 ", max_size=12))  # noqa: RUF001
def test_any_text_gives_phones_or_a_usage_error(text):
    try:
        variants = Pronouncer().phrase(text)
    except UsageError:
        return
    assert variants and all(phones and set(phones) <= set(PHONES) for phones in variants)


def test_lexicon_files_are_read_in_their_usual_forms(tmp_path):
    path = tmp_path / "lexicon.txt"
    lines = [
        ";;; CMUdict",
        "# Mine",
        "READ  R IY1 D",
        "READ(2)  R EH1 D # past",
        "",
        "ça\t0.5\ts a",
        "ça 1.0 s a",
    ]
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert read_lexicon(path) == {"read": [("R", "IY1", "D"), ("R", "EH1", "D")], "ça": [("s", "a")]}
    path.write_text("yes Y EH S\nno\n")
    with pytest.raises(UsageError, match="line 2: 'no' has no phones"):
        read_lexicon(path)
