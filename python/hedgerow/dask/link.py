"""Messages between the members of a fit, over the connections that Dask's workers already have."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import wait
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, TypeAlias

import numpy as np
from distributed.protocol import to_serialize
from numpy.typing import NDArray

#: A worker's address, and the key of the task that made a member there.
Address: TypeAlias = tuple[str, str]

_POLL_SECONDS = 0.2

#: Each member's link in this process, by its key.
_links: dict[str, "Link"] = {}


class Link:
    """One member's. Whatever waits on it raises once it is closed."""

    def __init__(self, worker: Any, key: str, rank: int, count: int) -> None:
        self._worker, self._key, self._rank = worker, key, rank
        self._inboxes: list[SimpleQueue[Any]] = [SimpleQueue() for _ in range(count)]
        self._is_closed = Event()
        #: Every member's, by rank.
        self.addresses: Sequence[Address] = ()
        worker.handlers["hedgerow_deliver"] = _deliver
        _links[key] = self

    def send(self, to: int, message: NDArray[np.uint8]) -> None:
        """Waits until it has been delivered, which keeps messages in order and shows any loss."""
        address, key = self.addresses[to]

        async def post() -> None:
            deliver = self._worker.rpc(address).hedgerow_deliver
            await deliver(key=key, sender=self._rank, message=to_serialize(message))

        self._require_open()
        posting = asyncio.run_coroutine_threadsafe(post(), self._worker.loop.asyncio_loop)
        try:
            while not wait([posting], _POLL_SECONDS).done:
                self._require_open()
            posting.result()
        finally:
            posting.cancel()

    def receive(self, sender: int) -> NDArray[np.uint8]:
        while True:
            try:
                return self._inboxes[sender].get(timeout=_POLL_SECONDS)  # type: ignore[no-any-return]
            except Empty:
                self._require_open()

    def _require_open(self) -> None:
        if self._is_closed.is_set() or self._worker.status.name.startswith("clos"):
            raise ConnectionError("the fit has ended")

    def close(self) -> None:
        self._is_closed.set()
        _links.pop(self._key, None)


def _deliver(key: str, sender: int, message: NDArray[np.uint8]) -> None:
    _links[key]._inboxes[sender].put(message)
