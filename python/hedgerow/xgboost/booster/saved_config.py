"""A booster's settings in the JSON of `save_config`, where every value is text."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...exporting.xgboost import objective_settings
from ...params import ALIASES
from .. import parameters
from ..config import XGBOOST_VERSION
from ..parameters import CHECKS, DEFAULTS, OF_DROPOUT, OF_TREES
from ..tasks import metrics_of, objective_name, objective_of
from .scoring import Scorer, base_scores

_UPDATERS = {"exact": "grow_colmaker,prune", "approx": "grow_histmaker"}
#: How XGBoost writes a count of pairs that was left out.
_UNSET = str(2**32 - 1)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{np.float32(value):.9g}"
    return _UNSET if value is None else str(int(value) if isinstance(value, bool) else value)


def _section(values: dict[str, Any]) -> dict[str, str]:
    aliases = {alias: values[name] for alias, name in ALIASES.items() if name in values}
    return {name: _text(value) for name, value in sorted((values | aliases).items())}


def objective_section(settings: dict[str, Any]) -> dict[str, Any]:
    name, own = objective_name(settings), objective_of(settings).params
    group, defaults = objective_settings(name)
    values = {key: settings.get(key, usual) for key, usual in defaults.items()} | own
    for key in values.keys() & {"quantile_alpha", "expectile_alpha"}:
        values[key] = np.ravel(values[key]).tolist()
    return {"name": name} | ({group: _section(values)} if group else {})


def write(settings: dict[str, Any], scorer: Scorer | None) -> dict[str, Any]:
    objective = objective_of(settings)
    every = DEFAULTS | objective.params | settings
    booster, is_multiclass = settings.get("booster", "gbtree"), objective.labels == "classes"
    scores = every.get("base_score", 0.5)
    if scorer and not (scorer.model.schema.requires_offset and "base_score" in every):
        scores = base_scores(scorer.model, objective)
    sizes = {
        "base_score": f"[{','.join(_text(float(score)) for score in np.ravel(scores))}]",
        "boost_from_average": settings.get("boost_from_average", "base_score" not in settings),
        "num_class": settings.get("num_class", 0),
        "num_feature": len(scorer.model.schema.columns) if scorer else 0,
        "num_target": scorer.outputs if scorer and not is_multiclass else 1,
    }
    general = {"device": "cpu", "n_jobs": every.get("n_jobs", 0)}
    training = {
        "booster": booster,
        "disable_default_eval_metric": every.get("disable_default_eval_metric", False),
        "multi_strategy": every["multi_strategy"],
        "objective": objective_name(settings),
    }
    is_judged = "eval_metric" in settings or not training["disable_default_eval_metric"]
    learner: dict[str, Any] = {
        "generic_param": _section(general | {"random_state": every["random_state"]}),
        "gradient_booster": {"name": booster} | _trees(every, scorer),
        "learner_model_param": _section(sizes),
        "learner_train_param": _section(training),
        "metrics": [{"name": m.name} for m in metrics_of(settings, objective) if is_judged],
        "objective": objective_section(settings),
    }
    if scorer and "position_bias" in (notes := scorer.model._notes):
        for key, ratios in zip(("ti+", "tj-"), notes["position_bias"], strict=True):
            learner["objective"][key] = ratios[: settings.get("lambdarank_num_pair_per_sample")]
    return {"learner": learner, "version": list(XGBOOST_VERSION)}


def _trees(every: dict[str, Any], scorer: Scorer | None) -> dict[str, Any]:
    usual = _UPDATERS.get(parameters.tree_method(every), "grow_quantile_histmaker")
    updater = ",".join(every.get("updater", [usual]))
    count = scorer.model.n_trees if scorer else 0
    directions = every.get("monotone_constraints", [])
    constraints = {
        "monotone_constraints": tuple(directions) if isinstance(directions, list) else directions,
        "interaction_constraints": every.get("interaction_constraints") or "",
    }
    return {
        "dart_train_param": _section({name: every[name] for name in OF_DROPOUT}),
        "gbtree_model_param": _section(
            {"num_parallel_tree": every["num_parallel_tree"], "num_trees": count}
        ),
        "gbtree_train_param": {
            "process_type": every.get("process_type", "default"),
            "tree_method": every.get("tree_method", "auto"),
            "updater": updater,
            "updater_seq": updater,
        },
        "specified_updater": "updater" in every,
        "tree_train_param": _section({name: every[name] for name in OF_TREES} | constraints),
        "updater": [{"name": name} for name in updater.split(",")],
    }


def settings_in(learner: dict[str, Any]) -> dict[str, Any]:
    """The settings in some or all of a configuration, ours or XGBoost's."""
    found = {name: text for name, text in _leaves(learner) if name in CHECKS and text != _UNSET}
    found["objective"] = learner["objective"]["name"]
    if not dict(_leaves(learner)).get("specified_updater"):
        found.pop("updater", None)
    if found.pop("boost_from_average", None) != "0":
        found.pop("base_score", None)
    found.pop("num_target", None)  # the labels tell
    found["eval_metric"] = [metric["name"] for metric in learner.get("metrics", ())] or None
    return parameters.updated({}, found)


def _leaves(section: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif not isinstance(value, list):
            yield name, value
