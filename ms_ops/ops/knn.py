"""Nearest neighbours."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def knn(k: int, xyz: Array, center_xyz: Array | None = None, transposed: bool = False) -> Array:
    """The `k` points nearest to each centre."""
    return call("knn", (xyz, xyz if center_xyz is None else center_xyz), (k, transposed))


def three_nn(target: Array, source: Array) -> tuple[Array, Array]:
    """The distances and indices of the three source points nearest to each target."""
    return call("three_nn", (target, source), ())
