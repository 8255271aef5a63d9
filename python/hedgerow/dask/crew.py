"""The members of one fit, as the client sees them."""

import asyncio
import pickle
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from itertools import chain
from typing import Any

import cloudpickle

from . import hosting
from .census import Census, summarise
from .dataset import Dataset
from .link import Address

_POLL_SECONDS = 1.0
_RESTART_SECONDS = 300


class Crew(ExitStack):
    """The first data set is for training. Closing it frees the workers."""

    def __init__(self, client: Any, datasets: Sequence[Dataset], given: Mapping[str, Any]) -> None:
        super().__init__()
        self._client, self._given = client, given
        # Holding these lets Dask compute them again, if their worker is lost.
        self._partitions = [client.compute(data.partitions) for data in datasets]
        self._tasks: list[Any] = []
        self._addresses: list[Address] = []
        self.censuses = self._take_censuses()
        # A traceback that is kept, as in a notebook, would otherwise keep the rows on the workers.
        for part in chain(*self._partitions):
            self.callback(part.release)
        self.callback(self._dismiss)

    @property
    def is_mustered(self) -> bool:
        return bool(self._tasks)

    def _take_censuses(self) -> list[Census]:
        submit, given = self._client.submit, self._given
        summaries = [
            [submit(summarise, part, i, given, pure=False) for i, part in enumerate(parts)]
            for parts in self._partitions
        ]
        return list(map(Census, self._client.gather(summaries)))

    def muster(self, schema: Any) -> None:
        """Makes new members, on the workers that there are now."""
        if self._tasks:
            self._dismiss()
            self._await_a_worker()
            self.censuses = self._take_censuses()
        shares = self._deal()
        keys = [f"hedgerow-member-{uuid.uuid4().hex}" for _ in shares]
        for rank, (key, (worker, own)) in enumerate(zip(keys, shares.items(), strict=True)):
            where = {"key": key, "workers": [worker], "allow_other_workers": True}
            self._tasks.append(
                self._client.submit(hosting.enrol, own, key, rank, len(keys), **where)
            )
        self._addresses = list(zip(self._client.gather(self._tasks), keys, strict=True))
        self.call("load", self._addresses, self.censuses, schema)

    def _await_a_worker(self) -> None:
        """Dask itself would wait for ever."""
        try:
            self._client.wait_for_workers(1, _RESTART_SECONDS)
        except TimeoutError:
            what = f"every worker was lost, and none came back in {_RESTART_SECONDS} seconds"
            raise TimeoutError(what) from None

    def _deal(self) -> dict[str, list[dict[int, Any]]]:
        """For each worker that gets training rows, its partitions of each data set by number."""
        threads = self._client.nthreads()
        if not threads:
            raise ConnectionError("the cluster has no workers")
        shares: dict[str, list[dict[int, Any]]] = {}
        for position, (parts, census) in enumerate(
            zip(self._partitions, self.censuses, strict=True)
        ):
            holders = self._client.who_has(parts)
            sizes = {number: summary.kept for number, summary in census.summaries.items()}
            homes = {number: holders.get(parts[number].key, ()) for number in sizes}
            for number, worker in sorted(_place(sizes, homes, threads).items()):
                own = shares.setdefault(worker, [{} for _ in self._partitions])
                own[position][number] = parts[number]
            threads = {worker: threads[worker] for worker in shares}
        return shares

    def call(self, method: str, *args: Any) -> Any:
        """Has every member run a method, and returns the first's result.

        Raises ConnectionError if one of them is lost.
        """
        first, others = (cloudpickle.dumps((method, args, wanted)) for wanted in (True, False))
        replies = [self._request(a, others if i else first) for i, a in enumerate(self._addresses)]
        try:
            waiting = set(replies)
            while waiting:
                done, waiting = wait(waiting, _POLL_SECONDS, FIRST_COMPLETED)
                for reply in done:
                    if isinstance(outcome := reply.result(), Exception):
                        raise outcome
                if not done and {a for a, _ in self._addresses} - self._client.nthreads().keys():
                    raise ConnectionError("a worker has left the cluster")
            return replies[0].result()
        finally:
            for reply in replies:
                reply.cancel()

    def _request(self, address: Address, request: bytes) -> Future[Any]:
        async def run() -> Any:
            worker, key = address
            try:
                replies = await self._client.run(hosting.call, key, request, workers=[worker])
            except Exception as error:
                return ConnectionError(f"the worker {worker} did not answer: {error!r}")
            return pickle.loads(replies[worker])

        return asyncio.run_coroutine_threadsafe(run(), self._client.loop.asyncio_loop)

    def _dismiss(self) -> None:
        while self._tasks:
            self._tasks.pop().release()


def _place(
    sizes: Mapping[int, int], homes: Mapping[int, Sequence[str]], threads: Mapping[str, int]
) -> dict[int, str]:
    """Partitions stay where they are, as far as that gives each thread the same rows."""
    per_thread = sum(sizes.values()) / sum(threads.values())
    room = {worker: per_thread * count for worker, count in threads.items()}
    places: dict[int, str] = {}
    for may_move in (False, True):
        for number in sorted(sizes.keys() - places.keys(), key=lambda number: -sizes[number]):
            fits = [w for w in homes[number] if room.get(w, -1) >= sizes[number] / 2]
            if choices := (room if may_move else fits):
                places[number] = worker = max(choices, key=room.__getitem__)
                room[worker] -= sizes[number]
    return places
