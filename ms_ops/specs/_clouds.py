"""Point clouds for the samples of the sampling and neighbour operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

Cloud = Callable[[np.random.Generator, int, int], np.ndarray]
"""From a generator, a batch size and a point count to `[B, N, 3]`."""


def scattered(rng: np.random.Generator, batch: int, count: int) -> np.ndarray:
    return rng.uniform(-1, 1, (batch, count, 3))


def lattice(rng: np.random.Generator, batch: int, count: int) -> np.ndarray:
    """Draws from 27 places, so that points coincide and distances tie exactly in every type."""
    return rng.integers(-1, 2, (batch, count, 3)) / 2


def dirty(rng: np.random.Generator, batch: int, count: int) -> np.ndarray:
    """Every third point is not finite, the first among them."""
    points = scattered(rng, batch, count)
    for turn, index in enumerate(range(0, count, 3)):
        points[:, index, turn % 3] = (np.nan, np.inf, -np.inf, np.nan)[turn % 4]
    return points


def dwindling(rng: np.random.Generator, batch: int, count: int) -> np.ndarray:
    """`dirty`, but the last cloud has no finite point and the one before it has two."""
    points = dirty(rng, batch, count)
    points[-1, :, 1] = np.nan
    points[-2, 3:, 2] = np.inf
    return points


def vast(rng: np.random.Generator, batch: int, count: int) -> np.ndarray:
    """Finite in float32, but many squared distances there overflow, and some round to 0."""
    return scattered(rng, batch, count) * rng.choice([1e-30, 1, 1e25, 3e38], (batch, count, 1))


def stacked(cloud: Cloud, rng: np.random.Generator, counts: Sequence[int]) -> np.ndarray:
    """`[sum(counts), 3]`: the first rows of each cloud of a batch."""
    batch = cloud(rng, len(counts), max(counts))
    return np.concatenate([points[:count] for points, count in zip(batch, counts)])
