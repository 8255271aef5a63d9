"""Serves a model over HTTP, and swaps it under load when its file is replaced.

    cd examples
    MODEL=churn.json gunicorn --preload -w 4 -k uvicorn_worker.UvicornWorker serve:app

Each worker is a process with a model of its own, so a request to swap would reach only one of
them. Instead all of them watch the file. Replace it atomically, as `Model.save` and `mv` do.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, HTTPException

import hedgerow as hr

PATH = Path(os.environ["MODEL"])
SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class Release:
    model: hr.Model
    fingerprint: str


def stamp() -> tuple[int, int]:
    status = PATH.stat()
    return status.st_ino, status.st_mtime_ns


def open_release() -> Release:
    model = hr.load(PATH)
    model.predict([], output="leaf")  # lays the trees out, so that no request has to
    return Release(model, model.fingerprint)


# With --preload this runs before the workers fork, and they share the model's memory.
seen, current = stamp(), open_release()


async def watch() -> None:
    global seen, current
    while True:
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        try:
            if (latest := stamp()) != seen:
                seen = latest
                current = await asyncio.to_thread(open_release)
        except (OSError, ValueError, MemoryError) as error:
            logging.error("keeping the old model: %s", error)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    watcher = asyncio.create_task(watch())
    yield
    watcher.cancel()


app = FastAPI(lifespan=lifespan)


def answer(method: str, rows: Any, **options: Any) -> dict[str, Any]:
    release = current  # read once, so that the score and the fingerprint belong together
    try:
        scores = getattr(release.model, method)(rows, **options)
    except (TypeError, ValueError) as error:
        raise HTTPException(422, str(error)) from None
    return {"score": np.asarray(scores).tolist(), "model": release.fingerprint}


@app.post("/score")
async def score(row: dict[str, Any]) -> dict[str, Any]:
    """One row takes microseconds, far less than handing it to a thread would."""
    return answer("predict_row", row)


@app.post("/scores")
def scores(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Runs on one of FastAPI's threads. The other workers need the other cores."""
    return answer("predict", rows, n_jobs=1)
