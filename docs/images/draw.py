"""Draws the manual's pictures from the Adult census table (Becker and Kohavi, UCI)."""

import argparse
from pathlib import Path

import pandas as pd

import hedgerow as hr


def pictures(table):
    X, y = table.drop(columns="target"), table["target"].map({0: "<=50K", 1: ">50K"})
    sets = [(X[:30_000], y[:30_000]), (X[30_000:], y[30_000:])]
    classifier = hr.Classifier(n_estimators=300, early_stopping_rounds=30)
    model = classifier.fit(*sets[0], eval_set=sets).model_
    e = model.explain(X[-2000:])
    return {
        "importance": hr.plot.importance(model, max_features=10),
        "learning_curves": hr.plot.learning_curves(model),
        "tree": hr.plot.tree(model, max_depth=4),
        "beeswarm": hr.plot.beeswarm(e, max_features=8),
        "waterfall": hr.plot.waterfall(e[0], max_features=8),
        "dependence": hr.plot.dependence(e, "age", color="relationship"),
        "partial_dependence": hr.plot.partial_dependence(model, ["age", "education"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a Parquet file, with a `target` of 0 or 1")
    table = pd.read_parquet(parser.parse_args().table).sample(frac=1, random_state=0)
    for name, ax in pictures(table).items():
        ax.figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=80)


if __name__ == "__main__":
    main()
