"""Prints the modelled cycles of the Ascend kernels. They rank designs, and are no NPU's timings."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ms_ops
from benchmarks import scenes
from benchmarks.ascend_workloads import workloads
from benchmarks.job import Job
from benchmarks.workloads import Jobs
from ms_ops import samples, selection


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the workloads whose names hold one; default: all")
    add("--soc", choices=selection.SOCS, default="ascend910b")
    add("--trace", type=Path, metavar="DIR", help="write each workload's timeline, for Perfetto")
    options = parser.parse_args(argv)
    known = workloads(Jobs(scenes.generate(np.random.default_rng(0)), seed=0))
    for wanted in options.names:
        if not any(wanted in name for name in known):
            parser.error(f"no workload's name holds {wanted!r}; there are:\n" + "\n".join(known))
    chosen = [name for name in known if any(part in name for part in options.names or [""])]

    print(f"| Workload | Modelled cycles, {options.soc} | Launches | Busiest pipe of the longest |")
    print("|---|--:|--:|---|")
    try:
        for name in chosen:
            launches = record(known[name](), options.soc, trace_file(options.trace, name))
            print(row(name, launches), flush=True)
    except (OSError, RuntimeError) as error:
        sys.exit(f"cycles: {error}")


def trace_file(folder: Path | None, name: str) -> Path | None:
    if folder is None:
        return None
    folder.mkdir(parents=True, exist_ok=True)
    return folder / (re.sub(r"\W+", "_", name.replace(",", "")) + ".json")


def record(job: Job, soc: str, trace: Path | None = None) -> list[Any]:
    """The launches of a call or, if the job has gradients, those of the gradient alone."""
    args = dict(job.args)
    grad = args.pop("grad", None)
    function = samples.function_of(job.op)
    with ms_ops.use_backend("emulator", soc):
        call = partial(function, **args) if grad is None else samples.backward(function, args, grad)
        with ms_ops.record_launches(trace=trace) as launches:
            call()
    return launches


def row(name: str, launches: list[Any]) -> str:
    busy = max(launches, key=lambda launch: launch.cycles).pipe_busy
    pipe = max(busy, key=busy.get)
    cycles = sum(launch.cycles for launch in launches)
    return f"| {name} | {cycles:,} | {len(launches)} | {pipe} {busy[pipe]:.0%} |"


if __name__ == "__main__":
    main()
