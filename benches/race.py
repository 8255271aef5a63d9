"""Races hedgerow against each rival that is installed, and prints a Markdown table.

Every measurement runs in a process of its own, so that no library's idle threads or cached memory
affect another's. Libraries take turns, and each one's time is its median over the turns.
"""

import argparse
import importlib.metadata
import multiprocessing
import pickle
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from libraries import FITS, PACKAGES, WITHOUT_CATEGORIES, module_of
from losses import loss
from tasks import plain_tasks
from variants import objective_tasks, tree_tasks

SUITES = {"plain": plain_tasks, "trees": tree_tasks, "objectives": objective_tasks}
WARM_UP_ROWS = 4000
# A rival that is this many times slower than another gets no more turns.
HOPELESS = 1.4
COLUMNS = ("Against the fastest", "With categories", "Against one thread", "Loss", "MB")


@dataclass
class Result:
    seconds: float
    megabytes: float
    loss: float


def resident_megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(library, task, splits_file, threads):
    """One turn: the median time, the first fit's peak memory and the mean loss over the seeds.

    None if the library cannot take the input.
    """
    fit, module = FITS[library], module_of(library)
    splits = [split.read_only() for split in pickle.loads(splits_file.read_bytes())]
    try:
        fit(module, replace(task, rounds=2), splits[0].head(WARM_UP_ROWS), threads)
    except NotImplementedError:
        return None
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_megabytes("VmRSS")
    seconds, peaks, losses = [], [], []
    for split in splits:
        start = time.perf_counter()
        predict = fit(module, task, split, threads)
        seconds.append(time.perf_counter() - start)
        peaks.append(resident_megabytes("VmHWM") - before)
        losses.append(loss(task, split, predict()))
    return Result(statistics.median(seconds), peaks[0], statistics.mean(losses))


def contenders(results):
    """The entrants, less the rivals that are clearly not the fastest of their kind."""
    times = {
        e: min(turn.seconds for turn in turns)
        for e, turns in results.items()
        if turns and all(turns)
    }

    def is_outrun(library, seconds):
        is_plain = library in WITHOUT_CATEGORIES
        peers = [
            s
            for (other, _), s in times.items()
            if other != "hedgerow" and (is_plain or other not in WITHOUT_CATEGORIES)
        ]
        return library != "hedgerow" and seconds > HOPELESS * min(peers)

    return [e for e, seconds in times.items() if not is_outrun(e[0], seconds)] or list(results)


def race(task, entrants, turns):
    """The result of each `(library, threads)`."""
    results = {entrant: [] for entrant in entrants}
    with tempfile.TemporaryDirectory() as folder:
        splits_file = Path(folder, "splits")
        splits_file.write_bytes(pickle.dumps([task.draw(seed) for seed in range(task.seeds)]))
        for _ in range(turns):
            for library, threads in contenders(results):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    turn = process.submit(measure, library, task, splits_file, threads)
                    results[library, threads].append(turn.result())
    return {
        entrant: sorted(turns, key=lambda turn: turn.seconds)[len(turns) // 2]
        for entrant, turns in results.items()
        if all(turns)
    }


def report(name, results, threads):
    """A row of the table."""
    ours = results["hedgerow", threads]
    rivals = {library: r for (library, _), r in results.items() if library != "hedgerow"}
    native = [r for library, r in rivals.items() if library not in WITHOUT_CATEGORIES]
    alone = [results["hedgerow", 1]] if threads > 1 and ("hedgerow", 1) in results else []
    theirs = rivals.get("xgboost")

    def against(group):
        return f"{min(r.seconds for r in group) / ours.seconds:.2f}x" if group else ""

    times = [f"{results[k, threads].seconds:.3g}" if (k, threads) in results else "" for k in FITS]
    cells = [name, *times, against(rivals.values()), against(native), against(alone)]
    cells.append(f"{ours.loss:.5g}" + (f" ({ours.loss / theirs.loss - 1:+.2%})" if theirs else ""))
    cells.append(" / ".join(f"{r.megabytes:.0f}" for r in (ours, theirs) if r))
    print(f"| {' | '.join(cells)} |", flush=True)


def installed_versions():
    found = {d.name.replace("_", "-"): d.version for d in importlib.metadata.distributions()}
    versions = {library: [found[p] for p in PACKAGES[library] if p in found] for library in FITS}
    return {library: found[0] for library, found in versions.items() if found}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="names of tasks; a whole suite by default")
    parser.add_argument("--suite", choices=SUITES, default="plain")
    parser.add_argument("--data", type=Path, help="a folder of real tables, as Parquet files")
    parser.add_argument("--rivals", nargs="*", choices=FITS, help="all installed by default")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--scaling", action="store_true", help="also time hedgerow on one thread")
    args = parser.parse_args()

    versions = installed_versions()
    print(", ".join(f"{library} {version}" for library, version in versions.items()))
    print(f"instruction set: {module_of('hedgerow').instruction_set()}")
    print(
        f"\n| Task | {' | '.join([*FITS, *COLUMNS])} |\n|---|{'--:|' * (len(FITS) + len(COLUMNS))}"
    )
    tasks, allowed = SUITES[args.suite](args.data), versions if args.rivals is None else args.rivals
    for name in args.tasks or tasks:
        libraries = ["hedgerow", *(rival for rival in tasks[name].rivals if rival in allowed)]
        entrants = [("hedgerow", 1)] * args.scaling + [(k, args.threads) for k in libraries]
        report(name, race(tasks[name], entrants, args.turns), args.threads)


if __name__ == "__main__":
    main()
