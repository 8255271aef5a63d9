"""Advancing several fits at once. On a small table that uses threads better than one fit can."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from .. import _core
from .trainer import Trainer

# Fewer cells than this, over all the rounds, take less time than starting a thread.
_LEAST_WORK = 500_000


def side_by_side(goals: Mapping[Trainer, int]) -> None:
    """Trains each fit until it has so many rounds."""
    if not goals:
        return
    first, has_failed = next(iter(goals)), Event()
    threads = min(first.params["n_jobs"] or _core.cores(), _core.cores())
    work = first.cells * sum(goal - trainer.rounds for trainer, goal in goals.items())
    is_shared = work >= _LEAST_WORK and not any(trainer.calls_python for trainer in goals)
    workers = min(threads, len(goals)) if is_shared else 1

    def run(trainer: Trainer) -> None:
        while trainer.rounds < goals[trainer] and not has_failed.is_set():
            trainer.advance(goals[trainer] - trainer.rounds, threads // workers)

    if workers == 1:
        for trainer in goals:
            run(trainer)
        return
    with ThreadPoolExecutor(workers) as pool:
        try:
            list(pool.map(run, goals))
        finally:
            has_failed.set()  # so that an error or an interrupt need not wait for the others
