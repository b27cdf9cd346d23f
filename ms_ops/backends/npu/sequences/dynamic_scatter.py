"""`dynamic_scatter` finds the runs of rows that share a voxel, and reduces each in two launches.

The gradient finds them again from `inverse`, and reduces them to tags: for a maximum the row that
has won, and else the voxel's size. `aicore/dynamic_scatter/kernel.cpp` tells how.
"""

from __future__ import annotations

from dataclasses import replace

from ms_ops.backends.npu.sequences import _cells
from ms_ops.backends.npu.sequences._wiring import as_inputs
from ms_ops.schema import Output, Signature

_PARTS = {"parts": Output("64 C", "float32"), "part_tags": Output("64 C", "int32")}
_TAGS = {"tags": Output("N C", "int32")}


def _reduction(kernel: str, outputs: dict[str, Output], signature: Signature) -> list[Signature]:
    runs = _cells.found("order", "numbers", "starts", "count")
    inputs = {"feats": signature.inputs["feats"], **runs}
    return [
        Signature("dynamic_scatter_parts", inputs, _PARTS, signature.attrs),
        Signature(kernel, {**inputs, **as_inputs(_PARTS)}, outputs, signature.attrs),
    ]


def _forward(signature: Signature) -> list[Signature]:
    return [
        *_cells.find_runs("coors"),
        _cells.RUN_OF_EACH_ROW,
        _cells.CELL_OF_EACH_RUN,
        *_reduction("dynamic_scatter", {"voxel_feats": Output("N C", "feats")}, signature),
    ]


def _gradient(signature: Signature) -> list[Signature]:
    inverse, grad = signature.inputs["inverse"], replace(signature.inputs["grad"], like="")
    inputs = {"inverse": inverse, **as_inputs(_TAGS), "grad": grad}
    return [
        *_cells.find_runs("inverse", "N"),
        *_reduction("dynamic_scatter_tags", _TAGS, signature),
        replace(signature, inputs=inputs, outputs={"grad_feats": Output("N C", "grad")}),
    ]


SEQUENCES = {"dynamic_scatter": _forward, "dynamic_scatter_grad": _gradient}
