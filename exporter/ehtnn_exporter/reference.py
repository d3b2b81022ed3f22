"""The float Keras networks behind the runtime's own front end and windows.

A call into Keras costs far more than a small network does, so windows go through in batches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import keras
import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.inference.engines import Runner, choose_engine
from ehtnn.inference.stages import Runners, WindowPass, Wiring
from ehtnn.inference.windows import pooled_logits, select_windows
from ehtnn_exporter.trained import Trained

_BATCH_CLIPS = 64


def float_passes(trained: Trained, windows: Sequence[Floats]) -> list[WindowPass]:
    """With every network that a node needs already run."""

    def open_converted(stage: str) -> Runner:
        files = trained.manifest.stages[stage].files
        engine = choose_engine([*files])
        return engine.open(trained.files[files[engine.file_format].path])

    wiring, converted = Wiring(trained.manifest), Runners(open_converted)
    passes = [WindowPass(wiring, converted, window) for window in windows]

    def run(stage: str) -> None:
        if stage in passes[0].outputs or stage not in trained.networks:
            return
        if stage in wiring.parents:
            run(wiring.parents[stage][0])
        by_shape: dict[tuple[int, ...], list[tuple[WindowPass, Floats]]] = defaultdict(list)
        for window in passes:
            tensor = window.input(stage)
            by_shape[tensor.shape].append((window, tensor))
        for group in by_shape.values():
            batch = np.concatenate([tensor for _, tensor in group])
            outputs = keras.tree.flatten(trained.networks[stage](batch, training=False))
            arrays = [keras.ops.convert_to_numpy(output) for output in outputs]
            for index, (window, _) in enumerate(group):
                window.outputs[stage] = [array[index : index + 1] for array in arrays]

    for node in trained.manifest.all_nodes.values():
        run(node.stage)
    return passes


def float_logits(trained: Trained, clips: Iterable[Floats]) -> Iterator[dict[str, Sequence[float]]]:
    """Every node's logits for each clip."""
    manifest = trained.manifest
    by_clip = (select_windows(manifest, samples) for samples in clips)
    while batch := list(islice(by_clip, _BATCH_CLIPS)):
        passes = iter(float_passes(trained, [window for windows in batch for window in windows]))
        for windows in batch:
            logits = pooled_logits(manifest, [item.logits for item in islice(passes, len(windows))])
            yield {node: logits(node) for node in manifest.all_nodes}
