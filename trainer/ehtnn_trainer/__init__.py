"""Training. Importing this package does not import Keras; calling `train` does."""

from ehtnn.errors import DataError
from ehtnn_trainer.data.checking import check_data
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.evaluation.clips import evaluate
from ehtnn_trainer.evaluation.streams import evaluate_stream
from ehtnn_trainer.papers.comparison.run import compare
from ehtnn_trainer.recipe import Recipe, read_recipe
from ehtnn_trainer.runs.pipeline import Result, train
from ehtnn_trainer.runs.updating import update

__all__ = [
    "DataError",
    "Recipe",
    "RecipeError",
    "Result",
    "check_data",
    "compare",
    "evaluate",
    "evaluate_stream",
    "read_recipe",
    "train",
    "update",
]
