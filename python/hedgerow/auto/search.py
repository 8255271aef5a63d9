"""Trying candidates, and blending the best."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..boosting.blend import blended
from ..callbacks import schedules
from ..data.dataset import Dataset
from ..data.folds import Fold
from ..params import DECLARED
from ..task import Task
from .candidates import Plan, Settings
from .trials import Jury, Trial, race

#: A blend's weights are multiples of one in so many.
_VOTES = 8
#: See `Trial.lags`.
_HOPE, _SLIM_HOPE = 2.5, 0.5
_MOST_SLOWING = 3
#: As a share of the fall in loss.
_PAIRS_MARGIN = 0.02


@dataclass(frozen=True)
class Outcome:
    #: The parameters to add to those that were given.
    settings: Settings
    #: The held-out rows' positions, and what a blend that had not seen them predicted.
    positions: NDArray[np.uint32]
    predictions: NDArray[np.float64]


def can_search(task: Task, given: Mapping[str, Any]) -> bool:
    """Only if it is asked for; not without a metric, nor if a schedule fixes each round."""
    has_metric = task.objective.default_metric is not None or "eval_metric" in given
    is_asked = given.get("n_estimators") == "auto"
    return is_asked and has_metric and not schedules(given.get("callbacks"))


def search(data: Dataset, task: Task, given: Mapping[str, Any], folds: Sequence[Fold]) -> Outcome:
    # Held-out rows must be weighted as the training rows are.
    rows, _ = data.weighted_rows(task, data.schema(given), given)
    rest = {n: v for n, v in given.items() if n not in ("class_weight", "scale_pos_weight")}
    jury = Jury(data.with_weights(rows.weights), task, rest, folds)
    plan = Plan(jury)
    trials = _run(jury, plan)
    # DART's weights and a ranker's position bias belong to one fit.
    is_single = any(given.get(name) for name in ("rate_drop", "one_drop", "lambdarank_unbiased"))
    weights = _vote(jury, trials, 1 if is_single else plan.budget.most_members)
    growth = len(rows) * len(folds) / sum(int(train.sum()) for train, _ in folds)
    members = [_member(trial, weight, plan, growth) for trial, weight in weights.items()]
    predictions = jury.judge.core.scores(_mix(weights), task.outputs, given.get("n_jobs"))
    return Outcome(
        _as_parameters(members, given.get("random_state", 0)), jury.positions, predictions
    )


def _run(jury: Jury, plan: Plan) -> list[Trial]:
    trials: list[Trial] = []
    numbers = count()

    def add(candidates: list[Settings]) -> None:
        for settings in candidates:
            # Members that draw alike would err alike.
            seed = (jury.given.get("random_state", 0) + next(numbers)) % 2**64
            trials.append(Trial(jury, settings, seed))

    add(plan.pilots())
    race(trials, plan.budget.pilot_rounds, _HOPE)
    trials[:] = [trial for trial in trials if _pays(trial, trials)]
    pilot = min(trials, key=lambda trial: trial.loss)
    add(plan.challengers(pilot))
    race(trials, plan.most_rounds(), _SLIM_HOPE if plan.is_hungry(pilot) else _HOPE)
    if math.isinf(min(trial.loss for trial in trials)):
        name = jury.judge.metrics[0].name
        raise ValueError(
            f"{name} is not defined on the rows that n_estimators='auto' held out; "
            "set another eval_metric, cv or a number of rounds"
        )
    return trials


def _pays(trial: Trial, trials: list[Trial]) -> bool:
    """Pairs make a model larger and bar its export, so they must win by a margin."""
    others = [other.loss for other in trials if "pair_statistics" not in other.settings]
    margin = _PAIRS_MARGIN * (trial.curve[0] - trial.loss)
    return "pair_statistics" not in trial.settings or trial.loss + abs(margin) < min(others)


def _mix(weights: Mapping[Trial, float]) -> NDArray[np.float64]:
    return blended(next(iter(weights)).start, [t.margins for t in weights], [*weights.values()])


def _vote(jury: Jury, trials: list[Trial], most_members: int) -> dict[Trial, float]:
    """Each vote goes to the trial that then makes the best blend (Caruana et al., 2004)."""

    def shares(votes: list[Trial]) -> dict[Trial, float]:
        return {trial: won / len(votes) for trial, won in Counter(votes).most_common()}

    votes: list[Trial] = []
    for _ in range(_VOTES):
        open_to = trials if len(set(votes)) < most_members else list(dict.fromkeys(votes))
        votes.append(min(open_to, key=lambda trial: jury.loss(_mix(shares([*votes, trial])))))
    return shares(votes)


def _member(trial: Trial, weight: float, plan: Plan, growth: float) -> Settings:
    """More rows bear more rounds. A short fit is made longer still, at a lower rate."""
    rounds, settings = trial.rounds * min(growth, 1.5), dict(trial.settings)
    if "learning_rate" in settings:
        slowing = min(max(weight * plan.budget.final_rounds / rounds, 1), _MOST_SLOWING)
        settings["learning_rate"] = round(trial.rate / slowing, 4)
        rounds *= slowing
    return settings | {"weight": weight, "n_estimators": round(rounds)}


def _as_parameters(members: list[Settings], seed: int) -> Settings:
    """The first member's settings, with a `blend` of how each differs from those."""
    first = {name: value for name, value in members[0].items() if name != "weight"}
    if len(members) == 1:
        return first
    # The longest member has no limit of its own, so it goes on if `n_estimators` is raised.
    first["n_estimators"] = max(member["n_estimators"] for member in members)
    usual = {name: DECLARED[name]["default"] for name in first}
    blend = [{n: v for n, v in (usual | m).items() if v != first.get(n)} for m in members]
    for number, member in enumerate(blend[1:], 1):
        member["random_state"] = (seed + number) % 2**64
    return first | {"blend": blend}
