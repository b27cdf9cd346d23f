"""The benchmark's tables (as Markdown), CSV and chart."""

from __future__ import annotations

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.processes import OURS, Timing
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Row:
    workload: Workload
    timings: dict[str, Timing]

    @property
    def peers(self) -> list[str]:
        """Those that gave our answer, fastest first."""
        timed = [name for name, t in self.timings.items() if name != OURS and not t.problem]
        return sorted(timed, key=lambda name: self.timings[name].median_ms)

    @property
    def ratio(self) -> float:
        if not self.peers:
            return math.nan
        return self.timings[self.peers[0]].median_ms / self.timings[OURS].median_ms


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")


def print_rows(title: str, rows: Sequence[Row]) -> None:
    header = [
        "Workload",
        "ms_ops, ms",
        "Peak MB",
        "Fastest peer, ms",
        "Others, ms",
        "Speed-up",
        "Target",
    ]
    print_table(title, header, [_cells(row) for row in rows])


def _cells(row: Row) -> list[str]:
    ours = row.timings[OURS]
    peers = [f"{name} {milliseconds(row.timings[name].median_ms)}" for name in row.peers]
    problems = [f"{name} {t.problem[:40]}" for name, t in row.timings.items() if t.problem]
    return [
        row.workload.name,
        f"{milliseconds(ours.median_ms)} ±{50 * ours.spread:.0f}%",
        f"{ours.peak_mb:.0f}",
        peers[0] if peers else "none confirms our answer",
        ", ".join(peers[1:] + problems),
        f"{row.ratio:.1f}x",
        f"{row.workload.target:g}x" + ("" if row.ratio >= row.workload.target else ", **missed**"),
    ]


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def write_csv(
    path: Path, rows: Sequence[Row], machine: dict[str, str], versions: dict[str, str]
) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["workload", "library", "version", *vars(Timing()), "time_over_ours", *machine]
        )
        for row in rows:
            for library, timing in row.timings.items():
                ratio = timing.median_ms / row.timings[OURS].median_ms
                name = "ms_ops" if library == OURS else library
                writer.writerow(
                    [
                        row.workload.name,
                        name,
                        versions[library],
                        *vars(timing).values(),
                        ratio,
                        *machine.values(),
                    ]
                )


def draw_chart(path: Path, rows: Sequence[Row], title: str) -> None:
    rows = [row for row in reversed(rows) if row.peers]
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names = [row.workload.name for row in rows]
    colours = ["tab:blue" if row.ratio >= row.workload.target else "tab:orange" for row in rows]
    axes.barh(names, [row.ratio - 1 for row in rows], left=1, color=colours)
    axes.scatter(
        [row.workload.target for row in rows],
        names,
        200,
        "black",
        marker="|",
        label="target",
        zorder=3,
    )
    for name, row in zip(names, rows):
        at = (max(row.ratio, row.workload.target), name)
        axes.annotate(
            f"{row.ratio:.1f}x {row.peers[0]}", at, (5, -3), textcoords="offset points", fontsize=9
        )
    axes.set_xscale("log")
    ratios = [row.ratio for row in rows]
    axes.set(
        xlim=(min([1, *ratios]), 5 * max([10, *ratios])),
        xlabel="speed-up over the fastest peer",
        title=title,
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)
