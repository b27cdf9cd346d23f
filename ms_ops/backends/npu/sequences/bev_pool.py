"""Both poolings are the gathers' scatter, with the cells of the whole batch as one sample's points.

A first launch gives each row or point its flat cell. `bev_pool`'s gradient is then a gather.
`bev_pool_v2`'s is the same scatter from cells to pixels, and one of dot products to depths.
`aicore/bev_pool/points.h` describes the lists that its launches share.
"""

from __future__ import annotations

from dataclasses import replace

from ms_ops.backends.npu.sequences._wiring import Rewired, as_inputs, attrs_of
from ms_ops.backends.npu.sequences.axis_to_end import moving
from ms_ops.backends.npu.sequences.scatter import sum_outputs
from ms_ops.schema import Floats, Input, Ints, Output, Signature

_GRID = ("batch", "layers", "height", "width")
_SIDES = "layers*height*width"
# The batch is not named B, which would make it a scatter's samples.
_DEPTH, _FEAT, _CELL_ROWS = Floats("S N D H W"), Floats("S N H W C"), Floats("S Z Y X C")
_PIXELS, _DEPTHS = "S*N*H*W", "S*N*D*H*W"

_INTERVALS = {"ranks_bev": Ints("P"), "interval_starts": Ints("I"), "interval_lengths": Ints("I")}
_LISTS = {
    "depths": Output("P^8", "int32"),
    "pixels": Output("P^8", "int32"),
    "cells": Output("P^8", "int32"),
    "weight": Output("P^8", "float32"),
    "walked": Output("P^8", "int32"),
    "overlaps": Output("64 8", "int32"),
}


def _lists(*names: str) -> dict[str, Input]:
    return as_inputs({name: _LISTS[name] for name in names})


def _cells_of_rows(signature: Signature) -> Signature:
    coords = {"coords": Ints("N 4")}
    return Signature("bev_cells", coords, {"indices": Output("N", "int32")}, signature.attrs)


def _to_grid(features: str, signature: Signature) -> Signature:
    """The last launch of a forward. The named input gives the result's channels and type."""
    sums = sum_outputs("1", _SIDES)
    inputs = {"features": Floats("N C") if features == "feats" else _FEAT, **as_inputs(sums)}
    inputs["sums"] = Input(f"B {_SIDES} C^8", ("float32",))
    pooled = {"pooled": Output("B C layers height width", "features")}
    attrs = attrs_of(signature, *_GRID[1:])
    return Rewired("bev_finish", inputs, pooled, attrs, known_as={"features": features})


def _cell_sums() -> dict[str, Output]:
    return {**sum_outputs("1", _SIDES), "sums": Output(f"batch {_SIDES} C^8", "float32")}


def _pool(signature: Signature) -> list[Signature]:
    inputs = {"indices": Input("N", ("int32",)), "grad": Floats("N C")}
    summing = Rewired("bev_sums", inputs, _cell_sums(), signature.attrs, known_as={"grad": "feats"})
    return [_cells_of_rows(signature), summing, _to_grid("feats", signature)]


def _pool_grad(signature: Signature) -> list[Signature]:
    gather = Rewired(
        "group_points",
        {"features": _CELL_ROWS, "indices": Ints("M")},
        {"grouped": Output("M C", "features")},
        {"channels_last": 1},
        known_as={"features": "grad", "grouped": "grad_feats"},
    )
    return [_cells_of_rows(signature), moving("grad", signature.inputs["grad"])[0], gather]


def _listing(signature: Signature) -> Signature:
    inputs = {"depth": _DEPTH, "ranks_depth": Ints("P"), "ranks_feat": Ints("P"), **_INTERVALS}
    return Signature("bev_points", inputs, _LISTS, attrs_of(signature, *_GRID))


def _weighted_sums(signature: Signature, *, to_pixels: bool) -> Signature:
    """From pixels to cells, or the reverse. `feat` is read only as `grad`."""
    inputs = {
        "feat": _FEAT,
        "grad": replace(_CELL_ROWS if to_pixels else _FEAT, like="feat"),
        **_INTERVALS,
        **as_inputs({"indices": _LISTS["cells"], "sources": _LISTS["pixels"]}),
        **_lists("weight", "walked", "overlaps"),
    }
    return Rewired(
        "bev_weighted_sums",
        inputs,
        sum_outputs("1", _PIXELS) if to_pixels else _cell_sums(),
        {**attrs_of(signature, *_GRID), "to_pixels": int(to_pixels)},
        known_as={"indices": "pixels", "sources": "cells"}
        if to_pixels
        else {"indices": "cells", "sources": "pixels", "grad": "feat"},
    )


def _finishing(name: str, tensor: Input, sums: dict[str, Output]) -> Signature:
    return Rewired(
        "scatter_sum_finish",
        {"features": tensor, **as_inputs(sums)},
        {"grad_features": Output(tensor.shape, "features")},
        {"channels_last": 1},
        known_as={"features": name, "grad_features": f"grad_{name}"},
    )


def _pool_v2(signature: Signature) -> list[Signature]:
    summing = _weighted_sums(signature, to_pixels=False)
    return [_listing(signature), summing, _to_grid("feat", signature)]


def _pool_v2_grad(signature: Signature) -> list[Signature]:
    inputs = {"feat": _FEAT, "grad": replace(_CELL_ROWS, like="feat"), **_INTERVALS}
    inputs |= _lists("pixels", "cells", "walked", "overlaps")
    to_depths = Rewired(
        "scatter_sum",
        {"features": _DEPTH, "indices": Ints("P"), "grad": Floats("P C")},
        sum_outputs("1", _DEPTHS),
        {"channels_last": 1},
        known_as={"features": "depth", "indices": "depths", "grad": "dots"},
    )
    return [
        _listing(signature),
        moving("grad", signature.inputs["grad"])[0],
        _weighted_sums(signature, to_pixels=True),
        _finishing("feat", _FEAT, sum_outputs("1", _PIXELS)),
        Signature("bev_dots", inputs, {"dots": Output("P^8 1", "float32")}),
        to_depths,
        _finishing("depth", _DEPTH, sum_outputs("1", _DEPTHS, channels="1")),
    ]


SEQUENCES = {
    "bev_pool": _pool,
    "bev_pool_grad": _pool_grad,
    "bev_pool_v2": _pool_v2,
    "bev_pool_v2_grad": _pool_v2_grad,
}
