"""Evening out the classes of a training fold. Nothing that is scored ever passes through here."""

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from ehtnn.audio.samples import Floats

_NEIGHBOURS = 5


def resampled(rows: Floats, labels: np.ndarray, kind: str, seed: int) -> tuple[Floats, np.ndarray]:
    """Rows shaped (clips, features) and their labels, balanced as the `resampling` setting says."""
    if kind == "none":
        return rows, labels
    if kind != "smote":
        sampler = RandomOverSampler if kind == "over" else RandomUnderSampler
        return sampler(random_state=seed).fit_resample(rows, labels)
    # SMOTE draws between a clip and its neighbours, so a class with too few is first repeated.
    counts = zip(*np.unique(labels, return_counts=True), strict=True)
    enough = {label: max(count, _NEIGHBOURS + 1) for label, count in counts}
    repeated = RandomOverSampler(sampling_strategy=enough, random_state=seed).fit_resample(rows, labels)
    return SMOTE(k_neighbors=_NEIGHBOURS, random_state=seed).fit_resample(*repeated)
