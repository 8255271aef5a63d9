"""SHAP values, with the bias apart."""

from typing import Any

from numpy.typing import NDArray

from .booster import as_booster
from .dmatrix import DMatrix
from .errors import unsupported


def shap_values(
    model: Any,
    X: Any,
    *,
    X_background: Any = None,
    output_margin: bool = False,
    iteration_range: tuple[int, int] | None = None,
    missing: float | None = None,
    validate_features: bool = True,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """They are on the margin scale whatever `output_margin` is, as in XGBoost."""
    if X_background is not None:
        unsupported("X_background here", "use hedgerow's Model.explain(background=)")
    booster = as_booster(model)
    if isinstance(X, DMatrix) and missing is not None:
        raise ValueError("`missing` cannot be given with a DMatrix, which has its own")
    if not isinstance(X, DMatrix):
        missing = getattr(model, "missing", None) if missing is None else missing
        X = DMatrix(X, missing=missing)
    if model is not booster:
        iteration_range = model._get_iteration_range(iteration_range)
    both = booster.predict(
        X,
        pred_contribs=True,
        validate_features=validate_features,
        iteration_range=iteration_range or (0, 0),
    )
    return both[..., :-1], both[..., -1]
