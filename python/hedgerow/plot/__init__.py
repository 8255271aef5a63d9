"""Pictures of models and explanations, on matplotlib.

Each function draws on `ax`, or else on a new figure of a size that fits, and returns the Axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("hedgerow.plot needs matplotlib: pip install matplotlib") from error

from .diagram import tree
from .models import importance, learning_curves, partial_dependence
from .shapley import beeswarm, dependence, waterfall

__all__ = [
    "beeswarm",
    "dependence",
    "importance",
    "learning_curves",
    "partial_dependence",
    "tree",
    "waterfall",
]
