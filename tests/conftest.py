import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def client():
    from distributed import Client, LocalCluster

    class Cluster(LocalCluster):
        def _update_worker_status(self, op, msg):
            # Now and then it hears that a worker has gone which it does not list, and cannot close.
            with suppress(KeyError):
                super()._update_worker_status(op, msg)

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with (
        Cluster(host="127.0.0.1", silence_logs=60, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def pytest_collection_modifyitems(items):
    """The cluster starts last, so that it takes no time from other tests."""
    items.sort(key=lambda item: "client" in item.fixturenames)
