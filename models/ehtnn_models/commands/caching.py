"""Keeps what `deepen` needs for any trunk, so that fitting to another one does not make it again."""

import hashlib
import pickle
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.writing import new_file
from ehtnn_exporter.progress import progress
from ehtnn_models.commands.listener import Scenes
from ehtnn_trainer.data.sample_cache import cache_folder

Result = TypeVar("Result")
_PROBED_SCENES = 200


class Mapped(Sequence[Result], Generic[Result]):
    """The results of a function, each computed when it is asked for."""

    def __init__(self, function: Callable[[Any], Result], items: Sequence[Any]) -> None:
        self._function, self._items = function, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._function(self._items[index])


def cached(key: str, make: Callable[[], Result]) -> Result:
    """It is kept among the decoded samples, and so expires no later than those that it refers to."""
    path = cache_folder() / f"{key}.pickle"
    if path.exists():
        with path.open("rb") as stored:
            return pickle.load(stored)
    result = make()
    with new_file(path) as file:
        pickle.dump(result, file)
    return result


def cached_scenes(scenes: Scenes, count: int) -> Sequence[tuple[Floats, Floats]]:
    """They are found by the content of the first ones, which other data or another recipe would change."""

    def halved(number: int) -> tuple[np.ndarray, Floats]:
        frames, targets = scenes[number]
        return frames.astype(np.float16), targets

    digest = hashlib.sha256()
    for number in range(min(count, _PROBED_SCENES)):
        digest.update(b"".join(part.tobytes() for part in halved(number)))
    kept = cached(
        f"{digest.hexdigest()[:32]}-{count}",
        lambda: [*map(halved, progress(range(count), "Mixing", unit="scene"))],
    )
    return Mapped(lambda pair: (pair[0].astype(np.float32), pair[1]), kept)
