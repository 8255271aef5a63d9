"""Draws and sums that are the same on any machine, and in any version of NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def shuffled(count: int, seed: int) -> NDArray[np.intp]:
    """The numbers below `count`, in the order of their hashes."""
    return np.argsort(hashed(np.arange(count), seed))


def hashed(numbers: NDArray[np.integer], seed: int) -> NDArray[np.uint64]:
    """By SplitMix64."""
    start = seed * 0xD1342543DE82EF95 % 2**64
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(start)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def ordered_sum(values: NDArray[Any]) -> float:
    return float(np.cumsum(values)[-1])
