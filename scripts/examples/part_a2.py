"""The anchor-free Part-A2 learns to find cars: on generated streets, or in one given scan.

Data-parallel: msrun --worker_num=2 --local_worker_num=2 --master_addr=127.0.0.1 --join=True THIS
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, dataset

import ms_ops
import part_a2_data as data
import streets
import training
from ms_ops.cli import flags
from ms_ops.cli.files import read_boxes, read_points
from part_a2_network import Loss, PartA2

STREET_STEPS, SCAN_STEPS, HELD_OUT = 1400, 300, 40
LEAST_POINTS, LEAST_SCORE = 10, 0.3
COLUMNS = ["features", "indices", "points", "weights", "parts", "codes", "cars"]

Scene = tuple[np.ndarray, np.ndarray]
"""A scan and its cars."""


def any_rows(arrays: Sequence[np.ndarray]) -> list[Tensor]:
    return [Tensor(shape=[None, each.shape[1]], dtype=Tensor(each).dtype) for each in arrays]


def detect(network: PartA2, scan: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and their scores, best first."""
    outputs = network.set_train(False)(*map(Tensor, data.voxels(scan)))
    boxes, scores = (output.asnumpy() for output in outputs)
    kept = ms_ops.nms3d(boxes, scores, 0.1)
    kept = kept[scores[kept] >= LEAST_SCORE]
    return boxes[kept], scores[kept]


def evaluate(network: PartA2, scenes: Sequence[Scene]) -> tuple[np.ndarray, int]:
    """The best 3D IoU of each car that the scanner can see, and how many boxes fit no car."""
    best, strays = [], 0
    for scan, cars in scenes:
        ious = ms_ops.boxes_iou3d(cars, detect(network, scan)[0], z_origin="bottom")
        points = ms_ops.points_in_boxes_all(scan[None, :, :3], cars[None])[0].sum(0)
        best += list(ious.max(1, initial=0)[points >= LEAST_POINTS])
        strays += int((ious.max(0) < 0.5).sum())
    return np.array(best), strays


def given_scene(options: argparse.Namespace) -> Scene | None:
    flags.check_plot(options.plot)
    if options.steps is not None and options.steps < 1:
        raise ValueError(f"--steps must be at least 1, got {options.steps}")
    if options.save and not options.save.parent.is_dir():
        raise ValueError(f"--save: there is no folder {options.save.parent}")
    if (options.points is None) != (options.boxes is None):
        raise ValueError("to fit a scan, give both --points and --boxes")
    if options.points is None:
        return None
    scan, cars = read_points(options.points, options.columns), read_boxes(options.boxes)
    if not (np.isfinite(cars).all() and (cars[:, 3:6] > 0).all()):
        raise ValueError(f"{options.boxes}: every box must be finite, with positive sizes")
    inside = ms_ops.points_in_boxes_all(data.voxels(scan)[2][None], cars[None])
    if inside.sum(1).max(initial=0) < LEAST_POINTS:
        raise ValueError(
            f"{options.boxes}: no box holds {LEAST_POINTS} of the scan's voxels; both must be in "
            f"metres, within {data.REACH[0]} m of the origin and {data.REACH[2]} m of z = 0"
        )
    return scan, cars


def main(argv: Sequence[str] | None = None) -> list[float]:
    parser = training.parser(__doc__, steps=None)
    flags.add_scan(parser, "fit this scan instead")
    flags.add_boxes(parser, "the scan's cars")
    parser.add_argument("--save", type=Path, metavar="FILE.ckpt", help="keep the checkpoint")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the cars found")
    options = parser.parse_args(argv)
    try:
        scene = given_scene(options)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    training.start(options)
    rank, workers = training.join_workers()

    steps = options.steps or (SCAN_STEPS if scene else STREET_STEPS)
    source = data.OneScan(steps, *scene) if scene else data.Streets(steps, rank)
    rng = np.random.default_rng(0)
    scenes = [scene] if scene else [streets.generate(rng) for _ in range(min(steps, HELD_OUT))]
    network, inputs = PartA2(), any_rows(source[0])
    network.set_inputs(*inputs[:3])
    before = evaluate(network, scenes)[0]

    step = training.TrainStep(Loss(network), steps, 6e-3, training.averaging(network, workers))
    step.set_train().set_inputs(*inputs)
    batches = dataset.GeneratorDataset(source, COLUMNS, num_parallel_workers=2, shuffle=False)
    losses = training.fit(
        step, batches.create_tuple_iterator(num_epochs=1, output_numpy=True), steps
    )
    if rank > 0:
        return losses

    reloaded = PartA2()
    with tempfile.TemporaryDirectory() as folder:
        file = str((options.save or Path(folder, "part_a2")).with_suffix(".ckpt"))
        ms.save_checkpoint(network, file)
        ms.load_checkpoint(file, reloaded)
    reloaded.set_inputs(*inputs[:3])
    after, strays = evaluate(reloaded, scenes)
    print(
        f"{'the scan' if scene else 'held-out'}: recall of {len(after)} cars at an IoU of 0.5: "
        f"{np.mean(before >= 0.5):.3f} before, {np.mean(after >= 0.5):.3f} after, "
        f"from the reloaded checkpoint; {strays} other boxes"
    )
    if scene:
        print("each car's IoU:", *(f"{iou:.2f}" for iou in after))
    if options.plot:
        scan = scenes[0][0]
        streets.draw(scan, *detect(reloaded, scan), options.plot, "Cars, with their scores")
    return losses


if __name__ == "__main__":
    main()
