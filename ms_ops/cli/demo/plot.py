"""Draws the demo's result. Seen from above, the way ahead is up."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ms_ops.cli.demo.network import Result
from ms_ops.cli.demo.scene import Scene

_SHOWN_BOXES = 6
_HEIGHTS: dict[str, Any] = {"cmap": "viridis", "vmin": 0, "vmax": 2.2}


def draw(scene: Scene, result: Result, path: Path) -> None:
    figure = Figure(figsize=(12, 7.2), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(3, 2))[0]
    _draw_scan(left.subplots(), scene, result)

    panels = right.subplots(_SHOWN_BOXES, 3, width_ratios=(2, 2, 1.1))
    for panel in panels.flat:
        panel.set(xticks=[], yticks=[], facecolor="0.94")
    for panel, title in zip(panels[0], ("voxels, from the side", "voxels, from above", "map crop")):
        panel.set_title(title, fontsize=10)
    fullest = np.argsort(-result.voxels[..., 0].sum(axis=(1, 2, 3)), kind="stable")[:_SHOWN_BOXES]
    for index, (side, above, crop) in zip(sorted(fullest), panels):
        heights = np.ma.masked_where(
            result.voxels[index, ..., 0] == 0, result.voxels[index, ..., 1]
        )
        side.imshow(heights.max(axis=1).T, origin="lower", **_HEIGHTS)
        above.imshow(heights.max(axis=2).T, origin="lower", **_HEIGHTS)
        cover, height = result.crops[index, :2]
        crop.imshow(np.ma.divide(height, np.ma.masked_less(cover, 0.2)), **_HEIGHTS)
        side.set_ylabel(f"box {index}")
    for panel in panels[len(fullest) :].flat:
        panel.set_visible(False)
    figure.savefig(path, dpi=100)


def _draw_scan(axes: Axes, scene: Scene, result: Result) -> None:
    x, y, _ = scene.points.T
    dots = axes.scatter(y, x, 1.5, scene.features[:, 1], linewidths=0, **_HEIGHTS)
    axes.plot(*outlines(scene.proposals), color="0.55", linewidth=0.3, alpha=0.6, label="proposals")
    axes.plot(*outlines(result.boxes), color="crimson", linewidth=1.3, label="kept by NMS")
    for index, box in enumerate(result.boxes):
        axes.annotate(
            str(index),
            (box[1] - box[4] / 2, box[0]),
            (5, 0),
            textcoords="offset points",
            color="crimson",
        )
    centre_x, centre_y, half = scene.bev_window
    axes.set(
        xlim=(centre_y + half, centre_y - half),
        ylim=(centre_x - half, centre_x + half),
        aspect="equal",
        xlabel="y (m)",
        ylabel="x (m)",
        title=f"{len(x):,} points, {len(scene.proposals)} proposals, {len(result.boxes)} kept",
    )
    axes.legend(loc="upper left")
    axes.figure.colorbar(dots, label="height (m)", shrink=0.5)


@np.errstate(all="ignore")  # A box that is not finite is not drawn.
def outlines(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The y and x of every box's outline as one line, broken by NaN."""
    along = np.array([1, 1, -1, -1, 1, np.nan]) * boxes[:, 3:4] / 2
    across = np.array([1, -1, -1, 1, 1, np.nan]) * boxes[:, 4:5] / 2
    cos, sin = np.cos(boxes[:, 6:]), np.sin(boxes[:, 6:])
    x = boxes[:, :1] + along * cos - across * sin
    y = boxes[:, 1:2] + along * sin + across * cos
    return y.ravel(), x.ravel()
