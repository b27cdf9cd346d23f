"""The check, while a graph runs, that two sparse tensors can be added."""

from __future__ import annotations

from typing import Any

import numpy as np

from ms_ops.schema import Ints, OpSpec, Output, Ranks, Sample, Signature


def _describe(ranks: Ranks) -> Signature:
    inputs = {"indices": Ints("N D"), "other_indices": Ints("N D")}
    return Signature("same_sites", inputs, {"same": Output("1", "int32")})


def _sample(name: str, rows: int, other_type: str) -> Sample:
    def draw(rng: np.random.Generator) -> dict[str, Any]:
        indices = rng.integers(9, size=(rows, 4), dtype=np.int32)
        return {"indices": indices, "other_indices": indices.astype(other_type)}

    return Sample(name, draw)


SAME_SITES = OpSpec(
    "same_sites",
    ("indices", "other_indices"),
    _describe,
    samples=[_sample("two_types", 33, "int64"), _sample("no_rows", 0, "int32")],
    forms=[((2, 2),)],
    host_only=True,
)
