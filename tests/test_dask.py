"""A fit on several workers gives the local model, whatever happens to them."""

import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from partitions import cut, fields, fits, table

import hedgerow as hr
from hedgerow.dask import crew, hosting
from hedgerow.dask.census import Census, summarise
from hedgerow.dask.member import Job, Member
from hedgerow.params import check
from hedgerow.task import Task


class Wire:
    """A link between threads."""

    def __init__(self, queues, rank):
        self.queues, self.rank = queues, rank

    def send(self, to, message):
        self.queues[self.rank][to].put(message)

    def receive(self, sender):
        return self.queues[sender][self.rank].get(timeout=20)


def fit_on_threads(params, sets, homes):
    """Each member's model, when partition i of each set is with member `homes[i]`."""
    given = check(params, has_eval_set=True)
    censuses = [Census([summarise(p, i, given) for i, p in enumerate(parts)]) for parts in sets]
    ranks = sorted({homes[number] for number in censuses[0].summaries})
    queues = [[SimpleQueue() for _ in ranks] for _ in ranks]
    job = Job(Task.infer(given, censuses[0].labels()), given)

    def run(rank):
        def is_here(number):
            return ranks[rank] == (homes[number] if homes[number] in ranks else ranks[0])

        own = [
            {i: p[i] for i in c.summaries if is_here(i)}
            for p, c in zip(sets, censuses, strict=True)
        ]
        member = Member(own, Wire(queues, rank), rank, 1 + rank % 2)
        member.load(ranks, censuses, censuses[0].schema())
        member.start(job)
        member.advance(params["n_estimators"])
        return member.ask("snapshot")

    with ThreadPoolExecutor(len(ranks)) as pool:
        return list(pool.map(run, range(len(ranks))))


@settings(max_examples=settings().max_examples // 2)
@given(fits(), st.lists(st.integers(0, 4), min_size=7, max_size=7))
def test_every_member_has_the_local_model_and_scores(fit, homes):
    params, (training, validation), shares = fit
    local = hr.train(hr.Dataset(**training), eval_set=[hr.Dataset(**validation)], **params)
    for model in fit_on_threads(
        params, [cut(training, shares), cut(validation, shares[:2])], homes
    ):
        assert model.to_bytes() == local.to_bytes()


def test_members_pool_samples_for_cuts():
    whole, params = fields(70_000, "squared_error"), {"n_estimators": 2}
    whole["X"].loc[69_999, "few"] = 9  # which the sample misses
    model, *_ = fit_on_threads(params, [cut(whole, [0.1, 0.4, 0.8])], [0, 1, 2, 0])
    assert model.to_bytes() == hr.train(hr.Dataset(**whole), **params).to_bytes()


def test_a_member_may_have_no_validation_rows():
    whole, params = fields(60, "aft", has_offset=True), {"objective": "aft", "n_estimators": 2}
    model, _ = fit_on_threads(params, [cut(whole, [0.5]), [whole]], [0, 1])
    assert same(model, hr.train(hr.Dataset(**whole), eval_set=[hr.Dataset(**whole)], **params))


@pytest.mark.parametrize(
    ("name", "shape", "bad", "message"),
    [
        ("y", 60, 0.5, "y is 0.5 in row 47; a class cannot be continuous"),
        ("y", (60, 2), 0.5, "y is 0.5 in row 47; with several columns"),
        ("offset", 60, -np.inf, "in partition 1, offset is -inf in row 17"),
    ],
)
def test_the_census_finds_the_bad_row(name, shape, bad, message):
    whole = fields(60, "logistic") | {name: np.ones(shape)}
    whole[name][47] = bad
    summaries = (summarise(part, i, {}) for i, part in enumerate(cut(whole, [0.5])))
    with pytest.raises(ValueError, match=message):
        Task.classification({}, Census([*summaries]).labels())


def spread(whole, shares=(0.2, 0.5, 0.7)):
    """The arguments of a Dataset, as Dask collections."""
    parts = cut(whole, shares)

    def join(name):
        if name == "X":
            with dask.config.set({"dataframe.convert-string": False}):
                return dd.from_delayed([dask.delayed(p["X"]) for p in parts], whole["X"][:0])
        return da.from_array(whole[name], (tuple(len(p[name]) for p in parts),))

    return {name: join(name) for name in whole}


def local_and_spread(whole, validation=None, shares=(0.2, 0.5, 0.7), **params):
    sets = validation and [hr.Dataset(**validation)]
    local = hr.train(hr.Dataset(**whole), eval_set=sets, **params)
    sets = validation and [hr.dask.Dataset(**spread(validation, [0.5]))]
    return local, hr.dask.train(hr.dask.Dataset(**spread(whole, shares)), eval_set=sets, **params)


def same(a, b):
    return a.to_bytes() == b.to_bytes()


@pytest.mark.parametrize("objective", ["logistic", "ndcg"])
def test_early_stopping_is_one_decision_from_all_rows(client, objective):
    sets = (fields(n, objective, n, is_weighted=True, has_offset=True) for n in (5000, 300))
    local, model = local_and_spread(
        *sets, objective=objective, n_estimators=200, early_stopping_rounds=2, max_depth=3
    )
    assert same(local, model)
    assert model.n_rounds < 100


@pytest.mark.parametrize("shares", [(), (0, 0.3, 0.3, 0.6, 1)])
def test_sorted_labels_empty_partitions_and_idle_workers(client, shares):
    whole = fields(600, "softmax")
    order = np.argsort(whole["y"], kind="stable")
    whole = {"X": whole["X"].iloc[order], "y": whole["y"][order]}
    assert same(*local_and_spread(whole, shares=shares, objective="softmax", n_estimators=3))


def test_callbacks_functions_and_continuing(client):
    whole, lines = fields(500, "squared_error"), []
    params = {
        "init_model": hr.train(hr.Dataset(**whole), n_estimators=2),
        "n_estimators": 3,
        "objective": lambda y, margin: (margin - y + y.std() / 9, np.ones(len(y))),
        "eval_metric": lambda y, predictions: np.median(np.abs(y - predictions)),
        "callbacks": [
            hr.callbacks.LearningRate(lambda n: 1 / n),
            hr.callbacks.Log(1, lines.append),
        ],
    }
    assert same(*local_and_spread(whole, fields(90, "squared_error", 1), **params))
    assert len(lines) == 6
    assert lines[:3] == lines[3:]


def test_two_fits_at_once_both_finish_and_leave_nothing(client):
    def run(seed):
        return same(*local_and_spread(fields(900, "squared_error", seed), n_estimators=5))

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(run, range(2)))
    deadline = time.monotonic() + 20
    while any(client.run(lambda: len(hosting._members)).values()):
        assert time.monotonic() < deadline


def test_an_error_on_one_worker_ends_the_fit_and_names_the_row(client):
    whole = fields(600, "poisson")
    whole["y"][555] = -1
    with pytest.raises(ValueError, match="y is -1 in row 555"):
        hr.dask.train(hr.dask.Dataset(**spread(whole)), objective="poisson")


def test_an_error_that_cannot_be_pickled_is_still_told(client):
    def objective(y, margin):
        raise ValueError("mine", SimpleQueue())

    with pytest.raises(RuntimeError, match=r"a worker raised ValueError.*mine"):
        hr.dask.train(hr.dask.Dataset(**spread(fields(60, "aft"), ())), objective=objective)


def test_a_fit_gives_up_when_no_worker_comes_back(monkeypatch):
    monkeypatch.setattr(crew, "_RESTART_SECONDS", 0.1)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, processes=False, silence_logs=60, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):

        class Leave(hr.callbacks.Callback):
            def before_round(self, progress):
                cluster.scale(0)
                cluster.sync(cluster._correct_state)

        data = hr.dask.Dataset(**spread(fields(60, "aft"), ()))
        with pytest.raises(TimeoutError, match="every worker was lost"):
            hr.dask.train(data, client=client, callbacks=[Leave()])


def test_default_estimators_and_lazy_predictions(client):
    (X, signal), (others, truth) = table(300), table(500, 1)
    frame = dd.from_pandas(X.assign(late=np.where(signal > 1, "yes", "no")), npartitions=3)
    classifier = hr.dask.Classifier().fit(frame.drop(columns="late"), frame["late"])
    local = hr.Classifier(**classifier.params_).fit(X, frame["late"].compute())
    assert local.model_.fingerprint == classifier.model_.fingerprint
    lazy = dd.from_pandas(others, npartitions=2)
    np.testing.assert_array_equal(
        classifier.predict_proba(lazy).compute(), local.predict_proba(others)
    )
    labels = pickle.loads(pickle.dumps(classifier)).predict(lazy).compute()
    assert labels.index.equals(others.index)
    assert np.mean((labels == "yes") == (truth > 1)) > 0.7


def test_arrays_in_any_chunks(client):
    rng = np.random.default_rng(0)
    X, y, offset = rng.normal(size=(500, 6)), rng.normal(size=500), rng.normal(size=500)
    lazy, offsets = da.from_array(X, (120, 4)), da.from_array(offset, 500)
    regressor = hr.dask.Regressor(n_estimators=3).fit(lazy, da.from_array(y, 77), offset=offsets)
    expected = hr.Regressor(n_estimators=3).fit(X, y, offset=offset).predict(X, offset=offset)
    np.testing.assert_array_equal(regressor.predict(lazy, offset=offsets).compute(), expected)
    assert hr.dask.predict(regressor, lazy, output="leaf").compute().shape == (500, 3)
    with pytest.raises(ValueError, match="on Dask makes no intervals"):
        regressor.predict_interval(X)


def test_margins_are_lazy_too(client):
    X = np.random.default_rng(0).normal(size=(60, 2))
    lazy = da.from_array(X, 60)
    hinge = hr.dask.Classifier(objective="hinge", n_estimators=1).fit(lazy, lazy[:, 0] > 0)
    margins = hinge.decision_function(lazy).compute()
    np.testing.assert_array_equal(margins, hinge.model_.predict(X, output="margin"))


def test_a_ranker_needs_each_query_in_one_partition(client):
    X, signal = table(600)
    frame = dd.from_pandas(X.assign(grade=(signal > 1) * 1, q=np.arange(600) % 120), npartitions=3)
    with pytest.raises(ValueError, match="the query 80 spans several partitions"):
        hr.dask.Ranker(n_estimators=2).fit(frame, "grade", qid="q")
    ranker = hr.dask.Ranker(early_stopping_rounds=2).fit(frame.shuffle(on="q"), "grade", qid="q")
    assert ranker.n_features_in_ == X.shape[1]


@pytest.mark.parametrize(
    "params",
    [
        {"tree_method": "exact"},
        {"rate_drop": 0.1},
        {"target_statistics": True},
        {"objective": "cox"},
    ],
)
def test_what_needs_one_process_is_refused_by_name(client, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}.*in one process"):
        hr.dask.train(hr.dask.Dataset(**spread(fields(60, "aft"))), **params)


def test_labels_that_do_not_line_up_are_refused(client):
    X, y = table(60)
    frame, labels = dd.from_pandas(X, npartitions=2), pd.Series(y, np.arange(60) + 1)
    with pytest.raises(TypeError, match="y must be a Dask array or data frame"):
        hr.dask.Dataset(frame, y)
    with pytest.raises(ValueError, match="y has 3 partitions, but X has 2"):
        hr.dask.Dataset(frame, dd.from_pandas(labels, npartitions=3))
    with pytest.raises(ValueError, match="does not have the index of X's"):
        hr.dask.train(hr.dask.Dataset(frame, dd.from_pandas(labels, npartitions=2)))


# Last, so that no other test waits for a new worker's imports.
@pytest.mark.parametrize("is_mid_round", [False, True])
def test_a_killed_worker_changes_nothing(client, is_mid_round):
    whole = fields(3000, "squared_error")
    params = {"n_estimators": 40 if is_mid_round else 10, "subsample": 0.8}
    victims = [*client.run(os.getpid).values()][:1]

    class Kill(hr.callbacks.Callback):
        def before_round(self, progress):
            if progress.rounds > 3 and victims:
                kill = ThreadPoolExecutor(1).submit(self.kill, victims.pop())
                kill.result() if not is_mid_round else None

        def kill(self, victim):
            time.sleep(0.1 * is_mid_round)
            os.kill(victim, signal.SIGKILL)

        def rounds_to_wait(self, progress):
            return 1000

    model = hr.dask.train(hr.dask.Dataset(**spread(whole)), callbacks=[Kill()], **params)
    assert not victims
    assert same(model, hr.train(hr.Dataset(**whole), **params))
    client.wait_for_workers(2)
