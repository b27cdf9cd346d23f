"""Times ms_ops beside the fastest peers. See docs/performance.md."""

from __future__ import annotations

import argparse
import platform
import re
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

import mindspore as ms
import numpy as np

import cycles
import ms_ops
from benchmarks import (
    attention_workloads,
    beside,
    bev_workloads,
    costs,
    loss_workloads,
    report,
    scenes,
    sparse_layers,
    sparse_workloads,
    voxel_workloads,
    workloads,
)
from benchmarks.processes import OURS, Libraries
from ms_ops.backends import cpu

SCRIPTS = Path(__file__).resolve().parent
BESIDE_PEERS = {
    "targets": workloads.targets,
    "detectors": voxel_workloads.targets,
    "sparse": sparse_workloads.targets,
    "attention": attention_workloads.targets,
    "losses": loss_workloads.targets,
    "bev": bev_workloads.targets,
    "neighbours": workloads.neighbours,
}
PARTS = (*BESIDE_PEERS, "beside", "layers", "growth", "ascend")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--install-peers", action="store_true", help="install the peers from PyPI, then stop")
    add(
        "--peers",
        type=Path,
        default=SCRIPTS.parent / ".venv-peers",
        metavar="DIR",
        help="their environment",
    )
    add("--data", type=Path, metavar="DIR", help="real scans; default: generated scenes")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--only", default="", metavar="TEXT", help="the workloads whose names hold this")
    add("--rounds", type=int, default=1, metavar="N", help="time each N times, and keep the best")
    add("--seed", type=int, default=0)
    add(
        "--out",
        type=Path,
        default=Path("build/benchmark"),
        metavar="DIR",
        help="for the CSV and the chart",
    )
    options = parser.parse_args()
    peers_python = options.peers / "bin" / "python"
    if options.install_peers:
        venv.create(options.peers, with_pip=True, symlinks=True)
        sys.exit(
            subprocess.call(
                [peers_python, "-m", "pip", "install", "-r", SCRIPTS / "benchmarks" / "peers.txt"]
            )
        )
    if set(BESIDE_PEERS) & set(options.parts) and not peers_python.exists():
        sys.exit(f"benchmark: no peers in {options.peers}; run with --install-peers first")
    libraries = Libraries(peers_python, options.rounds)
    try:
        run(options, libraries)
    except (OSError, RuntimeError) as error:
        sys.exit(f"benchmark: {error}")
    finally:
        libraries.close()


def run(options: argparse.Namespace, libraries: Libraries) -> None:
    scans = (
        scenes.load(options.data)
        if options.data
        else scenes.generate(np.random.default_rng(options.seed))
    )
    jobs = workloads.Jobs(scans, options.seed)
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = {
        "processor": models[0] if models else platform.machine(),
        "threads": str(ms_ops.get_num_threads()),
        "instruction set": cpu.instruction_set(),
        "MindSpore": ms.__version__,
        "scenes": "real" if options.data else "generated",
    }
    print(", ".join(f"{name}: {value}" for name, value in machine.items()))

    rows: dict[str, list[report.Row]] = {}
    for part, chosen in BESIDE_PEERS.items():
        if part in options.parts:
            rows[part] = compare([w for w in chosen(jobs) if options.only in w.name], libraries)
            report.print_rows(part.capitalize(), rows[part])
    if "beside" in options.parts:
        beside.print_table(jobs, options.only)
    if "layers" in options.parts:
        sparse_layers.print_shares(sparse_workloads.second(jobs))
    if "growth" in options.parts:
        print_growth(jobs, libraries, options.only)
    if "ascend" in options.parts:
        print("\n### Ascend kernels\n")
        cycles.main([])
    if rows:
        print(
            "\n"
            + ", ".join(f"{name} {v}" for name, v in libraries.versions.items() if name != OURS)
        )
        options.out.mkdir(parents=True, exist_ok=True)
        report.write_csv(
            options.out / "benchmark.csv", sum(rows.values(), []), machine, libraries.versions
        )
        title = "{processor}, {threads} threads, {instruction set}, {scenes} scenes".format_map(
            machine
        )
        report.draw_chart(options.out / "benchmark.png", next(iter(rows.values())), title)
        print(f"wrote benchmark.csv and benchmark.png to {options.out}", file=sys.stderr)


def compare(chosen: Sequence[workloads.Workload], libraries: Libraries) -> list[report.Row]:
    rows = []
    for number, workload in enumerate(chosen, 1):
        print(f"[{number}/{len(chosen)}] {workload.name}", file=sys.stderr)
        rows.append(report.Row(workload, libraries.time(workload.make(), workload.peers)))
    return rows


def print_growth(jobs: workloads.Jobs, libraries: Libraries, only: str) -> None:
    rows = []
    modules = (
        workloads,
        voxel_workloads,
        sparse_workloads,
        attention_workloads,
        bev_workloads,
        loss_workloads,
    )
    for name, make in [each for module in modules for each in module.growth(jobs).items()]:
        if only in name:
            print(f"growth of {name}", file=sys.stderr)
            once, tenfold = (libraries.time(make(n))[OURS] for n in (1, 10))
            times = [report.milliseconds(t.median_ms) for t in (once, tenfold)]
            rows.append(
                [
                    name,
                    *times,
                    f"{tenfold.median_ms / once.median_ms:.1f}",
                    f"{once.peak_mb:.0f}",
                    f"{tenfold.peak_mb:.0f}",
                ]
            )
    header = [
        "Operator",
        "Once, ms",
        "Tenfold, ms",
        "Ratio (at most 15)",
        "Peak MB once",
        "Peak MB tenfold",
    ]
    report.print_table("Growth and memory", header, rows)
    pooled = libraries.time(workloads.with_gradients(jobs.pool(), "pts_feature"))[OURS]
    print(
        f"\n`roiaware_pool3d` with its gradient takes {report.milliseconds(pooled.median_ms)} ms "
        f"and peaks at {pooled.peak_mb:.0f} MB, outputs included (at most 100)."
    )
    report.print_table(
        "Tiny calls",
        ["Operator", "ms_ops, µs", "Bare Custom, µs", "Ratio (at most 2)"],
        costs.tiny_calls(),
    )


if __name__ == "__main__":
    main()
