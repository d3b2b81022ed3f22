from ehtnn.errors import EhtnnError


class ExportError(EhtnnError):
    """A run that cannot be read, or a bundle that must not be written."""
