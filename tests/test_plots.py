"""Pictures show the model's own numbers, and the caller's words as they are."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import shap
from helpers import fit, run_python
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from test_importing import FOREIGN

import hedgerow as hr

mpl.use("agg")

# As markup, each of these would fail to draw.
PRICE, PLAN, LEVEL, CLASS = r"$\price$ <b>", r"_$\plan$", r"$\x$", r"$\yes$"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            PRICE: rng.choice([1, 2, 3, np.nan], 300),
            PLAN: rng.choice([LEVEL, "b", None], 300),
            "day": pd.to_datetime(rng.integers(1e9, 2e9, 300), unit="s"),
            "wait": pd.to_timedelta(rng.integers(99, size=300), unit="s"),
        }
    )
    score = X[PRICE].fillna(0) + 3 * (X[PLAN] == LEVEL) + rng.normal(size=300)
    y = np.where(score > 2.5, CLASS, "!no")
    classifier = hr.Classifier(n_estimators=6, max_depth=4).fit(X, y, eval_set=[(X, y)])
    return classifier.model_, classifier.model_.explain(X)


def words(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return "\n".join(text.get_text() for text in ax.figure.findobj(Text))


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda m, e, ax: hr.plot.importance(m, ax=ax), [PRICE, PLAN]),
        (lambda m, e, ax: hr.plot.learning_curves(m, ax=ax), ["logloss"]),
        (lambda m, e, ax: hr.plot.tree(m, ax=ax), [PRICE, PLAN, CLASS, "missing"]),
        (lambda m, e, ax: hr.plot.beeswarm(e, max_features=2, ax=ax), [PRICE, CLASS, "2 other"]),
        (lambda m, e, ax: hr.plot.waterfall(e[0], ax=ax), [PRICE, PLAN, CLASS]),
        (lambda m, e, ax: hr.plot.dependence(e, PRICE, color=PLAN, ax=ax), [PLAN, LEVEL]),
        (lambda m, e, ax: hr.plot.dependence(e, PLAN, color=PRICE, ax=ax), [PRICE, LEVEL]),
        (lambda m, e, ax: hr.plot.dependence(e, "day", ax=ax), ["2020"]),
        (lambda m, e, ax: hr.plot.partial_dependence(m, PLAN, ax=ax), [PLAN, LEVEL, CLASS]),
        (lambda m, e, ax: hr.plot.partial_dependence(m, "wait", ax=ax), ["wait (seconds)"]),
        (lambda m, e, ax: hr.plot.partial_dependence(m, ["day", PLAN], ax=ax), [LEVEL, CLASS]),
    ],
)
def test_names_are_drawn_as_plain_text_on_the_given_axes(fitted, draw, expected):
    ax = Figure().subplots()
    assert draw(*fitted, ax) is ax
    drawn = words(ax)
    assert [word for word in expected if word not in drawn] == []
    assert not pyplot.get_fignums()


def test_the_marks_are_the_models_numbers(fitted):
    model, e = fitted
    bars = hr.plot.importance(model, "count").patches
    assert [bar.get_width() for bar in bars] == sorted(model.importance("count").values())[::-1]
    curve = hr.plot.learning_curves(model).lines[0]
    assert curve.get_ydata().tolist() == model.history[0]["logloss"]
    line = hr.plot.partial_dependence(model, PRICE).lines[0]
    assert line.get_ydata().tolist() == model.partial_dependence(PRICE).values.tolist()
    first, *_, last = hr.plot.waterfall(e[0], max_features=2).patches
    assert last.get_x() == pytest.approx(e.base_values[0])
    assert first.get_x() + first.get_width() == pytest.approx(e.base_values[0] + e.values[0].sum())
    swarm = hr.plot.beeswarm(e).collections[0].get_offsets()
    assert swarm[:, 0].tolist() == e.values[:, np.abs(e.values).mean(axis=0).argmax()].tolist()
    dots = np.concatenate([c.get_offsets() for c in hr.plot.dependence(e, PRICE).collections])
    assert sorted(dots[:, 1]) == sorted(e.values[:, 0])


@pytest.mark.parametrize("missing_like", [0, 1])
def test_a_tree_shows_where_missing_values_go(missing_like):
    X, y = [[0.0], [1.0], [np.nan]] * 9, [0, 9, 9 * missing_like] * 9
    ax = hr.plot.tree(fit(X, y, n_estimators=1, max_depth=1))
    root, yes, no = ax.texts
    assert root.get_text() == "feature 0\n< 0.5"
    assert yes.get_text().startswith("−")
    assert ax.lines[0].get_ydata().tolist() == [(yes, no)[missing_like].get_position()[1]]


def test_the_boxes_of_a_deep_tree_do_not_overlap():
    rng = np.random.default_rng(0)
    names = [f"a very long name for column number {i} of many" for i in range(200)]
    X = pd.DataFrame(rng.normal(size=(2000, 200)), columns=names)
    X["kind"] = rng.choice([f"the kind numbered {i}" for i in range(30)], 2000)
    y = X.iloc[:, :9].sum(axis=1) + pd.factorize(X["kind"])[0] / 5
    ax = hr.plot.tree(fit(X, y, n_estimators=1, max_depth=7))
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 100
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_several_outputs_and_bare_models():
    model = hr.load(FOREIGN / "xgboost-3.4.1-vector.json")
    e = model.explain(np.ones((3, len(model.schema.columns))))
    assert len(hr.plot.partial_dependence(model, 0).lines) == len(e.outputs)
    assert "margin of 1" in words(hr.plot.beeswarm(e, output=1))
    assert ", " in words(hr.plot.tree(model))
    with pytest.raises(ValueError, match="output must be one of"):
        hr.plot.waterfall(e[0])
    bare = fit([[0.0], [0.0]], [1, 1], n_estimators=1)
    e = bare.explain([[np.nan]])
    for ax in (hr.plot.tree(bare), hr.plot.importance(bare), hr.plot.partial_dependence(bare, 0)):
        words(ax)
    for ax in (hr.plot.beeswarm(e), hr.plot.waterfall(e[0]), hr.plot.dependence(e, 0, color=0)):
        words(ax)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m, e: hr.plot.importance(e), "model must be"),
        (lambda m, e: hr.plot.importance(m, max_features=0), "max_features"),
        (lambda m, e: hr.plot.importance(m, ax=Figure()), "ax must be"),
        (lambda m, e: hr.plot.learning_curves(m, "rmse"), "metric cannot be 'rmse'"),
        (lambda m, e: hr.plot.learning_curves(fit([[0], [1]], [0, 1])), "eval_set"),
        (lambda m, e: hr.plot.tree(m, -1), "number must be"),
        (lambda m, e: hr.plot.beeswarm(e[0]), "explanation must be of a table"),
        (lambda m, e: hr.plot.waterfall(e), "explanation must be of one row"),
        (lambda m, e: hr.plot.dependence(e, 0, color="dya"), "color cannot be 'dya'"),
        (lambda m, e: hr.plot.partial_dependence(m, [0, 1, 2]), "one feature or two"),
    ],
)
def test_bad_input_is_named(fitted, draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(*fitted)


def test_shaps_own_plots_work():
    X = pd.DataFrame({"age": np.arange(60.0), "plan": ["basic", "pro"] * 30})
    e = fit(X, X["age"] + 40 * (X["plan"] == "pro"), n_estimators=5).explain(X)
    for one in (e.to_shap()[1], e[1].to_shap()):
        assert "pro = plan" in words(shap.plots.waterfall(one, show=False))
        pyplot.close()
    assert "plan" in words(shap.plots.beeswarm(e.to_shap(), show=False))
    assert "age" in words(shap.plots.scatter(e.to_shap()[:, "age"], show=False))


def test_explaining_needs_only_numpy():
    code = f"""
        import sys, hedgerow as hr
        model = hr.load({str(FOREIGN / "xgboost-3.4.1-vector.json")!r})
        model.explain_row([1.0] * len(model.schema.columns)).top()
        print([name for name in ("matplotlib", "shap", "pandas", "sklearn") if name in sys.modules])
    """
    assert run_python(code) == "[]"


def test_curves_of_a_continued_fit_start_at_its_first_round():
    X, y = np.arange(40.0)[:, None], np.arange(40.0)
    first = hr.Regressor(n_estimators=5).fit(X, y)
    second = hr.Regressor(n_estimators=3).fit(X, y, init_model=first, eval_set=[(X, y)])
    model = hr.load(second.model_.to_bytes())
    assert list(hr.plot.learning_curves(model).lines[0].get_xdata()) == [6, 7, 8]
    assert model.slice(6).history == [{"rmse": model.history[0]["rmse"][:1]}]


def test_an_ordered_category_is_drawn_by_its_levels():
    X = pd.DataFrame({"size": pd.Categorical(["S", "L"] * 9, ["S", "L"], ordered=True)})
    regressor = hr.Regressor(monotone_constraints={"size": 1}).fit(X, [0, 1] * 9)
    assert "size\n< L" in [text.get_text() for text in hr.plot.tree(regressor).texts]


def test_curves_of_cv_show_each_fold_and_their_mean():
    rng = np.random.default_rng(0)
    data = hr.Dataset(rng.random((60, 2)), rng.random(60))
    result = hr.cv(data, folds=3, n_estimators=5, eval_metric=["mae", "rmse"])
    ax = hr.plot.learning_curves(result, "mae")
    *folds, mean, best = ax.lines
    assert [list(line.get_ydata()) for line in folds] == [
        m.history[0]["mae"] for m in result.models
    ]
    assert list(mean.get_ydata()) == result.history["mae"]
    assert best.get_xdata()[0] == result.best_n_estimators
    assert [text.get_text() for text in ax.get_legend().texts][2:4] == ["fold 2", "mean"]


def test_a_vector_leaf_names_the_classes_that_it_favours():
    def leaves(y):
        tree = hr.CARTClassifier(max_depth=1).fit([[0], [0], *[[1]] * (len(y) - 2)], y)
        ax = hr.plot.tree(tree)
        ax.figure.savefig(io.BytesIO())
        return [text.get_text() for text in ax.texts[1:]]

    assert leaves([CLASS, "b", "c"]) == [f"{CLASS}: 0.5, b: 0.5, c: 0", f"{CLASS}: 0, b: 0, c: 1"]
    assert leaves(list("fgabcde"))[0] == "a: 0, b: 0, c: 0, f: 0.5, g: 0.5, …"
