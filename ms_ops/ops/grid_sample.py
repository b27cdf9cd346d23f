"""Sampling an image or a volume at given coordinates."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def grid_sample(
    input: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    channels_last: bool = False,
) -> Array:
    """Samples `input` at `grid`, as `torch.nn.functional.grid_sample` does."""
    # PyTorch's own default is None, which ported code passes on.
    aligned = False if align_corners is None else align_corners
    return call("grid_sample", (input, grid), (mode, padding_mode, aligned, channels_last))
