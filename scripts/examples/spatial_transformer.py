"""A spatial transformer learns to find and straighten a letter before it is read.

`rotate` turns the training images in dataset workers, where it runs on NumPy arrays.
"""

from __future__ import annotations

from collections.abc import Sequence

import mindspore as ms
import numpy as np
from mindspore import Tensor, dataset, nn, ops

import ms_ops
import training

LETTERS = ["#..|#..|###", "###|.#.|.#.", "#.#|###|#.#", "#.#|#.#|###", "##.|.#.|.##", ".#.|###|.#."]
SIDE, CROP, BATCH = 32, 12, 64


def identity_grid(side: int) -> np.ndarray:
    """`[side * side, 3]`: each pixel's x, y and 1."""
    steps = (np.arange(side, dtype=np.float32) + 0.5) / side * 2 - 1
    return np.stack([*np.meshgrid(steps, steps), np.ones((side, side), np.float32)], -1).reshape(
        -1, 3
    )


def generate(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Images `[count, 1, SIDE, SIDE]` of one small, skewed, nearly upright letter, and labels."""
    glyphs = np.array(
        [[[c == "#" for c in row] for row in letter.split("|")] for letter in LETTERS], np.float32
    )
    labels = rng.integers(len(LETTERS), size=count, dtype=np.int32)
    linear = np.eye(2) * rng.uniform(2.2, 3, (count, 1, 1)) + rng.normal(0, 0.3, (count, 2, 2))
    grid = (identity_grid(SIDE)[:, :2] - rng.uniform(-0.45, 0.45, (count, 1, 2))) @ linear
    images = ms_ops.grid_sample(glyphs[labels, None], grid.reshape(count, SIDE, SIDE, 2), "nearest")
    return images + rng.normal(0, 0.1, images.shape).astype(np.float32), labels


def turn_at_random(image: np.ndarray) -> np.ndarray:
    # The image seeds its own turn, so that a run does not depend on which worker gets it.
    turns = np.random.default_rng(image.view(np.uint32).sum()).integers(4)
    return ms_ops.rotate(image, 90 * turns, axes=(1, 2))


class Reader(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.locate = nn.SequentialCell(
            training.mlp(SIDE * SIDE, 64), nn.Dense(64, 6, "zeros", "zeros")
        )
        self.read = nn.SequentialCell(
            training.mlp(CROP * CROP, 128, 64), nn.Dense(64, len(LETTERS))
        )
        self.whole_image = Tensor([0.8, 0, 0, 0, 0.8, 0], ms.float32)
        self.pixels = Tensor(identity_grid(CROP).T.copy())

    def construct(self, images: Tensor) -> Tensor:
        affine = self.whole_image + 0.1 * self.locate(images.flatten(start_dim=1))
        grid = ops.matmul(affine.reshape(-1, 3), self.pixels).reshape(-1, 2, CROP, CROP)
        crops = ms_ops.grid_sample(images, grid.permute(0, 2, 3, 1))
        return self.read(crops.flatten(start_dim=1))


def accuracy(reader: Reader) -> float:
    images, labels = generate(1024, np.random.default_rng(1))
    turned = np.stack([turn_at_random(image) for image in images])
    return float(np.mean(reader(Tensor(turned)).asnumpy().argmax(1) == labels))


def main(argv: Sequence[str] | None = None) -> list[float]:
    options = training.parser(__doc__, steps=3000).parse_args(argv)
    training.start(options)
    reader = Reader()
    before = accuracy(reader)
    data = generate(min(options.steps * BATCH, 32_768), np.random.default_rng(0))
    batches = (
        dataset.NumpySlicesDataset(data, ["image", "label"], shuffle=False)
        .map(turn_at_random, "image", num_parallel_workers=2, python_multiprocessing=True)
        .batch(BATCH)
        .repeat()
        .create_tuple_iterator(num_epochs=1, output_numpy=True)
    )
    loss = nn.WithLossCell(reader, nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean"))
    losses = training.fit(training.TrainStep(loss, options.steps, 3e-3), batches, options.steps)
    print(f"held-out accuracy: {before:.3f} before, {accuracy(reader):.3f} after")
    return losses


if __name__ == "__main__":
    main()
