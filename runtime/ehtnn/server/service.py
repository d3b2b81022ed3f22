"""What the server offers: its models' labels, as wake words and as sentences."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from wyoming.event import Event
from wyoming.info import AsrModel, AsrProgram, Attribution, Info, WakeModel, WakeProgram

from ehtnn.errors import UsageError, nearest
from ehtnn.model import Model
from ehtnn.settings_file import read_settings


@dataclass(frozen=True)
class Service:
    models: Sequence[Model]
    wake_labels: Sequence[str]
    sentences: Mapping[str, str]
    """For each label that a transcript can stand for."""
    language: str
    sensitivity: float

    @staticmethod
    def of(
        models: Sequence[Model],
        wake: Sequence[str],
        sentences: Mapping[str, str],
        language: str,
        sensitivity: float,
    ) -> "Service":
        """With no `wake` labels named, all can wake. One that is named is no sentence, unless it has one."""
        labels = {label.casefold(): label for model in models for label in model.manifest.event_labels}

        def spelt(label: str) -> str:
            if label.casefold() not in labels:
                raise UsageError(f"No model has the label {label!r}. {nearest(label, list(labels.values()))}")
            return labels[label.casefold()]

        wake_labels = list(dict.fromkeys(map(spelt, wake)))
        texts = {label: label for label in labels.values() if label not in wake_labels}
        texts |= {spelt(label): text for label, text in sentences.items()}
        return Service(models, wake_labels or list(labels.values()), texts, language, sensitivity)

    @cached_property
    def info(self) -> Event:
        """Home Assistant uses only the first program of a kind, so all models are offered as one."""
        common = {"attribution": Attribution("ehtnn", ""), "installed": True, "version": version("ehtnn")}
        common_model = common | {"languages": [self.language]}
        words = [WakeModel(name=x, description=x, phrase=x, **common_model) for x in self.wake_labels]  # type: ignore[arg-type]
        commands = AsrModel(name="commands", description="A fixed set of spoken commands", **common_model)  # type: ignore[arg-type]
        return Info(
            wake=[WakeProgram(name="ehtnn", description="Wake words", models=words, **common)],  # type: ignore[arg-type]
            asr=[AsrProgram(name="ehtnn", description="Spoken commands", models=[commands], **common)],  # type: ignore[arg-type]
        ).event()


def read_sentences(path: Path) -> dict[str, str]:
    example = '"lights on" = "turn on the kitchen light"'
    try:
        sentences = tomllib.loads(read_settings(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8 ({error}). Write lines such as {example}.") from error
    if not all(isinstance(text, str) for text in sentences.values()):
        raise UsageError(f"{path} must give each label one sentence in quotes, as in {example}.")
    return sentences
