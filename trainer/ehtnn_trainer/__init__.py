"""Training. Importing this package does not import Keras; calling `train` does."""

from ehtnn_trainer.errors import DataError, RecipeError
from ehtnn_trainer.evaluation import evaluate
from ehtnn_trainer.pipeline import Result, train
from ehtnn_trainer.recipe import Recipe, read_recipe

__all__ = ["DataError", "Recipe", "RecipeError", "Result", "evaluate", "read_recipe", "train"]
