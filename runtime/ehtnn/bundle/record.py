"""The base of the manifest's records."""

from dataclasses import FrozenInstanceError, dataclass, field, fields
from typing import Any, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record:
    """Each subclass acts as a frozen dataclass, but inherits five of the six methods that one compiles.

    Compiling them all for every record would take a twentieth of a command's start-up.
    """

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False, repr=False)

    def _values(self: Any) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={x!r}' for key, x in self._values().items())})"
