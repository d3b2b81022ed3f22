"""A loaded model: classify clips, open streams, listen."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, cached_property
from itertools import chain
from math import inf
from typing import TYPE_CHECKING, Any, TypeGuard, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.files import FILE_SIGNATURES, FilePath, read_chunks
from ehtnn.audio.samples import Floats, Samples, convert, is_inaudible
from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.reader import DEFAULT_MODEL, SHIPPED_TRUNK, Source, open_bundle
from ehtnn.bundle.self_test import check_self_test, engine_errors, self_test_sound
from ehtnn.errors import BundleError, UsageError
from ehtnn.inference.deep_stages import DeepStageOpener
from ehtnn.inference.engines import Runner, choose_engine
from ehtnn.inference.router import TOO_LITTLE_SPEECH, UNSURE, LogitSource, Prediction, route
from ehtnn.inference.stages import RunnerPool, WindowPass, Wiring
from ehtnn.inference.vad import spoken_samples
from ehtnn.inference.windows import condensed, longest_clip, pooled_logits, select_windows
from ehtnn.tree import SILENCE

# Streams are imported when one is opened, so that classifying a file starts sooner.
if TYPE_CHECKING:
    from ehtnn.spotting.spotter import Rivals, Spotter
    from ehtnn.spotting.trunk import Trunk
    from ehtnn.streaming.detector import StreamOptions
    from ehtnn.streaming.events import Event
    from ehtnn.streaming.listener import Listener
    from ehtnn.streaming.stream import Stream


class Model:
    """Made by `load`. Any number of threads and streams can share one."""

    def __init__(
        self,
        manifest: Manifest,
        open_stage: Callable[[str], Runner],
        engine: str,
        arrays: Mapping[str, NDArray[Any]] | None = None,
        base: Model | None = None,
    ) -> None:
        self.arrays = arrays or {}
        self.base = base
        """The model of networks that this one's phrases were added to."""
        self.manifest = manifest
        self.engine = engine
        self.sample_rate = manifest.sample_rate
        self._wiring = Wiring(manifest)
        self._longest_clip = longest_clip(manifest)
        self.runners = RunnerPool(open_stage)
        """`runners[stage](tensor)` runs one stage, from any thread."""

    @cached_property
    def spotter(self) -> Spotter:
        """The trunk and the phrases, for a model whose proposer is a keyword search."""
        from ehtnn.spotting.spotter import Spotter

        return Spotter(self.manifest, self.arrays, self.runners)

    @property
    def labels(self) -> tuple[str, ...]:
        """Every label, or with several label columns every value of each."""
        return tuple(dict.fromkeys(label for t in self.manifest.trees.values() for label in t.root.labels))

    def classify(
        self, audio: FilePath | Samples, *, sample_rate: int | None = None, top: int | None = None
    ) -> Prediction:
        """Label one clip: a file's path or bytes, a (samples,) or (samples, channels) array, or 16-bit PCM.

        Samples need their `sample_rate` in hertz. `top` also ranks that many labels, and runs every node.
        A recording that is longer than a window is also streamed, and gets the label of its best event.

        Arrays are floats within ±1, int16, int32 or uint8. Raises `AudioError` for audio that cannot be
        read or is out of range, and `UsageError` for samples without a rate.
        """
        if top is not None and top < 0:
            raise UsageError(f"top is {top}. Give the number of labels to rank.")
        if _is_file(audio, sample_rate):
            with closing(read_chunks(audio, self.sample_rate)) as chunks:
                samples, events = self._scan(chunks, top)
        else:
            samples, events = self._converted(audio, sample_rate), []
            if len(samples) > self._longest_clip:
                samples, events = self._scan(iter([samples]), top)
        logits = self.logit_source(select_windows(self.manifest, samples))
        prediction = self._predict_clip(samples, logits, top)
        if self.manifest.intents:
            prediction = cast("Rivals", logits).described(prediction)
        return _best(prediction, events) if events else prediction

    def timeline(
        self, audio: FilePath | Samples, *, sample_rate: int | None = None, **options: Unpack[StreamOptions]
    ) -> list[Event]:
        """What a stream with these options reports in a recording, which is given as for `classify`.

        Events are in order of start, and hold no samples. A sound is one event, with its whole span.
        """
        from ehtnn.streaming.timeline import Timeline

        options["endings"] = True
        timeline = Timeline(self.stream(**options))
        if _is_file(audio, sample_rate):
            with closing(read_chunks(audio, self.sample_rate)) as chunks:
                deque(timeline.passing(chunks), maxlen=0)
        else:
            deque(timeline.passing([self._converted(audio, sample_rate)]), maxlen=0)
        return timeline.events

    def explain(self, samples: Floats) -> tuple[Prediction, dict[str, Sequence[float]]]:
        """What `classify` says of samples at the model's rate, and every ordinary node's logits."""
        source = self.logit_source(select_windows(self.manifest, samples))
        prediction = self._predict_clip(samples, source, 0)
        logits = {node: source(node) for node in self.manifest.decisions}
        _, events = self._scan(iter([samples]), 0)
        return _best(prediction, events) if events else prediction, logits

    def _converted(self, audio: FilePath | Samples, sample_rate: int | None) -> Floats:
        if sample_rate is None:
            raise UsageError("Samples need their rate, as in classify(samples, sample_rate=16_000).")
        return convert(cast("Samples", audio), sample_rate, self.sample_rate)

    def _scan(self, chunks: Iterator[Floats], top: int | None) -> tuple[Floats, list[Event]]:
        """A recording as one clip; and its events, if it is so long that the clip's windows may miss one."""
        if self._longest_clip == inf:
            return condensed(self.manifest, chunks), []
        head = next(chunks)
        while len(head) <= self._longest_clip:
            if (more := next(chunks, None)) is None:
                return head, []
            head = np.concatenate([head, more])
        chunks = chain(iter([head]), chunks)
        del head
        from ehtnn.streaming.timeline import Timeline

        stream = self.stream(endings=True)
        stream.top, timeline = top, Timeline(stream)
        return condensed(self.manifest, timeline.passing(chunks)), timeline.events

    def all_logits(self, windows: Sequence[Floats]) -> dict[str, Sequence[float]]:
        """Every node's raw logits for one clip's windows, to calibrate or check a model with."""
        logits = self.logit_source(windows)
        return {node: logits(node) for node in self.manifest.all_nodes}

    def logit_source(self, windows: Sequence[Floats]) -> LogitSource:
        """Gives a node's logits, pooled over the windows. A stage runs when it is first needed."""
        if self.manifest.spots_phrases:
            spotter, clip = self.spotter, windows[0]
            matches = spotter.clip_matches(spotter.trunk.clip_rows(clip))
            if base := self.base:
                ranking = base.classify(clip, sample_rate=self.sample_rate, top=len(base.labels)).top
                matches += spotter.base_matches(ranking)
            return spotter.logits(matches)
        if len(windows) == 1:
            return WindowPass(self._wiring, self.runners, windows[0]).logits
        passes = [WindowPass(self._wiring, self.runners, item).logits for item in windows]
        return pooled_logits(self.manifest, passes)

    def predict(self, logits: LogitSource, top: int | None = None) -> Prediction:
        """Route the trees, and rank `top` labels."""
        mode = self.manifest.mode
        prediction = route(self.manifest.trees, logits, mode.top if top is None else top)
        return prediction._replace(doubt=UNSURE) if prediction.confidence < mode.unsure_below else prediction

    def speech_length(self, samples: Floats) -> int:
        """How many samples of a clip count as speech, by as much of a test as the model's mode asks for."""
        mode, rate = self.manifest.mode, self.sample_rate
        if mode.speech_only:
            from ehtnn.spotting.speech import holds_speech

            trunk = shipped_trunk()
            if not holds_speech(trunk, convert(samples, rate, trunk.frontend.sample_rate)):
                return 0
        return spoken_samples(samples, rate) if mode.min_speech_seconds else len(samples)

    def _predict_clip(self, samples: Floats, logits: LogitSource, top: int | None) -> Prediction:
        mode, rate = self.manifest.mode, self.sample_rate
        speech = self.speech_length(samples)
        if speech < rate // 25 or is_inaudible(samples):
            ranked = ((SILENCE, 1.0),)[: mode.top if top is None else top]
            return Prediction(SILENCE, 1.0, (), dict.fromkeys(self.manifest.trees, SILENCE), ranked)
        prediction = self.predict(logits, top)
        is_short = speech < mode.min_speech_seconds * rate
        return prediction._replace(doubt=TOO_LITTLE_SPEECH) if is_short else prediction

    def stream(self, *, sample_rate: int | None = None, **options: Unpack[StreamOptions]) -> Stream:
        """A stream to feed with audio at `sample_rate` hertz, which is the model's own unless given.

        `StreamOptions` explains the options. Raises `UsageError` for a label that the model lacks or an
        option that is out of range, and `AudioError` for an unsupported rate.
        """
        from ehtnn.streaming.detector import Detector
        from ehtnn.streaming.stream import Stream

        rate = self.sample_rate if sample_rate is None else sample_rate
        return Stream(self, rate, Detector(self.manifest, **options))

    def listen(
        self,
        *,
        device: str | int | None = None,
        channel: int | None = None,
        on_event: Callable[[Event], object] | None = None,
        **options: Unpack[StreamOptions],
    ) -> Listener:
        """Events from a microphone, chosen by its number or by part of its name. `channel` counts from 1.

        With `on_event`, a thread of the listener's own calls that for each event. The other options are those
        of `stream`. Raises `MicrophoneError` if the device cannot be opened, and `DependencyError` if
        PortAudio is missing.
        """
        from ehtnn.audio.microphone import open_microphone
        from ehtnn.streaming.listener import Listener

        microphone = open_microphone(self.sample_rate, device, channel)
        return Listener(microphone, lambda rate: self.stream(sample_rate=rate, **options), on_event)


@cache
def shipped_trunk() -> Trunk:
    """The pretrained phone recogniser, which every model that needs it shares."""
    return load(SHIPPED_TRUNK).spotter.trunk


def _is_file(audio: FilePath | Samples, sample_rate: int | None) -> TypeGuard[FilePath | bytes]:
    # The test for PathLike is slow, so arrays skip it.
    return not isinstance(audio, np.ndarray) and (
        isinstance(audio, (str, os.PathLike))
        or (isinstance(audio, bytes) and (sample_rate is None or audio.startswith(FILE_SIGNATURES)))
    )


def _best(prediction: Prediction, events: list[Event]) -> Prediction:
    from ehtnn.streaming.timeline import best_prediction

    return best_prediction(prediction, events)


def load(
    model: Source = DEFAULT_MODEL,
    *,
    engine: str | None = None,
    label_mix: Mapping[str, float] | None = None,
    deeper_below: float | None = None,
) -> Model:
    """Load a shipped model by name, or a bundle from its folder, its zip or the zip's bytes.

    `engine` is "litert", "onnx" or "tflite-runtime"; the default is the first that is installed.
    `label_mix` gives the relative frequency at which labels are expected; one that is left out weighs 1.
    `deeper_below` replaces the confidence under which a clip goes on to the model's deep stages.

    Raises `BundleError` for a bundle that is missing, damaged or too new, `DependencyError` if no installed
    engine reads it, and `UsageError` for a label mix that does not fit it.
    """
    with open_bundle(model) as bundle:
        manifest = bundle.manifest
        for name, stage in manifest.stages.items():
            if stage.hub and not stage.files:
                raise BundleError(
                    f"stage {name!r} has not been built from {stage.hub.name}",
                    "Use the bundle that `ehtnn build` makes.",
                )
        chosen = choose_engine(manifest.formats, engine)
        files, arrays, base = bundle.stage_files(chosen.file_format), bundle.arrays(), bundle.base()
    if label_mix is not None:
        manifest = manifest.with_label_mix(label_mix)
    if deeper_below is not None:
        manifest = manifest.with_deep_threshold(deeper_below)
    open_stage = DeepStageOpener(manifest, chosen.file_format, lambda stage: chosen.open(files[stage]))
    loaded = Model(
        manifest, open_stage, chosen.name, arrays, load(base, engine=chosen.name) if base else None
    )
    if manifest.spots_phrases:
        loaded.spotter  # noqa: B018  It tests the trunk as it opens.
        return loaded
    with engine_errors(f"the {chosen.name} engine cannot run it"):
        source = loaded.logit_source([self_test_sound(manifest)])
        logits = {node: source(node) for node in manifest.decisions}
    check_self_test(manifest, chosen.file_format, logits)
    return loaded
