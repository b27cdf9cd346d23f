"""The launches that turn a sparse tensor's sites into keys, and sort those into a list.

`aicore/common/site_layout.h` describes both. Sizes here have an item for each column of a site, so
the batch is one more axis.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ms_ops.schema import Attr, Input, Ints, Output, Signature
from ms_ops.specs._sites import Sides, Window

_DIGIT_VALUES = 2**30


class KeyGrid(NamedTuple):
    """The grid whose cells the keys number."""

    shape: Sides

    @property
    def digits(self) -> int:
        """As `aicore/common/site_plan.h` shares out the axes."""
        digits, values = 1, 1
        for side in reversed(self.shape):
            if values * side > _DIGIT_VALUES:
                digits, values = digits + 1, 1
            values *= side
        return digits

    @property
    def attrs(self) -> dict[str, Attr]:
        return {"key_shape": self.shape, "digits": self.digits}


def batch_size(signature: Signature) -> int:
    """A digit holds whole axes, and only this one can be too long for that."""
    batches: Any = signature.attrs["batch_size"]
    if batches > _DIGIT_VALUES:
        raise ValueError(
            f"{signature.kernel}: batch_size must be at most 2**30 on an Ascend chip, got {batches}"
        )
    return batches


def site_list(rows: str = "N") -> Input:
    """What `list_sites` leaves, for a launch with the attribute `digits`."""
    return Input(f"digits+2 {rows}", ("int32",))


def list_sites(
    name: str,
    shape: Sides,
    grid: KeyGrid,
    *,
    scale: Sides | None = None,
    window: Window | None = None,
) -> list[Signature]:
    """From the named sites, whose own grid has this shape, to the tensor `<name>_list`.

    It lists the cells of `grid` whose `window` holds a site times `scale`.
    """
    ones, digits = (1,) * len(shape), {"digits": grid.digits}
    window = window or Window.of(len(shape), 1, 1, 0, 1)
    attrs = {**grid.attrs, "shape": shape, "scale": scale or ones, **window._asdict()}
    return [
        Signature(
            "site_keys",
            {name: Ints(f"N {len(shape)}")},
            {"keys": Output("digits N*reach", "int32")},
            {**attrs, "reach": window.reach()},
        ),
        Signature(
            "cell_list",
            {"keys": Input("digits N", ("int32",))},
            {f"{name}_list": Output(site_list().shape, "int32")},
            digits,
        ),
    ]
