"""Opening deep stages when they are first needed, which is also when they take their self-test."""

from collections.abc import Callable
from threading import Lock

from ehtnn.bundle.manifest import Manifest, RowSettings
from ehtnn.bundle.self_test import check_self_test, engine_errors, self_test_sound
from ehtnn.errors import BundleError
from ehtnn.inference.engines import Runner
from ehtnn.inference.stages import Runners, WindowPass, Wiring


class DeepStageOpener:
    """Wraps a function that opens stages. Opening a deep one raises `BundleError` if they fail the test."""

    def __init__(self, manifest: Manifest, file_format: str, open_stage: Callable[[str], Runner]) -> None:
        self._manifest, self._file_format, self._open_stage = manifest, file_format, open_stage
        self._lock = Lock()
        self._tested: Runners | None = None

    def __call__(self, stage: str) -> Runner:
        if stage not in self._manifest.deep_stages:
            return self._open_stage(stage)
        with self._lock:
            if self._tested is None:
                with engine_errors("the engine cannot run its deep stages"):
                    self._tested = self._test()
            # An encoder is slow to open, so the runners of the test are handed on.
            return self._tested.pop(stage, None) or self._open_stage(stage)

    def _test(self) -> Runners:
        manifest, runners = self._manifest, Runners(self._open_stage)
        window = WindowPass(Wiring(manifest), runners, self_test_sound(manifest))
        check_self_test(
            manifest, self._file_format, {name: window.logits(name) for name in manifest.deep_nodes}
        )
        if isinstance(manifest.proposer, RowSettings):
            stage, (node,) = manifest.proposer.stage, manifest.deep_nodes.values()
            rows = window.input(stage).shape[1]
            wanted = [(1, rows, len(node.labels)), (1, rows, 2), (1, manifest.stages[stage].state)]
            if [output.shape for output in window.run(stage)] != wanted:
                raise BundleError(f"stage {stage!r} does not give each row's logits and span, and a state")
        return runners
