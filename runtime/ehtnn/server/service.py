"""What the server offers: its models' labels, as wake words and as sentences."""

import locale
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wyoming.event import Event
from wyoming.info import AsrModel, AsrProgram, Attribution, Info, WakeModel, WakeProgram

import ehtnn
from ehtnn.errors import UsageError, nearest
from ehtnn.model import Model
from ehtnn.settings_file import read_settings
from ehtnn.streaming.detector import OTHER_LABELS
from ehtnn.streaming.stream import Stream
from ehtnn.text import label_key


@dataclass(frozen=True)
class Service:
    models: Sequence[Model]
    wake_labels: Sequence[str]
    commands: Collection[str]
    """The labels that end a transcription."""
    sentences: Mapping[str, str]
    """By label, what to send in place of the recognised text."""
    language: str
    sensitivity: Mapping[str, float]
    """By label, with "*" for the others."""

    @staticmethod
    def of(
        models: Sequence[Model],
        wake: Sequence[str],
        sentences: Mapping[str, str],
        language: str,
        sensitivity: Mapping[str, float],
    ) -> "Service":
        """With no `wake` labels named, a model's own are used, or else all but intents can wake.

        A wake label is a command only if it has a sentence.

        Raises UsageError for a label that no model has, or an unknown language.
        """
        labels = {label_key(label): label for model in models for label in model.manifest.event_labels}

        def spelt(label: str) -> str:
            if label_key(label) not in labels:
                raise UsageError(f"No model has the label {label!r}. {nearest(label, list(labels.values()))}")
            return labels[label_key(label)]

        wake = wake or [label for model in models for label in model.manifest.wake_labels]
        wake_labels = list(dict.fromkeys(map(spelt, wake)))
        texts = {spelt(label): text for label, text in sentences.items()}
        commands = {*labels.values()}.difference(wake_labels).union(texts)
        by_label = {x if x == OTHER_LABELS else spelt(x): value for x, value in sensitivity.items()}
        intents = {label for model in models for label in model.manifest.intents}
        offered = wake_labels or [label for label in labels.values() if label not in intents]
        return Service(models, offered, commands, texts, _language_tag(language), by_label)

    def wake_names(self, names: Sequence[str] | None) -> dict[str, str]:
        """The wake labels that a client names, in any letter case, each with the client's own spelling.

        Raises UsageError if it names none of them, since it would wait for ever.
        """
        asked = {label_key(name): name for name in names or self.wake_labels}
        found = {label: asked[label_key(label)] for label in self.wake_labels if label_key(label) in asked}
        if names and not found:
            raise UsageError(f"There is no wake word {names[0]!r}. {nearest(names[0], self.wake_labels)}")
        return found

    def streams(self, labels: Collection[str], sample_rate: int, *, report_unknown: bool) -> list[Stream]:
        """A new stream of each model that has one of `labels`. They need no wake word first."""
        return [
            model.stream(
                sample_rate=sample_rate,
                labels=own,
                sensitivity={x: value for x, value in self.sensitivity.items() if x in (*own, OTHER_LABELS)},
                wake=(),
                report_unknown=report_unknown,
            )
            for model in self.models
            if (own := [label for label in model.manifest.event_labels if label in labels])
        ]

    def text_of(self, event: ehtnn.Event) -> str:
        return self.sentences.get(event.label) or event.text or event.label

    @cached_property
    def info(self) -> Event:
        """Home Assistant uses only the first program of a kind, so all models are offered as one."""
        common: dict[str, Any] = {
            "attribution": Attribution("ehtnn", ""),
            "installed": True,
            "version": version("ehtnn"),
        }
        common_model: dict[str, Any] = common | {"languages": [self.language]}
        words = [WakeModel(name=x, description=x, phrase=x, **common_model) for x in self.wake_labels]
        commands = AsrModel(name="commands", description="A fixed set of spoken commands", **common_model)
        wake = WakeProgram(name="ehtnn", description="Wake words", models=words, **common)
        # Home Assistant's VAD misses a short command, and gives up on a pause before one.
        asr = AsrProgram(
            name="ehtnn",
            description="Spoken commands",
            models=[commands],
            requires_external_vad=False,
            **common,
        )
        return Info(wake=[wake] if words else [], asr=[asr]).event()


def _language_tag(language: str) -> str:
    """Home Assistant matches tags such as en and pt-BR. The locale table also knows English names."""
    code, *region = re.split("[-_]", language, maxsplit=1)
    codes = {re.split("[_.@]", name)[0] for name in locale.locale_alias.values()} - {"C"}
    if (code := code.lower()) not in codes:
        code = locale.locale_alias.get(code, "").partition("_")[0]
    if code not in codes:
        raise UsageError(f"{language!r} is no language. Give a tag such as en, de or pt-BR.")
    return "-".join([code, *region])


def read_sentences(path: Path) -> dict[str, str]:
    """A TOML table from label to sentence. Raises UsageError for anything else."""
    if path.suffix.lower() in (".yaml", ".yml"):
        raise UsageError(
            f"{path} holds templates, which go into the model. Give it to `ehtnn create --sentences`."
        )
    example = '"lights on" = "turn on the kitchen light"'
    try:
        sentences = tomllib.loads(read_settings(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8 ({error}). Write lines such as {example}.") from error
    if not all(isinstance(text, str) for text in sentences.values()):
        raise UsageError(f"{path} must give each label one sentence in quotes, as in {example}.")
    return sentences
