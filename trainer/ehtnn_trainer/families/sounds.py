"""The family for sounds: the small CNN on a sliding window, with speech and empty rooms as negatives."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ehtnn.bundle.manifest import Manifest, Mode, SlidingSettings
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN
from ehtnn_trainer.augment.background import in_equal_chunks
from ehtnn_trainer.data.dataset import Dataset, Pool
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.label_kinds import Kind, share_of
from ehtnn_trainer.families.keras_family import KerasFamily
from ehtnn_trainer.families.small_cnn import SmallCnn
from ehtnn_trainer.sounds.features import Negatives, load_negatives
from ehtnn_trainer.training.job import Job

if TYPE_CHECKING:
    from ehtnn_trainer.training.fitted import Fitted

_LEAST_SHARE = 0.5  # Of the labels. It can learn spoken ones too, though not as well.
_WINDOW_SECONDS, _HOPS_A_WINDOW = 1.0, 4
_NEGATIVE_SECONDS = 5
_ASIDE_EVERY, _FEWEST_TO_SPARE = 4, 24


class Sounds(KerasFamily):
    name = "sounds"
    description = "small CNNs that label sounds in a sliding window"
    reads = SmallCnn.reads - {
        "teacher",
        "deeper",
        "deeper_below",
        "fft_size",
        "encoder_layers",
        "focus_seconds",
        "windows",
    }

    def suits(self, pool: Pool) -> bool:
        """Unless the recipe asks for a window policy of speech."""
        is_for_speech = self.settings.detection.mode or self.settings.data.column_mode == "cut"
        return not is_for_speech and share_of(Kind.SOUND, pool.recordings) >= _LEAST_SHARE

    def mode(self, pool: Pool) -> Mode:
        detection = self.settings.detection
        return Mode("sounds", detection.window_seconds or _WINDOW_SECONDS, pooling="mean", top=detection.top)

    def proposer(self, pool: Pool, mode: Mode) -> SlidingSettings:
        return SlidingSettings(mode.window_seconds / _HOPS_A_WINDOW)

    def segmented(self, pool: Pool) -> Pool:
        """Long negatives are cut up. If there are enough, a quarter is set aside for the thresholds."""
        seconds = _NEGATIVE_SECONDS * self.mode(pool).window_seconds
        kept = [item for item in pool.recordings if item.label not in RESERVED_LABELS]
        aside: list[Recording] = []
        for label in RESERVED_LABELS:
            chunks = [
                x for item in pool.recordings if item.label == label for x in in_equal_chunks(item, seconds)
            ]
            if len(chunks) >= _FEWEST_TO_SPARE:
                aside += chunks[::_ASIDE_EVERY]
                del chunks[::_ASIDE_EVERY]
            kept += chunks
        return replace(pool, recordings=kept, calibration_negatives=aside)

    def with_negatives(self, dataset: Dataset) -> Dataset:
        count = sum(map(len, self._negatives(dataset)))
        return replace(dataset, generated={SILENCE: count or len(dataset.split.training), UNKNOWN: count})

    def suggestions(self, dataset: Dataset, manifest: Manifest, *, is_weak: bool) -> list[str]:
        if any(item.label in RESERVED_LABELS for item in dataset.split.training):
            return []
        return ["Other sounds can pass for a label. Give recordings of the room's usual ones with --noise."]

    def fit(self, job: Job) -> "Fitted":
        from ehtnn_trainer.sounds.fitting import fit_sounds

        return fit_sounds(job, self.settings, self._negatives(job.dataset))

    def _negatives(self, dataset: Dataset) -> Negatives:
        shipped = load_negatives()
        none = shipped.speech[:0]
        if self.settings.training.from_scratch:
            return Negatives(none, none, none)
        # Where speech is one of the user's labels, it cannot also be a negative.
        is_label = share_of(Kind.SPEECH, dataset.split.training)
        return shipped._replace(speech=none, hard=none) if is_label else shipped
