"""Models in other programs' formats, which score dense float32 rows as `Model.predict` does."""

import os
from typing import TYPE_CHECKING

from ..checks import Choice
from ..storage.files import write_atomically
from . import xgboost

if TYPE_CHECKING:
    from ..model import Model


def export(model: "Model", path: str | os.PathLike[str], format: str) -> None:
    if Choice(("xgboost", "treelite", "onnx"))("format", format) != "onnx":
        # Treelite refuses a file that lists levels, and XGBoost misreads frames without them.
        document = xgboost.document(model, lists_levels=format == "xgboost")
        content = xgboost.to_bytes(document, is_text=os.fspath(path).endswith(".json"))
    else:
        from . import onnx

        content = onnx.to_bytes(model)
    write_atomically(path, content)
