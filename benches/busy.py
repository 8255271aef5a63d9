"""How much a fit slows when another process keeps each core busy. Twice is its fair share."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import libraries
from tasks import Task, synthetic

SHAPES = (2_000, 20, 100), (20_000, 28, 100), (300_000, 28, 30), (20_000, 300, 30)


@contextmanager
def busy_cores():
    with ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            loop = f"import os; os.sched_setaffinity(0, [{core}]); print(flush=True)\nwhile 1: pass"
            command = sys.executable, "-c", loop
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            process.stdout.readline()
        yield


def seconds(library, task, split):
    """The mean over half a second."""
    module, start, fits = libraries.module_of(library), time.perf_counter(), 0
    while not fits or time.perf_counter() - start < 0.5:
        libraries.FITS[library](module, task, split, len(os.sched_getaffinity(0)))
        fits += 1
    return (time.perf_counter() - start) / fits


def slowdown(*fit):
    idle = seconds(*fit)
    with busy_cores():
        return seconds(*fit) / idle


def main():
    names = sys.argv[1:] or ["hedgerow"]
    print(f"| Table | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for rows, columns, rounds in SHAPES:
        fit = Task(None, rounds=rounds), synthetic(rows, columns, 0).read_only()
        ratios = (statistics.median(slowdown(name, *fit) for _ in range(3)) for name in names)
        print(f"| {rows:,} × {columns} | {' | '.join(f'{r:.2f}x' for r in ratios)} |", flush=True)


if __name__ == "__main__":
    main()
