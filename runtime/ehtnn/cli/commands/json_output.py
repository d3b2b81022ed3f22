"""The JSON that `classify` and `listen` print for a prediction or an event."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ehtnn import Event, Prediction


def result_record(result: "Prediction | Event") -> dict[str, Any]:
    """For --json. A key that would be empty is left out."""
    optional = {
        "columns": result.columns if len(result.columns) > 1 or result.text else None,
        "top": [{"label": label, "confidence": chance} for label, chance in result.top],
        "doubt": result.doubt,
        "text": result.text,
    }
    always = {"label": result.label, "confidence": result.confidence, "path": result.path}
    return always | {key: value for key, value in optional.items() if value}


def event_record(event: "Event") -> dict[str, Any]:
    ending = {"ended": True, "duration": event.duration} if event.ended else {}
    return result_record(event) | {"start": event.start, "end": event.end} | ending
