"""Running stages on demand: each at most once a window, and only if a node asks for it."""

from collections.abc import Callable, Sequence
from queue import SimpleQueue

import numpy as np

from ehtnn.audio import Floats
from ehtnn.engines import Runner
from ehtnn.manifest import FromFrontEnd, Manifest

_POOL_SIZE = 8


class Runners(dict[str, Runner]):
    """One thread's runners, by stage. Each is opened when it is first needed."""

    def __init__(self, open_stage: Callable[[str], Runner]) -> None:
        self._open_stage = open_stage

    def __missing__(self, stage: str) -> Runner:
        runner = self[stage] = self._open_stage(stage)
        return runner


class RunnerPool:
    """Interpreters are not thread-safe, so a pass borrows a set. Past the pool's size, threads wait."""

    def __init__(self, open_stage: Callable[[str], Runner]) -> None:
        # A stack, so that one thread always gets the same warm set and the others stay unopened.
        self._idle = [Runners(open_stage) for _ in range(_POOL_SIZE)]
        # A semaphore in effect; threading.Semaphore is written in Python and costs ten times as much.
        self._tickets: SimpleQueue[None] = SimpleQueue()
        for _ in self._idle:
            self._tickets.put(None)

    def borrow(self) -> Runners:
        self._tickets.get()
        return self._idle.pop()

    def give_back(self, runners: Runners) -> None:
        self._idle.append(runners)
        self._tickets.put(None)


class WindowPass:
    """What has been computed so far for one window of audio."""

    def __init__(self, manifest: Manifest, runners: Runners, samples: Floats) -> None:
        self._manifest, self._runners, self._samples = manifest, runners, samples
        self._frames: dict[str, Floats] = {}
        self._outputs: dict[str, Sequence[Floats]] = {}

    def output(self, stage: str, name: str) -> Floats:
        outputs = self._outputs.get(stage)
        if outputs is None:
            outputs = self._outputs[stage] = self._runners[stage](self.input(stage))
        return outputs[self._manifest.stages[stage].outputs.index(name)]

    def input(self, stage: str) -> Floats:
        source = self._manifest.stages[stage].input
        if not isinstance(source, FromFrontEnd):
            return self.output(source.stage, source.output)
        frontend = self._manifest.frontends[source.frontend]
        frames = self._frames.get(source.frontend)
        if frames is None:
            frames = self._frames[source.frontend] = frontend(self._samples)
        return frontend.fit(frames, source.min_frames, source.max_frames)[None, :, :, None]


def node_logits(manifest: Manifest, passes: Sequence[WindowPass], node: str) -> list[float]:
    """One node's logits, pooled over a clip's windows."""
    decision = manifest.decisions[node]
    if len(passes) == 1:
        return passes[0].output(decision.stage, decision.output).ravel().tolist()
    rows = np.stack([window.output(decision.stage, decision.output).ravel() for window in passes])
    if manifest.mode.pooling == "max":
        # Logits are defined up to a constant, so each window's are brought to a common level first.
        return (rows - rows.mean(axis=1, keepdims=True)).max(axis=0).tolist()
    return rows.mean(axis=0).tolist()
