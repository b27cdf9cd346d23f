"""Run a detector's second stage on a scan, as one graph-mode network."""

from __future__ import annotations

import argparse
import json
import math
from pathlib import Path

import numpy as np

import ms_ops
from ms_ops import selection
from ms_ops.backends import cpu
from ms_ops.cli import files, flags
from ms_ops.cli.demo import network, scene
from ms_ops.cli.table import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_scan(parser, "a scan: x, y, z, ...")
    flags.add_boxes(parser, "its objects")
    add = parser.add_argument
    add("--plot", type=Path, metavar="FILE.png", help="draw the result (needs matplotlib)")
    add("--json", action="store_true", help="print only the backend and the points in each box")


def run(options: argparse.Namespace) -> int:
    flags.check_plot(options.plot)
    street = _read_scene(options)
    backend = ms_ops.get_backend()
    timed = network.Stopwatch(enabled=not options.json)
    result = network.run(street, timed)
    counts = network.count_points(street.points, street.objects)
    if options.plot:
        from ms_ops.cli.demo import plot

        plot.draw(street, result, options.plot)
    if options.json:
        print(json.dumps({"backend": backend, "points_per_box": counts}))
    else:
        _report(street, result, counts, timed)
    return 0


def _read_scene(options: argparse.Namespace) -> scene.Scene:
    if options.points is None:
        if options.boxes is not None or options.columns is not None:
            raise ValueError("--boxes and --columns describe a scan: give it with --points")
        return scene.prepare(*scene.generate_street())
    scan = files.read_points(options.points, options.columns)
    return scene.prepare(scan, None if options.boxes is None else files.read_boxes(options.boxes))


def _report(
    street: scene.Scene, result: network.Result, counts: list[int], timed: network.Stopwatch
) -> None:
    backend = selection.current_backend()
    print(f"backend: {backend.name}" + (f" ({backend.soc})" if backend.soc else ""))
    if backend.name == "cpu":
        print(f"instruction set: {cpu.instruction_set()}, threads: {ms_ops.get_num_threads()}")
    else:
        print("instruction set: none, since the CPU kernels are not in use")
    print(
        f"{len(street.points):,} points, {len(street.proposals)} proposals, "
        f"{len(result.boxes)} kept\n"
    )
    columns = ["x", "y", "z", "dx", "dy", "dz", "yaw"]

    def cells(box: np.ndarray) -> list[str]:
        return [f"{value:.2f}" for value in (*(box[:3] + street.origin), *box[3:])]

    if counts:
        rows = [
            [i, *cells(box), count] for i, (box, count) in enumerate(zip(street.objects, counts))
        ]
        print_table(["given box", *columns, "points"], rows)
        print()
    filled = (result.voxels[..., 0] > 0).sum(axis=(1, 2, 3))
    voxels = math.prod(network.VOXELS)
    print_table(
        ["kept box", *columns, "score", "voxels filled", "points grouped"],
        [
            [
                i,
                *cells(box),
                f"{result.scores[i]:.2f}",
                f"{filled[i]}/{voxels}",
                int(result.groups[i, :, 0].sum()),
            ]
            for i, box in enumerate(result.boxes)
        ],
    )
    print()
    print_table(["stage", "ms"], [[name, f"{1e3 * s:.2f}"] for name, s in timed.seconds.items()])
