"""Whether a set of labels can make a model."""

from collections.abc import Collection, Mapping, Sequence

from ehtnn.errors import DataError, nearest
from ehtnn.tree import RESERVED_LABELS, UNKNOWN
from ehtnn_trainer.errors import RecipeError

MAX_LABELS = 1_000


def check_labels(columns: Sequence[Collection[str]], label_mix: Mapping[str, float] | str) -> None:
    """`columns` holds the labels of each label column.

    Raises `DataError` if one has too few or too many, and `RecipeError` if `label_mix` names another.
    """
    for labels in columns:
        if len(labels) < 2 or set(labels) <= set(RESERVED_LABELS):
            holder = "the data" if len(columns) == 1 else "a column"
            raise DataError(
                f"A model needs two or more labels, one of them your own, and {holder} has: "
                f"{', '.join(sorted(labels)) or 'none'}. "
                f"To spot a single word, add other sounds labelled {UNKNOWN}."
            )
        if len(labels) > MAX_LABELS:
            raise DataError(
                f"The data has {len(labels)} labels, over the limit of {MAX_LABELS}. Check the label column."
            )
    known = sorted({label for labels in columns for label in labels})
    for label in () if isinstance(label_mix, str) else label_mix:
        if label not in known:
            raise RecipeError(f"label_mix names {label!r}, which is no label. {nearest(label, known)}")
