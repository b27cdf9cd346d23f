"""The Ascend chips. The emulator's `csrc/emulator/runtime/chip.h` has their cores and memories."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import NamedTuple

MISSING_EVERYWHERE = ("float64",)


class Chip(NamedTuple):
    cce_aicore: int
    npu_arch: int
    """With `cce_aicore`, the values of the macros by which a kernel tells the chips apart."""
    missing_dtypes: tuple[str, ...] = MISSING_EVERYWHERE
    needs_cann_9: bool = False
    missing_kernels: tuple[str, ...] = ()
    """Shell patterns of the kernels that need a call which the chip lacks. They are not built for
    it, and it refuses the operators that would launch one."""

    def has(self, kernel: str) -> bool:
        return not any(fnmatchcase(kernel, pattern) for pattern in self.missing_kernels)


# These sort, or work on what a sort has left.
_SORTING = ("cell_*", "dynamic_scatter*", "site_*", "sparse_to_dense*", "voxelization*")
# These copy rows of any length.
_SPARSE_LAYERS = ("sparse_batch_norm*", "sparse_conv*", "sparse_max_pool*")


CHIPS = {
    "ascend910b": Chip(220, 2201),
    "ascend910_93": Chip(220, 2201),
    "ascend310p": Chip(
        200,
        2002,
        missing_dtypes=(*MISSING_EVERYWHERE, "bfloat16"),
        missing_kernels=(*_SORTING, *_SPARSE_LAYERS),
    ),
    "ascend950": Chip(310, 3510, needs_cann_9=True),
}
