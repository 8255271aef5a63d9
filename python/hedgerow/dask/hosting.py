"""Keeping a member on a worker between calls, for as long as the client holds its task's future."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import get_worker

from .link import Link
from .member import Member

_WATCH_SECONDS = 0.1

#: The members in this process by key, each with a thread of its own. A call waits for the other
#: workers, so it must never queue behind another fit's, as it could among the worker's tasks.
_members: dict[str, tuple[Member, ThreadPoolExecutor]] = {}


def enrol(partitions: list[dict[int, Any]], key: str, rank: int, count: int) -> str:
    """The task, with that key, which makes a member. Returns its worker's address."""
    worker = get_worker()
    member = Member(partitions, Link(worker, key, rank, count), rank, worker.state.nthreads)
    _members[key] = member, ThreadPoolExecutor(1, "hedgerow")
    asyncio.run_coroutine_threadsafe(_outlive(worker, key), worker.loop.asyncio_loop)
    return str(worker.address)


async def _outlive(worker: Any, key: str) -> None:
    """The scheduler drops the task when the fit ends, and also if its client dies."""
    try:
        while key in worker.state.tasks and not worker.status.name.startswith("clos"):
            await asyncio.sleep(_WATCH_SECONDS)
    finally:
        if found := _members.pop(key, None):
            found[0].link.close()
            found[1].shutdown(wait=False)


async def call(key: str, request: bytes) -> bytes:
    """Runs a member's method. Its error is returned, to tell it from a failure of the call."""
    member, thread = _members[key]

    def run() -> bytes:
        try:
            method, args, wants_result = pickle.loads(request)
            result = getattr(member, method)(*args)
            return bytes(cloudpickle.dumps(result if wants_result else None))
        except BaseException as error:  # a panic too, which is no reason to start again
            return _pickle_error(error)

    return await asyncio.wrap_future(thread.submit(run))


def _pickle_error(error: BaseException) -> bytes:
    """The error itself if the client can raise it, or else its text."""
    with suppress(Exception):
        if isinstance(pickle.loads(pickled := cloudpickle.dumps(error)), Exception):
            return bytes(pickled)
    return pickle.dumps(RuntimeError(f"a worker raised {error!r}"))
