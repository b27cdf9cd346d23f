"""Hands jobs to the libraries' processes."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import ms_ops
from benchmarks.job import Job

OURS = "ours"
_IN_OUR_ENVIRONMENT = (OURS, "mindspore")


@dataclass(frozen=True)
class Timing:
    median_ms: float = float("nan")
    spread: float = float("nan")
    """The distance between the quartiles, over the median."""
    peak_mb: float = float("nan")
    """The growth of resident memory during the first call, outputs included."""
    problem: str = ""


class Libraries:
    """A process per library, started at first need and asleep while another is timed."""

    def __init__(self, peers_python: Path, rounds: int = 1) -> None:
        self.peers_python, self.rounds = peers_python, rounds
        self.versions: dict[str, str] = {}
        self._processes: dict[str, subprocess.Popen[str]] = {}

    def time(self, job: Job, peers: Sequence[str] = ()) -> dict[str, Timing]:
        """Ours first, then each peer, whose answer is held against ours before it is timed.

        Ours and the peers near the fastest then take further turns, and each one's best counts.
        """
        arrays = {name: value for name, value in job.args.items() if isinstance(value, np.ndarray)}
        plain = {name: value for name, value in job.args.items() if name not in arrays}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.savez(folder / "inputs.npz", **arrays)
            (folder / "job.json").write_text(json.dumps(vars(replace(job, args=plain))))
            ours = self._ask(OURS, folder)
            found = {peer: self._ask(peer, folder) for peer in peers if not ours.problem}
            times = {peer: each.median_ms for peer, each in found.items() if not each.problem}
            near = [peer for peer in times if times[peer] < 2 * min(times.values())]
            found = {OURS: ours, **found}
            for library in [OURS, *near] * (self.rounds - 1):
                again = self._ask(library, folder)
                if again.median_ms < found[library].median_ms:
                    found[library] = again
            return found

    def close(self) -> None:
        for process in self._processes.values():
            process.communicate()

    def _ask(self, library: str, folder: Path) -> Timing:
        process = self._processes.get(library) or self._start(library)
        assert process.stdin and process.stdout
        print(folder, file=process.stdin, flush=True)
        status = process.stdout.readline().strip()
        if status != "0":
            return Timing(problem=f"fails with status {status}")
        return Timing(**json.loads((folder / "result.json").read_text()))

    def _start(self, library: str) -> subprocess.Popen[str]:
        python = sys.executable if library in _IN_OUR_ENVIRONMENT else self.peers_python
        folders = [Path(__file__).parents[1]]
        if library == OURS:
            folders.append(Path(ms_ops.__file__).parents[1])
        process = subprocess.Popen(
            [python, "-m", "benchmarks.worker", library],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(str, folders)),
                "GLOG_v": "3",
                "RUST_BACKTRACE": "0",
            },
        )
        assert process.stdout
        self.versions[library] = process.stdout.readline().strip()
        if not self.versions[library]:
            raise RuntimeError(f"{library} does not start under {python}; run --install-peers")
        self._processes[library] = process
        return process
