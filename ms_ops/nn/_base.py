"""What the Cells share: checks of their arguments, and their types."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops


@contextmanager
def blaming(cell: nn.Cell) -> Iterator[None]:
    """Opens the block's argument errors with the Cell's name."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"{type(cell).__name__}: {error}") from None


def check_cloud(cell: str, name: str, xyz: Tensor, features: Tensor | None) -> None:
    """Requires `[B, N, 3]` and `[B, C, N]`, as far as the sizes are known."""
    if not isinstance(xyz, Tensor) or not (features is None or isinstance(features, Tensor)):
        raise TypeError(f"{cell}: {name} and features must be Tensors")
    if xyz.ndim != 3 or differ(xyz.shape[2], 3):
        raise ValueError(f"{cell}: {name} must have shape (B, N, 3), got {xyz.shape}")
    if features is not None and (
        features.ndim != 3
        or differ(features.shape[0], xyz.shape[0])
        or differ(features.shape[2], xyz.shape[1])
    ):
        raise ValueError(
            f"{cell}: features must have shape (B, C, N) for {name} of shape {xyz.shape}, "
            f"got {features.shape}"
        )


def differ(size: int, other: int) -> bool:
    """Whether two sizes are known to differ."""
    return ops.isconstant(size) and ops.isconstant(other) and size != other


def as_type(values: Tensor, dtype: Any) -> Tensor:
    """Eagerly, a cast that changes nothing would still cost a call."""
    return values if values.dtype == dtype else values.astype(dtype)


def real_type(first: Tensor, second: Tensor) -> Any:
    """The type that geometry is computed in."""
    return ms.float64 if ms.float64 in (first.dtype, second.dtype) else ms.float32
