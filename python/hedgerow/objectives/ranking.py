"""LambdaMART: losses on the order of each query's rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .base import Listwise, Values

if TYPE_CHECKING:
    from ..inputs.labels import Vector

_TOP_ROWS = 32


@dataclass(frozen=True, repr=False)
class Pairwise(Listwise):
    """A logistic loss on pairs of a query's rows whose labels differ."""

    lambdarank_pair_method: str = "topk"
    lambdarank_num_pair_per_sample: int | None = None
    lambdarank_normalization: bool = True
    lambdarank_score_normalization: bool = True
    lambdarank_unbiased: bool = False
    lambdarank_bias_norm: float = 1.0
    ndcg_exp_gain: bool = True
    name = "pairwise"
    labels = "relevance"
    _metric = "ndcg"

    def __post_init__(self) -> None:
        if self.lambdarank_bias_norm != 1 and not self.lambdarank_unbiased:
            raise ValueError("lambdarank_bias_norm has no effect without lambdarank_unbiased=True")

    @property
    def default_metric(self) -> str:  # type: ignore[override]
        is_sampled = self.lambdarank_pair_method == "mean"
        return self._metric if is_sampled else f"{self._metric}@{self._pairs}"

    @property
    def _pairs(self) -> int:
        usual = 1 if self.lambdarank_pair_method == "mean" else _TOP_ROWS
        return self.lambdarank_num_pair_per_sample or usual

    def for_core(self) -> Any:
        settings = {
            "target": self.name,
            "is_sampled": self.lambdarank_pair_method == "mean",
            "pairs": self._pairs,
            "normalization": self.lambdarank_normalization,
            "score_normalization": self.lambdarank_score_normalization,
            "is_exponential": self.ndcg_exp_gain,
            "bias_norm": self.lambdarank_bias_norm if self.lambdarank_unbiased else None,
        }
        return {"ranking": settings}


def require_relevance(y: "Vector", numbers: Values, *, is_exponential: bool) -> None:
    y.require(numbers >= 0, "relevance cannot be negative")
    if is_exponential:
        y.require(numbers <= 31, "a gain of 2^y − 1 needs y ≤ 31; set ndcg_exp_gain=False")


class NDCG(Pairwise):
    """Each pair weighs as much as swapping it would change the query's NDCG."""

    name = "ndcg"

    def read(self, y: "Vector") -> Values:
        require_relevance(y, numbers := y.numbers(), is_exponential=self.ndcg_exp_gain)
        return numbers


class MAP(Pairwise):
    """Each pair weighs as much as swapping it would change the query's average precision."""

    name = "map"
    _metric = "map"

    def read(self, y: "Vector") -> Values:
        y.require(((numbers := y.numbers()) == 0) | (numbers == 1), "map needs each y to be 0 or 1")
        return numbers
