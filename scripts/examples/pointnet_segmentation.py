"""PointNet++ labels each point of a generated scene as floor, ball, pole or wall.

Data-parallel: msrun --worker_num=2 --local_worker_num=2 --master_addr=127.0.0.1 --join=True THIS
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

import ms_ops
import training

CLASSES, POINTS_PER_CLASS, BATCH = 4, 128, 8


def generate(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points `[count, N, 3]` and their labels `[count, N]`."""
    u, v = rng.uniform(-1, 1, (2, count, POINTS_PER_CLASS))
    around = np.stack([np.cos(np.pi * u), np.sin(np.pi * u), 0 * u], -1)
    up = (v[..., None] + 1) * [0, 0, 1]
    heading = rng.uniform(0, np.pi, (count, 1))
    floor = np.stack([u, v, 0 * u], -1)
    ball = 0.2 * (around * np.sqrt(1 - v**2)[..., None] + up)
    pole = 0.05 * around + 0.3 * up
    wall = 0.3 * np.stack([u * np.cos(heading), u * np.sin(heading), v + 1], -1)
    things = [
        thing + rng.uniform(-0.8, 0.8, (count, 1, 3)) * [1, 1, 0] for thing in (ball, pole, wall)
    ]
    points = np.concatenate([floor, *things], axis=1)
    order = rng.permutation(points.shape[1])
    labels = np.tile(order // POINTS_PER_CLASS, (count, 1))
    return (points[:, order] + rng.normal(0, 0.005, points.shape)).astype(
        np.float32
    ), labels.astype(np.int32)


class Abstract(nn.Cell):
    """Samples centres, and sums up the points near each. Features are `[B, C, N]`."""

    def __init__(self, centres: int, radius: float, *widths: int) -> None:
        super().__init__()
        self.centres = centres
        self.group = ms_ops.nn.QueryAndGroup(radius, 16, normalize_xyz=True)
        self.mlp = training.mlp(*widths)

    def construct(self, xyz: Tensor, features: Tensor | None) -> tuple[Tensor, Tensor]:
        picks = ms_ops.furthest_point_sample(xyz, self.centres)
        centres = ms_ops.gather_points(xyz.swapaxes(1, 2), picks).swapaxes(1, 2)
        grouped = self.group(xyz, centres, features)
        return centres, self.mlp(grouped.permute(0, 2, 3, 1)).amax(2).swapaxes(1, 2)


def spread(fine_xyz: Tensor, coarse_xyz: Tensor, coarse_features: Tensor) -> Tensor:
    """Carries features from the centres back to the points, weighted by nearness."""
    distance, nearest = ms_ops.three_nn(fine_xyz, coarse_xyz)
    nearness = 1 / (distance + 1e-8)
    return ms_ops.three_interpolate(
        coarse_features, nearest, nearness / nearness.sum(2, keepdims=True)
    )


class PointNet2(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.near, self.far = Abstract(128, 0.15, 3, 32, 32), Abstract(32, 0.35, 35, 64, 64)
        self.merge, self.classify = training.mlp(96, 64), nn.Dense(64, CLASSES)

    def construct(self, xyz: Tensor) -> Tensor:
        xyz1, features1 = self.near(xyz, None)
        xyz2, features2 = self.far(xyz1, features1)
        both = ops.cat((features1, spread(xyz1, xyz2, features2)), 1)
        merged = self.merge(both.swapaxes(1, 2)).swapaxes(1, 2)
        return self.classify(spread(xyz, xyz1, merged).swapaxes(1, 2)).reshape(-1, CLASSES)


class Loss(nn.Cell):
    def __init__(self, network: PointNet2) -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self.entropy = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")

    def construct(self, xyz: Tensor, labels: Tensor) -> Tensor:
        return self.entropy(self.network(xyz), labels.reshape(-1))


def accuracy(network: PointNet2) -> float:
    points, labels = generate(32, np.random.default_rng(1))
    return float(np.mean(network(Tensor(points)).asnumpy().argmax(1) == labels.ravel()))


def main(argv: Sequence[str] | None = None) -> list[float]:
    parser = training.parser(__doc__, steps=1500)
    parser.add_argument("--save", metavar="FILE.ckpt", help="write the trained weights")
    options = parser.parse_args(argv)
    training.start(options)
    rank, workers = training.join_workers()
    network = PointNet2()
    reduce = training.averaging(network, workers)

    # Every worker draws the same scenes, and takes its share of each batch.
    rng = np.random.default_rng(0)
    batches = ([part[rank::workers] for part in generate(BATCH, rng)] for _ in itertools.count())
    before = accuracy(network)
    losses = training.fit(
        training.TrainStep(Loss(network), options.steps, 5e-3, reduce), batches, options.steps
    )
    print(f"held-out accuracy: {before:.3f} before, {accuracy(network):.3f} after")
    if options.save and rank == 0:
        ms.save_checkpoint(network, options.save)
    return losses


if __name__ == "__main__":
    main()
