"""What every objective is."""

from abc import ABC, abstractmethod
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from ..inputs.labels import Vector

# An array, or the tracer's stand-in for one.
Values: TypeAlias = Any
LabelKind: TypeAlias = Literal["numbers", "probabilities", "classes", "times", "relevance"]

# Keeps a leaf weight finite when every row in the leaf is certain.
LEAST_HESSIAN = 1e-16
# Keeps the intercept finite when a class is absent, or every count is zero.
LEAST_SHARE = 1e-15
# Keeps exp(margin), and its square, finite.
LARGEST_EXPONENT = 130.0


class Objective(ABC):
    """A loss, given by its first two derivatives with respect to the margin.

    The fields of a dataclass objective are training parameters of the same names.
    """

    name = "custom"
    #: What `y` holds. Classes reach the formulas one-hot, with a column for each.
    labels: LabelKind = "numbers"
    default_metric: str | None = None
    #: Whether `intercept` is only a first guess, from which the mean gradient is brought to zero.
    solves_intercept = False
    #: Whether `base_score` is a prediction, which `intercept` turns into a margin.
    has_base_prediction = False

    @abstractmethod
    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        """The gradient and the Hessian."""

    def loss(self, y: Values, margin: Values) -> Values:
        """Each row's loss, up to a term without the margin."""
        raise ValueError(f"objective={self.name!r} has no loss for each row")

    def link(self, margin: Values) -> Values:
        """The prediction for a margin."""
        return margin

    def intercept(self, mean: Values) -> Values:
        """The best constant margin, given the weighted mean of `y`."""
        return mean

    def fit_intercepts(self, y: Values, weights: Values, offsets: Values) -> list[float] | None:
        """The best constant margins, if the mean of `y` says little about them."""
        return None

    def for_labels(self, y: Values) -> "Objective":
        """The same loss, with derivatives that are cheaper or better scaled for this `y`."""
        return self

    def read(self, y: "Vector") -> Values:
        """The labels as the formulas take them, once they have been checked."""
        return y.numbers()

    @property
    def outputs(self) -> int:
        """The number of margins for each label."""
        return 1

    @property
    def params(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self)} if is_dataclass(self) else {}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        return f"{type(self).__name__}({settings})"


class Listwise(Objective):
    """A loss in which a row's part depends on other rows. The core works out its derivatives."""

    @abstractmethod
    def for_core(self) -> Any: ...

    def derivatives(self, y: Values, margin: Values) -> tuple[Values, Values]:
        raise TypeError(f"the derivatives of {self.name!r} depend on other rows")

    def fit_intercepts(self, y: Values, weights: Values, offsets: Values) -> list[float]:
        return [0.0]
