"""A two-stage detector's head learns how well each proposal fits a car.

The number of points changes with every scan, and one dynamic-shape graph serves them all.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

import ms_ops
import streets
import training
from ms_ops.cli import flags
from ms_ops.cli.files import local_origin, read_points

VOXELS, CHANNELS = (10, 6, 3), 4


class Head(nn.Cell):
    """From a scan and its proposals to those that survive NMS, each with a predicted IoU."""

    def __init__(self) -> None:
        super().__init__()
        self.describe = training.mlp(1, CHANNELS)
        self.pool = ms_ops.nn.RoIAwarePool3d(VOXELS)
        self.judge = nn.SequentialCell(
            training.mlp(int(np.prod(VOXELS)) * CHANNELS, 128, 64), nn.Dense(64, 1)
        )
        # Pooling a little more than the box shows what it cuts off. Lifting it leaves the road out.
        self.margin = Tensor([0, 0, 0.3, 1.6, 1.2, 0.5, 0], ms.float32)

    def construct(self, points: Tensor, proposals: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        rois = proposals[ms_ops.nms3d(proposals, scores, 0.8)]
        features = self.describe(points[:, 2:] * 0.3) + 0.5
        pooled = self.pool(rois + self.margin, points, features)
        return rois, ops.sigmoid(self.judge(pooled.flatten(start_dim=1))[:, 0])


class Loss(nn.Cell):
    def __init__(self, head: Head) -> None:
        super().__init__(auto_prefix=False)
        self.head = head

    def construct(self, points: Tensor, proposals: Tensor, scores: Tensor, cars: Tensor) -> Tensor:
        rois, predicted = self.head(points, proposals, scores)
        target = ms_ops.boxes_iou3d(rois, cars, z_origin="bottom").amax(1)
        return ((predicted - target) ** 2).mean()


def any_size(*widths: int) -> list[Tensor]:
    """Inputs with any number of rows of these widths; 0 means a vector."""
    return [Tensor(shape=[None, width] if width else [None], dtype=ms.float32) for width in widths]


def iou_error(head: Head) -> float:
    rng, errors = np.random.default_rng(1), []
    for _ in range(10):
        *inputs, cars = map(Tensor, streets.training_batch(*streets.generate(rng), rng))
        rois, predicted = head(*inputs)
        target = ms_ops.boxes_iou3d(rois, cars, z_origin="bottom").asnumpy().max(1)
        errors.append(np.abs(predicted.asnumpy() - target).mean())
    return float(np.mean(errors))


def detect(head: Head, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tries cars wherever something stands, then nudges the best ones while their score rises."""
    rng = np.random.default_rng(0)
    proposals = streets.anchors(points, 3000, rng)
    for scale in (0.8, 0.5, 0.3, 0.2):
        outputs = head(
            Tensor(points), Tensor(proposals), Tensor(np.ones(len(proposals), np.float32))
        )
        rois, predicted = (output.asnumpy() for output in outputs)
        best = ms_ops.nms3d(rois, predicted, 0.05, max_output=40)
        proposals = np.vstack(
            [rois[best], streets.jitter(np.repeat(rois[best], 40, axis=0), scale, rng)]
        )
    found = best[predicted[best] > 0.65]
    return rois[found], predicted[found]


def main(argv: Sequence[str] | None = None) -> list[float]:
    parser = training.parser(__doc__, steps=3000)
    flags.add_scan(parser, "find the cars in this scan")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the cars found")
    parser.add_argument("--export", metavar="FILE.mindir", help="write the trained head")
    options = parser.parse_args(argv)
    try:
        flags.check_plot(options.plot)
        scan = read_points(options.points, options.columns) if options.points else None
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    training.start(options)

    rng, head = np.random.default_rng(0), Head()
    scenes = [streets.generate(rng) for _ in range(min(options.steps, 400))]
    step = training.TrainStep(Loss(head), options.steps, 2e-3)
    head.set_inputs(*any_size(3, 7, 0))
    step.set_inputs(*any_size(3, 7, 0, 7))
    before = iou_error(head)
    losses = training.fit(
        step,
        (streets.training_batch(*scene, rng) for scene in itertools.cycle(scenes)),
        options.steps,
    )
    print(f"held-out IoU error: {before:.3f} before, {iou_error(head):.3f} after")
    print(f"graphs compiled for training: {len(step.compile_cache)}")

    if options.export:
        ms.export(head, *any_size(3, 7, 0), file_name=options.export, file_format="MINDIR")
    if options.points or options.plot:
        scan = streets.generate(rng)[0] if scan is None else scan
        origin = local_origin(scan)
        points = streets.level(scan[:, :3] - origin)
        cars, confidence = detect(head, points)
        for car, value in zip(cars, confidence):
            x, y = car[:2] + origin[:2]
            print(f"car at x={x:.1f} y={y:.1f} yaw={car[6] % np.pi:.2f}: {value:.2f}")
        if options.plot:
            streets.draw(points, cars, confidence, options.plot, "Cars, with their predicted IoU")
    return losses


if __name__ == "__main__":
    main()
