"""Hard voxelization names each point's cell, finds the runs of points that share one, puts those
in the order of their first points, and fills the voxels."""

from __future__ import annotations

from dataclasses import replace

from ms_ops.backends.npu.sequences import _cells
from ms_ops.backends.npu.sequences._wiring import as_inputs, attrs_of
from ms_ops.schema import Output, Signature

_CELLS = {"cells": Output("N 3", "int32")}
_VOXELS = dict.fromkeys(("voxel_firsts", "voxel_starts", "voxel_sizes"), Output("N", "int32"))


def _hard(signature: Signature) -> list[Signature]:
    grid = attrs_of(signature, "voxel_size", "origin", "grid_size")
    runs = _cells.found("order", "count")
    return [
        replace(signature, kernel="dynamic_voxelization", outputs=_CELLS, attrs=grid),
        *_cells.find_runs("cells"),
        Signature("voxelization_order", _cells.found("firsts", "starts", "count"), _VOXELS),
        replace(
            signature,
            inputs={**signature.inputs, **as_inputs(_CELLS), **runs, **as_inputs(_VOXELS)},
            attrs=attrs_of(signature, "max_points", "max_voxels", "row_per_point"),
        ),
    ]


SEQUENCES = {"voxelization": _hard}
