"""Cutting a stacked batch into its scans."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def scans(counts: np.ndarray | Sequence[int]) -> list[slice]:
    """The rows of each."""
    return [slice(end - count, end) for count, end in zip(counts, np.cumsum(counts))]
