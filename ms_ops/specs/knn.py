"""Nearest neighbours: any number of them, or three with their distances."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ms_ops.schema import (
    MEASURE,
    Floats,
    OpSpec,
    Output,
    Points,
    Signature,
)
from ms_ops.specs import _arguments as check


def _describe_knn(ranks: Sequence[int], k: Any, transposed: Any) -> Signature:
    attrs = {"k": check.integer("k", k, 1), "transposed": check.flag("transposed", transposed)}
    if transposed:
        inputs = {"xyz": Floats("B 3 N"), "center_xyz": Floats("B 3 M")}
    else:
        inputs = {"xyz": Points("B N"), "center_xyz": Points("B M")}
    return Signature("knn", inputs, {"indices": Output(f"B {k} M", "int32")}, attrs, picks_from="N")


def _describe_three_nn(ranks: Sequence[int]) -> Signature:
    return Signature(
        "three_nn",
        {"target": Points("B N"), "source": Points("B M")},
        {"distance": Output("B N 3", MEASURE), "indices": Output("B N 3", "int32")},
        picks_from="M",
    )


KNN = OpSpec("knn", ("xyz", "center_xyz"), _describe_knn)
THREE_NN = OpSpec("three_nn", ("target", "source"), _describe_three_nn)
