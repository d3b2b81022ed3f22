from ehtnn.errors import EhtnnError


class DataError(EhtnnError):
    """A corpus that cannot be read, or that cannot teach a model."""


class RecipeError(EhtnnError):
    """A training setting that is mistyped or out of range."""
