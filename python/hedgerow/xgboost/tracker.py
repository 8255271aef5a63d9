"""Not supported."""

from typing import Any

from .errors import unsupported


class RabitTracker:
    def __init__(self, *_: Any, **__: Any) -> None:
        unsupported("RabitTracker")
