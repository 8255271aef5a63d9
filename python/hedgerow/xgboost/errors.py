"""XGBoost's way of failing."""

from types import TracebackType
from typing import NoReturn


class XGBoostError(ValueError):
    """What XGBoost raises from its engine."""


def unsupported(what: str, advice: str = "") -> NoReturn:
    raise XGBoostError(f"hedgerow does not support {what}" + (advice and f"; {advice}"))


class _AsXGBoostErrors:
    """Wraps native calls, but never a caller's own function. A generator would be slower."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: object, traceback: TracebackType | None) -> None:
        if type(error) in (ValueError, TypeError):
            raise XGBoostError(str(error)).with_traceback(traceback) from None


as_xgboost_errors = _AsXGBoostErrors()
