"""Messages between the members of a fit, through the ports that Dask's workers already have."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import wait
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, TypeAlias

import numpy as np
from distributed.comm import connect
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
        self._comms: dict[int, Any] = {}
        self._is_closed = Event()
        #: Every member's, by rank.
        self.addresses: Sequence[Address] = ()
        worker.handlers["hedgerow_deliver"] = _deliver
        _links[key] = self

    def send(self, to: int, message: NDArray[np.uint8]) -> None:
        """Each peer has one connection, which keeps messages in order with no wait for replies."""
        address, key = self.addresses[to]
        letter = {"key": key, "sender": self._rank, "message": to_serialize(message)}

        async def post() -> None:
            if to not in self._comms:
                self._comms[to] = await connect(address, **self._worker.connection_args)
            await self._comms[to].write({"op": "hedgerow_deliver", "reply": False, **letter})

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
        """Call it on the worker's event loop."""
        self._is_closed.set()
        for comm in self._comms.values():
            comm.abort()
        _links.pop(self._key, None)


def _deliver(key: str, sender: int, message: NDArray[np.uint8]) -> None:
    if link := _links.get(key):  # or else the fit has ended, which the client knows
        link._inboxes[sender].put(message)
