"""The sparse tensor: an object eagerly, and a plain dict of the same items in a graph.

A dict is the only container with names whose Tensors keep their gradient there. MindSpore compiles
the functions here, so they keep to the Python that it can parse.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ms_ops import selection
from ms_ops._mindspore.graphs import CompileTime, compiling, tracing
from ms_ops._mindspore.objects import EagerObject, as_dict_in_graphs
from ms_ops._mindspore.precision import never_rewritten
from ms_ops.arguments import plain_each
from ms_ops.nn._base import differ
from ms_ops.ops.sparse import same_sites, sparse_to_dense, submanifold_rules
from ms_ops.sparse.norm import rectified_sum
from ms_ops.specs._sites import Sides, grid

Sparse = Any
"""A `SparseConvTensor`, or its dict in a graph."""

Sites = tuple[Tensor, Sides, str | None]
"""A sparse tensor's indices, spatial shape and lineage."""


class SparseConvTensor(EagerObject):
    """Rows of features at some cells, the sites, of a batch of 2-D or 3-D grids.

    In a graph this call gives a plain dict, so code for both modes reads `x["features"]` and calls
    the functions `replace_feature`, `dense` and `from_dense`. `+` on two with the same sites works
    in both. Build it within the graph: passing it to one raises. A site that is repeated or off its
    grid raises a `RuntimeError`; in a graph that happens in the first layer.

    Args:
        features: `[N, C]`, in float32, float16, bfloat16 or float64. N may be 0.
        indices: `[N, 1 + D]`, int32 or int64: the batch, then the axes of `spatial_shape`. Rows may
            come in any order.
        spatial_shape: The grid's D sides, such as z, y, x; each at most 2^28.
        batch_size: The number of grids. It and `spatial_shape` are constants in a graph.
        indice_dict: Another tensor's, to keep the rules that its layers stored by `indice_key`.

    Example:
        >>> from mindspore import Tensor
        >>> import ms_ops.sparse as spconv
        >>> sites = Tensor([[0, 1, 2], [0, 0, 0]])
        >>> x = spconv.SparseConvTensor(Tensor([[5.0], [7]]), sites, (2, 3), 1)
        >>> (x + x).dense().asnumpy().tolist()
        [[[[14.0, 0.0, 0.0], [0.0, 0.0, 10.0]]]]
    """

    item_names = ("features", "indices", "spatial_shape", "batch_size", "indice_dict")
    why_not_recomputed = (
        "SparseConvTensor: recompute would lose its gradient; pass use_reentrant=False, or "
        "recompute a Cell that takes and returns Tensors"
    )
    why_not_in_graphs = (
        "SparseConvTensor: a graph would take it for a constant, and lose its gradient; "
        "pass features and indices, and build it inside the graph"
    )

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[int],
        batch_size: int,
        *,
        indice_dict: dict[Any, Any] | None = None,
    ) -> None:
        shape, self.batch_size = _checked_grid(spatial_shape, batch_size)
        _check_rows(features, indices, len(shape))
        self.features, self.indices, self.spatial_shape = features, indices, list(shape)
        self.indice_dict = {} if indice_dict is None else indice_dict
        if selection.current_backend().checks_values and not tracing():
            try:
                cell = (1,) * len(shape)
                submanifold_rules(indices.asnumpy(), shape, self.batch_size, cell, cell)
            except RuntimeError as error:
                raise RuntimeError(f"SparseConvTensor:{str(error).partition(':')[2]}") from None

    @property
    def features(self) -> Tensor:
        self.refuse_the_compiler()
        self.refuse_recompute()
        return self._features

    @features.setter
    def features(self, features: Tensor) -> None:
        self._features = features

    def __repr__(self) -> str:
        return (
            f"SparseConvTensor(features={self._features.shape}, "
            f"spatial_shape={self.spatial_shape}, batch_size={self.batch_size})"
        )

    def __add__(self, other: SparseConvTensor | Tensor) -> SparseConvTensor:
        return _sum(self, other)

    def replace_feature(self, features: Tensor) -> SparseConvTensor:
        return replace_feature(self, features)

    def dense(self, channels_first: bool = True) -> Tensor:
        return dense(self, channels_first)

    @classmethod
    def from_dense(cls, x: Tensor) -> SparseConvTensor:
        return from_dense(x)

    def _changed(self, items: dict[str, Any]) -> SparseConvTensor:
        result = object.__new__(type(self))
        result.__dict__ = vars(self).copy()
        for item in items.keys() & self.item_names:
            setattr(result, item, items[item])
        result.spatial_shape = list(result.spatial_shape)
        return result


def _as_dict(
    features: Tensor,
    indices: Tensor,
    spatial_shape: Sequence[int],
    batch_size: int,
    indice_dict: dict[Any, Any] | None = None,
) -> dict[str, Any]:
    """A graph cannot compare sites while it compiles, so it has one more item. `lineage` names the
    windows that led from the first sites to these. It is None if that is not known."""
    if not ops.isconstant((spatial_shape, batch_size)):
        raise TypeError("SparseConvTensor: in a graph, spatial_shape and batch_size are constants")
    shape, batches = _checked_grid(spatial_shape, batch_size)
    _check_rows(features, indices, len(shape))
    return {
        "features": features,
        "indices": indices,
        "spatial_shape": shape,
        "batch_size": batches,
        "indice_dict": {} if indice_dict is None else indice_dict,
        "lineage": "" if indice_dict is None else None,
    }


def _dict_sum(first: dict[Any, Any], second: dict[Any, Any], merge: Any) -> Any:
    return _sum(first, second) if "lineage" in first else merge(first, second)


as_dict_in_graphs(SparseConvTensor, _as_dict, _dict_sum)


@ops.constexpr(check=False)
def _checked_grid(spatial_shape: Any, batch_size: Any) -> tuple[Sides, int]:
    settings = plain_each("SparseConvTensor", spatial_shape=spatial_shape, batch_size=batch_size)
    try:
        return grid(*settings)
    except (TypeError, ValueError) as error:
        raise type(error)(f"SparseConvTensor: {error}") from None


def _check_rows(features: Tensor, indices: Tensor, axes: int) -> None:
    if not isinstance(features, Tensor) or not isinstance(indices, Tensor):
        raise TypeError("SparseConvTensor: features and indices must be Tensors")
    if indices.dtype not in (ms.int32, ms.int64):
        raise TypeError(f"SparseConvTensor: indices must be int32 or int64, got {indices.dtype}")
    if indices.ndim != 2 or differ(indices.shape[1], 1 + axes):
        raise ValueError(
            f"SparseConvTensor: indices must have shape (N, {1 + axes}), the batch and "
            f"{axes} coordinates, got {indices.shape}"
        )
    if features.ndim != 2 or differ(features.shape[0], indices.shape[0]):
        raise ValueError(
            "SparseConvTensor: features must have shape (N, C), a row for each of the indices "
            f"{indices.shape}, got {features.shape}"
        )


def check_sparse(caller: str, x: Any) -> None:
    if compiling():
        if not isinstance(x, dict):
            raise TypeError(f"{caller}: takes a SparseConvTensor that was built inside the graph")
    elif isinstance(x, dict):
        raise TypeError(f"{caller}: got a dict; build a SparseConvTensor from a graph's items")
    elif not isinstance(x, SparseConvTensor):
        raise TypeError(f"{caller}: takes a SparseConvTensor, got {type(x).__name__}")


def changed(x: Sparse, items: dict[str, Any]) -> Sparse:
    """A sparse tensor with these items, and the rest of `x`. Nothing is checked."""
    if compiling():
        return {name: items.get(name, value) for name, value in x.items()}
    return x._changed(items)


@never_rewritten
def replace_feature(x: Sparse, features: Tensor) -> Sparse:
    """A sparse tensor with the sites and the rules of `x`, and these `[N, C]` features."""
    check_sparse("replace_feature", x)
    _check_rows(features, x["indices"], len(x["spatial_shape"]))
    return changed(x, {"features": features})


def _sum(x: Sparse, other: Sparse | Tensor) -> Sparse:
    """Adds features row by row. `other` is `[N, C]`, or a sparse tensor with the same sites."""
    features = x["features"]
    if not isinstance(other, Tensor):
        check_sparse("SparseConvTensor's +", other)
        if has_sites(x, sites_of(other)) is False:
            raise ValueError("SparseConvTensor: a sum needs the same sites, in the same order")
        if _graph_checks_values():  # Two tensors that were built apart have the same lineage.
            features = ops.depend(features, same_sites(x["indices"], other["indices"]))
    added = other if isinstance(other, Tensor) else other["features"]
    if (
        added.ndim != 2
        or differ(added.shape[0], features.shape[0])
        or differ(added.shape[1], features.shape[1])
    ):
        raise ValueError(
            f"SparseConvTensor: cannot add features of shape {added.shape} to {features.shape}"
        )
    return changed(x, {"features": rectified_sum(features, added, False)})


@CompileTime
def _graph_checks_values() -> bool:
    """None when called eagerly."""
    return selection.current_backend().checks_values


def sites_of(x: Sparse) -> Sites:
    return x["indices"], tuple(x["spatial_shape"]), x["lineage"] if compiling() else None


def has_sites(x: Sparse, sites: Sites) -> bool | None:
    """Whether `x` has these sites, in their order. None if a graph cannot tell."""
    indices, shape, lineage = sites
    if tuple(x["spatial_shape"]) != shape:
        return False
    if compiling():
        return None if x["lineage"] is None or lineage is None else x["lineage"] == lineage
    return x.indices is indices or np.array_equal(x.indices.asnumpy(), indices.asnumpy())


@never_rewritten
def dense(x: Sparse, channels_first: bool = True) -> Tensor:
    """`[B, C, *spatial_shape]`, or `[B, *spatial_shape, C]`, with zeros where there is no site."""
    check_sparse("dense", x)
    shape = tuple(x["spatial_shape"])
    return sparse_to_dense(x["features"], x["indices"], shape, x["batch_size"], channels_first)


@never_rewritten
def from_dense(x: Tensor) -> Sparse:
    """The cells of `[B, *spatial_shape, C]` where any channel is not 0, in ascending order."""
    if not isinstance(x, Tensor) or x.ndim not in (4, 5):
        raise ValueError("from_dense: x must be a Tensor of shape (B, H, W, C) or (B, D, H, W, C)")
    # The CPU can neither compare nor gather bfloat16.
    wide = x.astype(ms.float32) if x.dtype == ms.bfloat16 else x
    indices = ops.nonzero((wide != 0).any(-1))
    features = ops.gather_nd(wide, indices).astype(x.dtype)
    return SparseConvTensor(features, indices.astype(ms.int32), x.shape[1:-1], x.shape[0])
