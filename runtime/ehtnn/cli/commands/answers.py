"""What `classify` and `listen` both print of an answer."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ehtnn import Event, Prediction


def answer_record(heard: "Prediction | Event") -> dict[str, Any]:
    """For --json. A key that would be empty is left out."""
    optional = {
        "columns": heard.columns if len(heard.columns) > 1 or heard.text else None,
        "top": [{"label": label, "confidence": chance} for label, chance in heard.top],
        "doubt": heard.doubt,
        "text": heard.text,
    }
    always = {"label": heard.label, "confidence": heard.confidence, "path": heard.path}
    return always | {key: value for key, value in optional.items() if value}
