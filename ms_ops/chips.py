"""The Ascend chips. The emulator's `csrc/emulator/runtime/chip.h` has their cores and memories."""

from __future__ import annotations

from typing import NamedTuple

MISSING_EVERYWHERE = ("float64",)


class Chip(NamedTuple):
    cce_aicore: int
    npu_arch: int
    """With `cce_aicore`, the values of the macros by which a kernel tells the chips apart."""
    missing_dtypes: tuple[str, ...] = MISSING_EVERYWHERE
    needs_cann_9: bool = False


CHIPS = {
    "ascend910b": Chip(220, 2201),
    "ascend910_93": Chip(220, 2201),
    "ascend310p": Chip(200, 2002, missing_dtypes=(*MISSING_EVERYWHERE, "bfloat16")),
    "ascend950": Chip(310, 3510, needs_cann_9=True),
}
