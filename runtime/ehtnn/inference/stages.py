"""Running stages on demand: each at most once a window, and only if a node asks for it."""

from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Decision, DeepNode, FromFrontEnd, FromStage, Manifest
from ehtnn.frontend import FrontEnd
from ehtnn.inference.engines import Runner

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

    def __getitem__(self, stage: str) -> Runner:
        """A runner that any thread may call at any time, since each call borrows an interpreter."""
        return partial(self._run, stage)

    def _run(self, stage: str, *inputs: Floats) -> Sequence[Floats]:
        runners = self.borrow()
        try:
            return runners[stage](*inputs)
        finally:
            self.give_back(runners)


class Wiring:
    """A manifest's references, resolved once into (stage, output number)."""

    def __init__(self, manifest: Manifest) -> None:
        def resolve(wanted: FromStage | Decision | DeepNode) -> tuple[str, int]:
            return wanted.stage, manifest.stages[wanted.stage].outputs.index(wanted.output)

        self.nodes = {name: resolve(node) for name, node in manifest.all_nodes.items()}
        self.states = {
            name: np.zeros((1, x.state), np.float32) for name, x in manifest.stages.items() if x.state
        }
        """A window starts from these."""
        self.parents: dict[str, tuple[str, int]] = {}
        self.spectrograms: dict[str, tuple[FromFrontEnd, FrontEnd]] = {}
        for name, stage in manifest.stages.items():
            if isinstance(stage.input, FromStage):
                self.parents[name] = resolve(stage.input)
            else:
                self.spectrograms[name] = stage.input, manifest.frontends[stage.input.frontend]


class WindowPass:
    """One window of audio, and the outputs of the stages that have run on it."""

    __slots__ = ("_frames", "_runners", "_samples", "_wiring", "outputs")

    def __init__(self, wiring: Wiring, runners: Runners | RunnerPool, samples: Floats) -> None:
        self._wiring, self._runners, self._samples = wiring, runners, samples
        self._frames: dict[str, Floats] = {}
        self.outputs: dict[str, Sequence[Floats]] = {}

    def logits(self, node: str) -> list[float]:
        stage, number = self._wiring.nodes[node]
        return (self.outputs.get(stage) or self.run(stage))[number].ravel().tolist()

    def run(self, stage: str) -> Sequence[Floats]:
        run, state = self._runners[stage], self._wiring.states.get(stage)
        outputs = self.outputs[stage] = (
            run(self.input(stage)) if state is None else run(self.input(stage), state)
        )
        return outputs

    def input(self, stage: str) -> Floats:
        if stage in self._wiring.parents:
            parent, number = self._wiring.parents[stage]
            return (self.outputs.get(parent) or self.run(parent))[number]
        source, frontend = self._wiring.spectrograms[stage]
        frames = self._frames.get(source.frontend)
        if frames is None:
            frames = self._frames[source.frontend] = frontend(self._samples)
        frames = frontend.fit(frames, source.min_frames, source.max_frames, stage in self._wiring.states)
        return frames.reshape(1, -1, frontend.bands, 1)
