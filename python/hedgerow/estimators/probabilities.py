"""Methods that a classifier has only if its objective gives probabilities."""

from collections.abc import Callable
from typing import Any


class NoProbabilitiesError(ValueError, AttributeError):
    """scikit-learn asks `hasattr`, and then turns to `decision_function`."""


class if_probabilities:
    """scikit-learn's `available_if`, but with an error that says what to do."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, classifier: Any, owner: type | None = None) -> Any:
        if classifier is not None and classifier._lacks_probabilities():
            raise NoProbabilitiesError(
                f"the objective {classifier._objective_name()!r} gives margins, not probabilities; "
                "apply your own link to model_.predict(X, output='margin')"
            )
        return self._method.__get__(classifier, owner)
