"""Random numbers that come out the same when `recompute` runs a Cell for the second time."""

from __future__ import annotations

from functools import lru_cache

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ms_ops._mindspore.graphs import EagerOnly, compiling, tracing
from ms_ops._mindspore.names import private

# Far more draws than one step of training makes before its gradient replays them.
_REMEMBERED_DRAWS = 2**14


def uniform_like(values: Tensor) -> Tensor:
    """float32 from [0, 1), which `mindspore.set_seed` makes repeatable."""

    def in_graph() -> Tensor:  # A graph never recomputes a random operator.
        return ops.rand_like(values, dtype=ms.float32)

    if compiling():
        return in_graph()
    return _eagerly(values)


@EagerOnly
def _eagerly(values: Tensor) -> Tensor:
    """`recompute` rewinds only the default generator, which no random operator of the CPU follows.

    So that generator's position names the draw, and the stream that `set_seed` governs seeds it.
    """
    if tracing():
        return ops.rand_like(values, dtype=ms.float32)
    position = private("advance_generator")(Tensor(4, ms.int64))
    seeds = _seeds_at(ms.get_seed(), *(int(each.asnumpy()) for each in position))
    # It is drawn even in a replay, so that the stream never depends on what is remembered.
    fresh = int.from_bytes(ops.rand(4).asnumpy().tobytes(), "little")
    if not seeds:
        seeds.append(fresh)
    return Tensor.from_numpy(np.random.default_rng(seeds).random(values.shape, np.float32))


@lru_cache(_REMEMBERED_DRAWS)
def _seeds_at(*position: int | None) -> list[int]:
    """Where the seed of the first draw at this position is kept."""
    return []
