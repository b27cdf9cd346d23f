"""The columns that a scan and a box need, and the names that files give them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Layout(NamedTuple):
    needed: tuple[str, ...]
    """For each column, its names, of which the first is ours."""
    optional: tuple[str, ...] = ()


SCAN = Layout(
    (
        "x px easting points0 pointsmxyz0",
        "y py northing points1 pointsmxyz1",
        "z pz elevation points2 pointsmxyz2",
    ),
    ("intensity scalarintensity intensities i reflectance reflectivity remission r",),
)
BOXES = Layout(
    (
        *("x cx centerx xcenter", "y cy centery ycenter", "z zbottom bottomz"),
        *("dx l length", "dy w width", "dz h height", "yaw heading rz rot rotation angle theta"),
    )
)


def find(names: Sequence[str], layout: Layout) -> list[int]:
    """Where the layout's columns are. A unit other than ours makes a name unknown."""
    plain = [re.sub(r"[(\[_ ](m|rad)[)\]]?$|[\W_]", "", name.strip().casefold()) for name in names]
    if "g" in plain:  # Then r is red.
        plain = ["red" if name == "r" else name for name in plain]
    places = []
    for column in (*layout.needed, *layout.optional):
        name = next((each for each in column.split() if each in plain), None)
        if name is None and column in layout.needed:
            wanted = ", ".join(each.split()[0] for each in layout.needed)
            raise ValueError(
                f"no column is named {column.split()[0]}: it has {list(names)[:16]}, "
                f"and needs {wanted}, in metres and radians"
            )
        if name is not None:
            if plain.count(name) > 1:
                raise ValueError(f"{plain.count(name)} columns are named {name}")
            places.append(plain.index(name))
    return places


def refuse_leading_numbers(table: np.ndarray) -> None:
    """For unnamed columns with one to spare: whole numbers before fractions are not an x."""
    whole = (table[:, :2] == np.round(table[:, :2])) | np.isnan(table[:, :2])
    if len(table) > 2 and whole[:, 0].all() and not whole[:, 1].all():
        raise ValueError(
            "its first column seems to be a row number or a class, and not x; "
            "drop it, or name the columns in a table's header"
        )
