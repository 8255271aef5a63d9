"""Shows how hedgerow's time and memory grow with ten times the rows, columns or levels."""

from functools import partial

import numpy as np
from race import race
from tasks import Split, Task, sparse, synthetic


def categories(rows, levels, seed):
    """Four text columns, whose levels each have an effect."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    codes = rng.integers(levels, size=(4, rows + 1000))
    logit = rng.normal(size=levels)[codes].sum(axis=0)
    X = pd.DataFrame({f"x{i}": pd.Series(column).astype(str) for i, column in enumerate(codes)})
    return Split.at(rows, X, (rng.logistic(size=len(X)) < logit).astype(np.float32))


def sparse_rows(rows, columns, seed):
    return sparse(rows, columns, False, seed)


# Each is a way to draw data, its sizes, and the same with one size ten times larger.
STEPS = {
    "dense rows": (synthetic, (100_000, 28), (1_000_000, 28)),
    "dense columns": (synthetic, (50_000, 50), (50_000, 500)),
    "sparse rows": (sparse_rows, (20_000, 50_000), (200_000, 50_000)),
    "sparse columns": (sparse_rows, (200_000, 5_000), (200_000, 50_000)),
    "levels": (categories, (500_000, 5_000), (500_000, 50_000)),
}


def main():
    print("| Ten times the | From | Seconds | Time ratio | Peak MB | Memory ratio |")
    print("|---|---|--:|--:|--:|--:|")
    for name, (draw, *sizes) in STEPS.items():
        tasks = [Task(partial(draw, *size), rounds=10) for size in sizes]
        small, large = (race(task, [("hedgerow", 2)], turns=1)["hedgerow", 2] for task in tasks)
        print(
            f"| {name} | {sizes[0][0]:,} × {sizes[0][1]:,} | {small.seconds:.3f} "
            f"| {large.seconds / small.seconds:.1f} | {small.megabytes:.0f} "
            f"| {large.megabytes / small.megabytes:.1f} |"
        )


if __name__ == "__main__":
    main()
