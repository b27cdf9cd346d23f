"""One library's process: `python -m benchmarks.worker LIBRARY`.

It reads a job's folder per line, and times the job in a forked child, so that each starts with
fresh memory and threads. The child leaves `result.json` in the folder.
"""

from __future__ import annotations

import importlib
import json
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.job import Job

WARM_UP_SECONDS = 0.15
TIMED_SECONDS = 0.6
MIN_RUNS = 5
TOO_SLOW_TO_REPEAT_SECONDS = 1.5


def main() -> None:
    library = importlib.import_module(f"benchmarks.libraries.{sys.argv[1]}_ops")
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What a library prints must not pass for a reply.
    print(library.VERSION, file=replies)
    for line in sys.stdin:
        child = multiprocessing.get_context("fork").Process(
            target=serve, args=(library, Path(line.rstrip("\n")))
        )
        child.start()
        child.join()
        print(child.exitcode, file=replies)


def serve(library: ModuleType, folder: Path) -> None:
    fields = json.loads((folder / "job.json").read_text())
    job = Job(**{**fields, "args": {**fields["args"], **np.load(folder / "inputs.npz")}})
    if job.threads:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: job.threads])
    results = []
    for call in library.calls(job):
        try:
            results.append(measure(call, job, folder / "answer.npz"))
        except BaseException as error:  # A panic in Rust is no Exception.
            results.append({"problem": f"fails: {type(error).__name__}: {error}".splitlines()[0]})
    best = min(results, key=lambda result: result.get("median_ms", np.inf))
    (folder / "result.json").write_text(json.dumps(best))


def measure(call: Callable[[], Any], job: Job, answer_file: Path) -> dict[str, Any]:
    """The first library to run leaves its answer; the others are timed only if they agree."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_mb("VmRSS")
    answer = call()
    peak_mb = resident_mb("VmHWM") - before
    arrays = [np.asarray(a) for a in (answer if isinstance(answer, tuple) else (answer,))]
    arrays = [a.astype(np.float32) if a.dtype.name == "bfloat16" else a for a in arrays]
    if not answer_file.exists():
        np.savez(answer_file, *arrays)
    elif not all(agrees(job, a, b) for a, b in zip(arrays, np.load(answer_file).values())):
        return {"problem": "gives another answer"}
    del answer, arrays
    wait_until_idle()
    times = repeat(call, WARM_UP_SECONDS, 1)
    if times[0] < TOO_SLOW_TO_REPEAT_SECONDS:
        times = repeat(call, TIMED_SECONDS, MIN_RUNS)
    low, median, high = np.percentile(times, [25, 50, 75])
    return {"median_ms": 1e3 * median, "spread": (high - low) / median, "peak_mb": peak_mb}


def wait_until_idle() -> None:
    """A runtime's threads spin for a while after it starts, which is no part of a call's cost."""
    for _ in range(60):
        used = time.process_time()
        time.sleep(0.05)
        if time.process_time() - used < 0.005:
            return


def repeat(call: Callable[[], Any], seconds: float, runs: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < runs or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def resident_mb(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def agrees(job: Job, theirs: np.ndarray, ours: np.ndarray) -> bool:
    """Peers round and break ties in their own ways, so one element in 200 may differ."""
    if job.op == "furthest_point_sample":  # fpsample starts from another point.
        (points,) = job.args["points_xyz"]
        return all(is_furthest_first(points, picks.ravel()) for picks in (theirs, ours))
    if job.op == "nms3d":
        return len(np.setxor1d(theirs, ours)) <= 0.005 * (theirs.size + ours.size)
    if theirs.size != ours.size:
        return False
    tolerance = 2e-2 if job.bfloat16 or ours.dtype == np.float16 else 1e-3
    scale = 0 if ours.dtype.kind in "iu" else tolerance * max(1, float(np.abs(ours).max()))
    wrong = ~(np.abs(theirs.reshape(ours.shape).astype(np.float32) - ours) <= scale)
    return np.count_nonzero(wrong) <= 0.005 * max(np.count_nonzero(ours), 1)


def is_furthest_first(points: np.ndarray, picks: np.ndarray) -> bool:
    """Whether each pick is, but for rounding, the furthest from those before it."""
    columns, gaps = points.T.copy(), np.full(len(points), np.inf, np.float32)
    for pick in picks:
        if gaps[pick] < gaps.max() * (1 - 1e-5):
            return False
        np.minimum(gaps, ((columns - columns[:, pick, None]) ** 2).sum(axis=0), out=gaps)
    return True


if __name__ == "__main__":
    main()
