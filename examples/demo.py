"""Trains on the Wisconsin breast cancer data that ships with scikit-learn, saves and reloads."""

import tempfile
from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import hedgerow as hr

cancer = load_breast_cancer()
diagnosis = cancer.target_names[cancer.target]
X, X_test, y, y_test = train_test_split(cancer.data, diagnosis, random_state=0)

classifier = hr.Classifier().fit(X, y)
print(f"test accuracy: {classifier.score(X_test, y_test):.3f}")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "cancer.json")
    classifier.save(path)
    model = hr.load(path)

print(f"reloaded {model}")
for score, truth in zip(model.predict(X_test[:3]), y_test, strict=False):
    print(f"P({model.classes[1]}) = {score:.3f}; the diagnosis was {truth}")
