"""The recent past of an endless sequence, in flat memory."""

import numpy as np

from ehtnn.audio.samples import Floats


class History:
    """Items are numbered from the first that was ever added. At least the last `kept` can be read."""

    def __init__(self, kept: int, *shape: int) -> None:
        self._kept, self._items = kept, np.empty((kept + kept // 2, *shape), np.float32)
        self.start = self.stop = 0

    def add(self, items: Floats) -> None:
        """At most half of `kept` at a time."""
        held = self.stop - self.start
        if held + len(items) > len(self._items):
            self._items[: self._kept] = self._items[held - self._kept : held]
            self.start, held = self.stop - self._kept, self._kept
        self._items[held : held + len(items)] = items
        self.stop += len(items)

    def between(self, start: int, stop: int) -> Floats:
        """A view, valid until the next `add`, of as much of that range as is held."""
        return self._items[max(0, start - self.start) : max(0, min(stop, self.stop) - self.start)]
