from ehtnn.errors import EhtnnError


class RecipeError(EhtnnError):
    """A training setting that is mistyped or out of range."""
