"""Making a model from typed phrases and a few recordings, with no framework and no network."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from ehtnn.audio.files import FilePath
from ehtnn.audio.samples import Floats
from ehtnn.bundle.atomic import check_destination, replacing
from ehtnn.bundle.manifest import Phrase
from ehtnn.bundle.reader import SHIPPED_TRUNK, Source
from ehtnn.bundle.writer import BUNDLE_FILES, write_bundle
from ehtnn.corpora import Data, load_clips
from ehtnn.creating.advice import uncured, warnings_about
from ehtnn.creating.assembling import assemble
from ehtnn.creating.base_model import Kept, kept_of
from ehtnn.creating.pretrained import Pretrained
from ehtnn.creating.pronouncing import Pronouncer, Word, read_lexicon
from ehtnn.creating.vocabulary import FALSE_ACCEPTS_AN_HOUR, Vocabulary, fit_vocabulary
from ehtnn.errors import UsageError
from ehtnn.model import load
from ehtnn.spotting.phrase_features import MOST_PHONES
from ehtnn.spotting.sentence_search import SearchSettings
from ehtnn.spotting.sentences import Sentences
from ehtnn.spotting.spotter import flat
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS, UNKNOWN

MOST_LABELS = 1_000
_MOST_PRONUNCIATIONS = 3
_LONGEST_LABEL = 256
_UNUSED = "The pronunciation of {!r} was not used, since no typed phrase or sentence has that word."
_PAUSES = (0.2, 1.6)

log = logging.getLogger("ehtnn.create")


class Created(NamedTuple):
    bundle: Path
    phrases: Sequence[Phrase]
    false_accepts_an_hour: Mapping[str, float]
    """By label: what to expect in continuous speech, at the default sensitivity."""
    warnings: Sequence[str]
    intents: Sequence[str] = ()
    has_base: bool = False
    """Whether the phrases were added to a model of networks."""

    def __fspath__(self) -> str:
        """So that `load` takes it."""
        return str(self.bundle)


def create(
    phrases: str | Sequence[str] = (),
    output: FilePath = "model",
    *,
    sentences: FilePath | Sequence[FilePath] = (),
    pause: float | None = None,
    clips: Data | None = None,
    model: Source | None = None,
    pronunciations: Mapping[str, str] | None = None,
    lexicon: FilePath | None = None,
    false_accepts: float = FALSE_ACCEPTS_AN_HOUR,
    trunk: FilePath = SHIPPED_TRUNK,
    overwrite: bool = False,
) -> Created:
    """Write a bundle to `output`, a folder or a zip.

    Each of the typed `phrases` is a label. `clips` is a folder or table of labelled recordings, of which
    `_unknown_` ones are negatives. `model` is a bundle whose labels are kept, and tuned to their clips.
    `sentences` are files of Home Assistant's templates, whose intents become labels, and `pause` is the
    seconds of silence that end a sentence.
    `pronunciations` gives words their phones, as in {"ehtnn": "EY T AH N"}, and `lexicon` is a file of those.
    `false_accepts` is the rate an hour that all the labels share. `trunk` is a folder from `ehtnn pretrain`.

    Raises `UsageError` for text that cannot be pronounced, `DataError` for unusable clips, and `ExportError`
    if `output` exists.
    """
    began, target = time.process_time(), Path(output)
    if not 0 < false_accepts <= 1_000:
        raise UsageError(f"false_accepts is {false_accepts}. Give a rate an hour, above 0 and up to 1,000.")
    if not isinstance(pronunciations or {}, Mapping):
        raise UsageError('pronunciations maps a word to its phones, as in {"ehtnn": "EY T AH N"}.')
    check_destination(target, BUNDLE_FILES, overwrite)
    pretrained = Pretrained(Path(trunk))
    overrides = dict(read_lexicon(Path(lexicon))) if lexicon else {}
    overrides |= {word.lower(): [tuple(said.split())] for word, said in (pronunciations or {}).items()}
    pronouncer = Pronouncer(overrides=overrides, phones=pretrained.phones)
    base, networks = Kept() if model is None else kept_of(model, pretrained)
    vocabulary = Vocabulary()
    if base:
        vocabulary.kept, vocabulary.templates = (
            [*zip(base.phrases, base.weights, strict=True)],
            base.templates,
        )
    grammar, notes = _sentences(sentences, pause, base.sentences if base else None, pretrained, pronouncer)
    intents = grammar.grammar.labels if grammar else ()
    for text in [phrases] if isinstance(phrases, str) else phrases:
        label = _label(text, vocabulary)
        vocabulary.typed[label] = _pronounced(text, pronouncer)
    if clips is not None:
        for label, recordings in _recordings(clips, pretrained.model.sample_rate).items():
            vocabulary.recordings[label if label in RESERVED_LABELS else _label(label, vocabulary)] = (
                recordings
            )
    labels = _with_intents(vocabulary.labels, intents)
    if not 0 < len(labels) <= MOST_LABELS:
        raise UsageError(
            f'A model needs from 1 to {MOST_LABELS:,} labels. Give phrases such as "hey kitchen", '
            "--sentences with a file of templates, or --clips with a folder of recordings for each. "
            "To cure a model's false accepts, name it with --model."
        )
    if networks:
        labels = _with_networks(labels, networks.manifest.event_labels)
    _refuse_homophones(vocabulary.typed)
    notes = [*notes, *map(_UNUSED.format, pronouncer.unused(pronunciations or ()))]
    nodes = fit_vocabulary(pretrained, vocabulary, false_accepts)
    provenance = {
        "ehtnn_version": version("ehtnn"),
        "training_seconds": round(time.process_time() - began, 1),
    }
    manifest, files = assemble(
        pretrained, nodes, flat(labels), provenance, sentences=grammar, networks=networks
    )
    with replacing(target, BUNDLE_FILES, overwrite) as new:
        write_bundle(manifest, files, new, as_zip=target.suffix.lower() == ".zip")
    made = [node.phrase for node in nodes]
    if model is not None and UNKNOWN in vocabulary.recordings:
        notes += uncured(load(target), vocabulary.recordings[UNKNOWN])
    rates, warnings = manifest.detector.false_accepts_an_hour, [*warnings_about(made), *notes]
    return Created(target, made, rates, warnings, intents, has_base=networks is not None)


def _label(text: str, vocabulary: Vocabulary) -> str:
    """Another letter case or spacing means a label that the model has already."""
    if text.strip() in RESERVED_LABELS or len(text) > _LONGEST_LABEL:
        raise UsageError(
            f"{text[:40]!r} cannot be a label. It is reserved, or over {_LONGEST_LABEL} characters."
        )
    return {label_key(label): label for label in vocabulary.labels}.get(
        label_key(text), " ".join(text.split())
    )


def _pronounced(text: str, pronouncer: Pronouncer) -> list[tuple[str, ...]]:
    if text.lower().endswith((".yaml", ".yml")):
        raise UsageError(f"{text} looks like a file of templates, and no phrase. Give it with --sentences.")
    found = pronouncer.phrase(text, most=_MOST_PRONUNCIATIONS)
    if max(map(len, found)) > MOST_PHONES:
        raise UsageError(f"{text!r} has over {MOST_PHONES} phones. Shorten it, or give it in --sentences.")
    _report_guesses(pronouncer.words(text))
    return found


def _report_guesses(words: Iterable[Word]) -> None:
    for word in words:
        if word.source == "rules":
            guess = " ".join(word.pronunciations[0])
            log.info(
                '%r is not in the lexicon. To correct it, add --pronounce "%s=%s".',
                word.text,
                word.text,
                guess,
            )


def _sentences(
    files: FilePath | Sequence[FilePath],
    pause: float | None,
    kept: Sentences | None,
    pretrained: Pretrained,
    pronouncer: Pronouncer,
) -> tuple[Sentences | None, Sequence[str]]:
    """The model's sentences, and notes on what their files could not give."""
    settings = kept.settings if kept else SearchSettings()
    if pause is not None:
        if not _PAUSES[0] <= pause <= _PAUSES[1]:
            raise UsageError(f"pause is {pause}. Give from {_PAUSES[0]} to {_PAUSES[1]} seconds.")
        rows = round(pause / pretrained.trunk.row_seconds)
        settings = replace(settings, endpoint_frames=rows)
    if not files:
        return kept and replace(kept, settings=settings), ()
    from ehtnn.creating.grammars import compile_grammar, merged

    made = compile_grammar(map(Path, [files] if isinstance(files, str | PathLike) else files), pronouncer)
    _report_guesses(made.words)
    return Sentences(
        merged(made.grammar, kept.grammar if kept else None), pretrained.phone_priors, settings
    ), made.notes


def _with_intents(labels: Sequence[str], intents: Sequence[str]) -> list[str]:
    taken = {label.casefold() for label in (*labels, *RESERVED_LABELS)}
    for intent in intents:
        if intent.casefold() in taken or not 0 < len(intent) <= _LONGEST_LABEL:
            raise UsageError(
                f"The intent {intent[:40]!r} has another label's name, or too long a one. Rename it."
            )
        taken.add(intent.casefold())
    return [*labels, *intents]


def _with_networks(labels: Sequence[str], theirs: Sequence[str]) -> list[str]:
    keys = {*map(label_key, theirs)}
    if taken := [label for label in labels if label_key(label) in keys]:
        raise UsageError(
            f"That model has a network for {taken[0]!r} already, which `create` cannot tune. "
            "Leave that label out, or use `ehtnn update` on the model's run."
        )
    return [*labels, *theirs]


def _refuse_homophones(typed: Mapping[str, Sequence[tuple[str, ...]]]) -> None:
    for (one, its), (other, theirs) in combinations(typed.items(), 2):
        if its[0] == theirs[0]:
            raise UsageError(f"{one!r} and {other!r} are pronounced alike. Remove or change one.")


def _recordings(clips: Data, sample_rate: int) -> dict[str, list[Floats]]:
    loaded, notes, skipped = load_clips(clips, sample_rate)
    for note in [*notes, *skipped]:
        log.warning("%s", note)
    by_label = defaultdict(list)
    for clip, samples in loaded:
        by_label[clip.label].append(samples)
    return by_label
