"""A naive float64 booster, written straight from the formulas and sharing no code with hedgerow."""

from dataclasses import dataclass

import numpy as np


def derivatives(objective, y, margin):
    """The gradient and Hessian, each with a column for each output."""
    if objective == "squared_error":
        return margin - y[:, None], np.ones_like(margin)
    if objective == "logistic":
        p = 1 / (1 + np.exp(-margin))
        return p - y[:, None], np.maximum(p * (1 - p), 1e-16)
    p = np.exp(margin) / np.exp(margin).sum(axis=1, keepdims=True)
    return p - np.eye(margin.shape[1])[y], np.maximum(2 * p * (1 - p), 1e-16)


def intercepts(objective, y, weights):
    if objective == "softmax":
        return np.log(np.bincount(y, weights) / weights.sum())
    mean = np.average(y, weights=weights)
    return np.array([np.log(mean / (1 - mean)) if objective == "logistic" else mean])


@dataclass
class Rule:
    feature: int
    threshold: float
    missing_left: bool
    #: For a category, the positions of the levels that go left.
    levels: list | None = None

    def goes_left(self, X):
        x = X[:, self.feature].astype(np.float64)
        is_left = x < self.threshold if self.levels is None else np.isin(x, self.levels)
        return np.where(np.isnan(x), self.missing_left, is_left)


@dataclass
class Node:
    value: float = 0.0
    rule: Rule | None = None
    gain: float = 0.0
    children: tuple = ()

    def predict(self, X):
        if self.rule is None:
            return np.full(len(X), self.value)
        left, right = (child.predict(X) for child in self.children)
        return np.where(self.rule.goes_left(X), left, right)


@dataclass
class Booster:
    objective: str = "squared_error"
    n_estimators: int = 100
    learning_rate: float = 0.3
    max_depth: int = 6
    min_child_weight: float = 1.0
    gamma: float = 0.0
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    max_delta_step: float = 0.0
    tree_method: str = "hist"
    binned = None

    def weight(self, G, H):
        w = -np.sign(G) * np.maximum(np.abs(G) - self.reg_alpha, 0) / (H + self.reg_lambda)
        return np.clip(w, -self.max_delta_step, self.max_delta_step) if self.max_delta_step else w

    def score(self, G, H):
        w = self.weight(G, H)
        return -(2 * G * w + (H + self.reg_lambda) * w**2 + 2 * self.reg_alpha * np.abs(w))

    def gain(self, g, h, is_left):
        """The gain of each column of `is_left`; −∞ where a child is too light."""
        (GL, HL), (GR, HR) = ((g @ side, h @ side) for side in (is_left, ~is_left))
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = self.score(GL, HL) + self.score(GR, HR) - self.score(g.sum(), h.sum())
        lighter = np.minimum(HL, HR)
        return np.where((lighter > 0) & (lighter >= self.min_child_weight), gain, -np.inf)

    def best_split(self, X, g, h):
        """Tries every threshold of every feature, with missing values on either side."""
        best, best_gain = None, 0.0
        for feature, x in enumerate(X.astype(np.float64).T):
            # The histogram method cuts between the values of the whole table, not of the node.
            seen = x if self.binned is None else self.binned[:, feature].astype(np.float64)
            values = np.unique(seen[~np.isnan(seen)])
            thresholds = np.array([-np.inf, *(values[:-1] + values[1:]) / 2])
            for missing_left in (True, False) if np.isnan(x).any() else (True,):
                is_left = np.where(np.isnan(x)[:, None], missing_left, x[:, None] < thresholds)
                gains = self.gain(g, h, is_left)
                if gains.max() > best_gain:
                    best = Rule(feature, thresholds[gains.argmax()], missing_left)
                    best_gain = gains.max()
        return best, best_gain

    def grow(self, X, g, h, depth=0):
        leaf = Node(self.learning_rate * self.weight(g.sum(), h.sum()))
        if self.max_depth and depth == self.max_depth:
            return leaf
        rule, gain = self.best_split(X, g, h)
        is_rounding = gain <= 1e-12 * self.score(g.sum(), h.sum())
        if is_rounding or (self.tree_method == "hist" and gain < self.gamma):
            return leaf
        left = rule.goes_left(X)
        children = [self.grow(X[side], g[side], h[side], depth + 1) for side in (left, ~left)]
        is_pruned = gain < self.gamma and all(child.rule is None for child in children)
        return leaf if is_pruned else Node(rule=rule, gain=gain, children=tuple(children))

    def fit(self, X, y, weights=None):
        weights = np.ones(len(y)) if weights is None else weights
        self.binned = X if self.tree_method == "hist" else None
        self.intercepts, self.rounds = intercepts(self.objective, y, weights), []
        margin = np.tile(self.intercepts, (len(y), 1))
        for _ in range(self.n_estimators):
            g, h = (part.T * weights for part in derivatives(self.objective, y, margin))
            self.rounds.append([self.grow(X, *output) for output in zip(g, h, strict=True)])
            margin += np.column_stack([tree.predict(X) for tree in self.rounds[-1]])
        return self

    def margins(self, X):
        start = np.tile(self.intercepts, (len(X), 1))
        rounds = (np.column_stack([tree.predict(X) for tree in trees]) for trees in self.rounds)
        return sum(rounds, start)
