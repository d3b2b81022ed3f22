"""The system that does not listen, and answers with the commonest label of the training clips."""

import numpy as np
from sklearn.dummy import DummyClassifier

from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import SAMPLE_RATE
from ehtnn_trainer.papers.baselines.classical import Classical, Head
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.trees.arrange import trees_for


def fit_largest_class(dataset: Dataset, recipe: Recipe) -> Classical:
    """The baseline that always gives each column's commonest training label."""
    heads = {}
    for column, root in trees_for(dataset.counts, recipe).items():
        counts = [dataset.counts[column][label] for label in root.leaves]
        guess = DummyClassifier().fit(np.zeros((len(counts), 1)), range(len(counts)), counts)
        heads[column] = Head(root, lambda _: np.zeros(1, np.float32), {root.name: guess})
    return Classical(heads, dataset.mode, SAMPLE_RATE)
