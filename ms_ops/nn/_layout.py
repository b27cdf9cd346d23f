"""Transposing and joining, where MindSpore's own would be wrong without an error.

Each public function defines another, which keeps amp from rewriting it: see
`_mindspore/precision.py`.
"""

from __future__ import annotations

from collections.abc import Sequence

from mindspore import Tensor, ops

from ms_ops import selection
from ms_ops._mindspore import eager
from ms_ops._mindspore.graphs import CompileTime, EagerOnly, compiling, tracing
from ms_ops.nn._base import as_type, real_type
from ms_ops.ops.rotate import rotate


@CompileTime
def _graph_runs_our_kernels_on_the_cpu() -> bool:
    return selection.get_backend() in ("cpu", "emulator")


def transposed(values: Tensor) -> Tensor:
    """Swaps the last two of three axes.

    In a dynamic-shape graph, the CPU's `Transpose` writes nothing ever after an empty input. A
    quarter turn and a mirror image do the same.
    """

    def mirrored(rows: Tensor) -> Tensor:
        return rotate(rows.unsqueeze(3), 180, axes=(2, 3)).squeeze(3)

    if _graph_runs_our_kernels_on_the_cpu() and not ops.isconstant(values.shape):
        return mirrored(rotate(values, 90, axes=(1, 2)))
    return values.transpose(0, 2, 1)


def join_channels(xyz: Tensor, features: Tensor) -> Tensor:
    """Concatenates along axis 1, in at least float32."""

    def widened(part: Tensor) -> Tensor:
        return as_type(part, real_type(xyz, features))

    parts = widened(xyz), widened(features)
    return ops.cat(parts, 1) if compiling() else _join_eagerly(parts)


@EagerOnly
def _join_eagerly(parts: tuple[Tensor, Tensor]) -> Tensor:
    """The eager gradient of `ops.cat` cannot be differentiated in turn; that of slices can."""
    if tracing():
        return ops.cat(parts, 1)
    first = parts[0].shape[1]

    def backward(needed: Sequence[Tensor], grads: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        return grads[0][:, :first], grads[0][:, first:]

    return eager.differentiable(lambda both: ((ops.cat(tuple(both), 1),), ()), backward, parts)
