"""Test losses, worked out alike for every library. Lower is better."""

import numpy as np


def log_loss(split, predicted, _):
    by_class = predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
    likelihood = by_class[np.arange(len(predicted)), split.y_test.astype(int)]
    return -np.mean(np.log(np.maximum(likelihood, 1e-15)))


def rmse(split, predicted, _):
    return np.sqrt(np.mean((predicted - split.y_test) ** 2))


def poisson_deviance(split, predicted, _):
    y = split.y_test
    return 2 * np.mean(y * np.log(np.maximum(y, 1e-30) / predicted) - y + predicted)


def pinball(split, predicted, options):
    alpha = np.array(options.get("quantile_alpha", 0.5))
    gaps = split.y_test[:, np.newaxis] - predicted.reshape(len(predicted), -1)
    return np.mean(np.maximum(alpha * gaps, (alpha - 1) * gaps))


def cox(split, hazards, _):
    """Breslow's partial likelihood, for each event. Censored times are negative."""
    order = np.argsort(times := np.abs(split.y_test))
    at_risk = np.cumsum(hazards[order][::-1])[::-1][np.searchsorted(times[order], times)]
    return -np.mean(np.log(hazards / at_risk)[split.y_test > 0])


def aft(split, predicted, _):
    from scipy.stats import norm

    lower, upper = split.y_test.T
    z = np.log(lower / predicted)
    return -np.mean(np.where(lower == upper, norm.logpdf(z) - np.log(lower), norm.logsf(z)))


def ndcg_shortfall(split, scores, _):
    """One less NDCG@10, which is 1 for a query with nothing relevant."""
    starts = np.flatnonzero(np.diff(split.test_extras["qid"])) + 1
    discounts, values = 1 / np.log2(np.arange(2, 12)), []
    for gains, own in zip(
        np.split(2**split.y_test - 1, starts), np.split(scores, starts), strict=True
    ):
        found, best = (
            gains[np.argsort(-k, kind="stable")][:10] @ discounts[: len(k)] for k in (own, gains)
        )
        values.append(found / best if best else 1)
    return 1 - np.mean(values)


LOSSES = {
    **dict.fromkeys(("logistic", "softmax"), log_loss),
    **dict.fromkeys(("poisson", "tweedie", "gamma"), poisson_deviance),
    **dict.fromkeys(("quantile", "absolute_error"), pinball),
    **dict.fromkeys(("ndcg", "map", "pairwise"), ndcg_shortfall),
    "cox": cox,
    "aft": aft,
}


def loss(task, split, predicted):
    predicted = np.asarray(predicted, np.float64).squeeze()
    return float(LOSSES.get(task.objective, rmse)(split, predicted, task.options))
