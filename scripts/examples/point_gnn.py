"""Finds the cars in a LiDAR scan with the published, trained Point-GNN. See docs/examples.md."""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor

import ms_ops
import point_gnn_graph as graph
import point_gnn_network
import streets
from ms_ops.cli import flags
from ms_ops.cli.files import read_points
from ms_ops.cli.table import print_table

TYPICAL_CAR_M = np.array([3.88, 1.5, 1.63])
"""The length, height and width that box codes are relative to."""
LEAST_PROBABILITY, SAME_CAR_IOU = 0.25, 0.01
WIDEST_SCAN_M = 10_000


def read_scan(path: Path, columns: int | None) -> np.ndarray:
    """The finite points, as x, y, z and an intensity from 0 to 1, in float64."""
    scan = read_points(path, columns)
    if scan.shape[1] < 4:
        raise ValueError(f"{path}: the model needs each point's intensity, as a fourth column")
    scan = scan[np.isfinite(scan[:, :4]).all(axis=1), :4].astype(np.float64)
    if not len(scan):
        raise ValueError(f"{path}: no finite point has a finite intensity")
    low, high = scan[:, 3].min(), scan[:, 3].max()
    if low < 0 or high > 255:
        raise ValueError(
            f"{path}: the fourth column runs from {low:g} to {high:g}, but an intensity is from "
            "0 to 1, or to 255; is --columns right?"
        )
    width = np.ptp(scan[:, :3], axis=0).max()
    if width > WIDEST_SCAN_M:
        raise ValueError(
            f"{path}: the points span {width:g}, but a scan is in metres and spans at most "
            f"{WIDEST_SCAN_M}"
        )
    if high > 1:
        print(f"{path}: intensities reach {high:g}, so they are divided by 255", file=sys.stderr)
        scan[:, 3] /= 255
    return scan


def detect(network: point_gnn_network.PointGnn, scan: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cars of a scan with x ahead, y to the left and z up, and their scores, best first."""
    # The network sees only offsets, and map coordinates would not fit float32.
    origin = np.round(np.median(scan[:, :3], axis=0))
    x, y, z = (scan[:, :3] - origin).T
    points = np.column_stack([scan[:, 3], -y, -z, x]).astype(np.float32)
    xyz = points[:, 1:].copy()
    vertices = graph.pick_vertices(xyz)
    edges = (
        *graph.connect(xyz, vertices, graph.POINT_RADIUS_M),
        *graph.connect(vertices, vertices, graph.VERTEX_RADIUS_M),
    )
    probabilities, codes = (t.asnumpy() for t in network(*map(Tensor, (points, vertices, *edges))))
    likely = probabilities > LEAST_PROBABILITY
    boxes, scores = merge(decode(codes, vertices)[likely], probabilities[likely].astype(float))
    boxes[:, :3] += origin
    return boxes, scores


def decode(codes: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Box codes `[V, 2, 7]` in the camera's frame, as our boxes with z at the bottom."""
    right, down, ahead = np.moveaxis(vertices[:, None] + codes[..., :3] * TYPICAL_CAR_M, -1, 0)
    length, height, width = np.moveaxis(np.exp(codes[..., 3:6]) * TYPICAL_CAR_M, -1, 0)
    # The camera's angle runs clockwise from its x, and that of a front view starts a quarter on.
    angle = codes[..., 6] * np.pi / 4 + [0, np.pi / 2]
    return np.stack([ahead, -right, -down, length, width, height, np.pi / 2 - angle], axis=-1)


def merge(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each survivor of NMS and the boxes that it suppressed become their median.

    Its score is the survivor's, plus each other's times its IoU with the median.
    """
    merged, totals = [], []
    free = np.ones(len(boxes), bool)
    for best in ms_ops.nms3d(boxes, scores, SAME_CAR_IOU):
        free[best] = False
        others = free & (ms_ops.boxes_iou_bev(boxes[best, None], boxes)[0] > SAME_CAR_IOU)
        free &= ~others
        median = np.median(np.vstack([boxes[best], boxes[others]]), axis=0)
        overlaps = ms_ops.boxes_iou3d(median[None], boxes[others], z_origin="bottom")[0]
        merged.append(median)
        totals.append(scores[best] + overlaps @ scores[others])
    order = np.argsort(np.negative(totals), kind="stable")
    return np.reshape(merged, (-1, 7))[order], np.array(totals)[order]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--weights", type=Path, required=True, metavar="FILE", help="the authors' model, as .npz")
    flags.add_scan(parser, "a scan: x, y, z, intensity, ...", required=True)
    add("--plot", type=Path, metavar="FILE.png", help="draw the cars found (needs matplotlib)")
    add("--json", action="store_true", help="print only the boxes and their scores")
    add("--pynative", action="store_true", help="run eagerly, not as a graph")
    options = parser.parse_args(argv)
    try:
        run(options)
    except (OSError, ValueError) as error:
        sys.exit(f"point_gnn: {error}")


def run(options: argparse.Namespace) -> None:
    flags.check_plot(options.plot)
    ms.set_context(mode=ms.PYNATIVE_MODE if options.pynative else ms.GRAPH_MODE)
    scan = read_scan(options.points, options.columns)
    network = point_gnn_network.load(options.weights)
    start = time.perf_counter()
    boxes, scores = detect(network, scan)
    seconds = time.perf_counter() - start
    if options.plot:
        streets.draw(scan, boxes, scores, options.plot, "Point-GNN's cars, with their scores")
    if options.json:
        print(json.dumps({"boxes": boxes.tolist(), "scores": scores.tolist()}))
        return
    print(f"{len(scan):,} points, {len(boxes)} boxes, {seconds:.1f} s\n")
    rows = [[f"{value:.2f}" for value in row] for row in np.column_stack([boxes, scores])]
    print_table(["x", "y", "z", "dx", "dy", "dz", "yaw", "score"], rows)


if __name__ == "__main__":
    main()
