"""`sparse_to_dense` and its gradient sort the sites, and then walk along the grid."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ms_ops.backends.npu.sequences._sites import KeyGrid, batch_size, list_sites, site_list
from ms_ops.schema import Input, Output, Signature


def _walk(
    signature: Signature, source: dict[str, Input], outputs: dict[str, Output]
) -> list[Signature]:
    axes = int(signature.inputs["indices"].shape.split()[1]) - 1
    given: Any = signature.attrs
    sides = [given[side] for side in ("depth", "height", "width")[-axes:]]
    grid = KeyGrid((batch_size(signature), *sides))
    # `axes` tells the host which rank the dense tensor has.
    attrs = {**signature.attrs, **grid.attrs, "axes": axes}
    return [
        *list_sites("indices", grid.shape, grid),
        Signature(signature.kernel, {**source, "indices_list": site_list()}, outputs, attrs),
    ]


def _forward(signature: Signature) -> list[Signature]:
    return _walk(signature, {"features": signature.inputs["features"]}, dict(signature.outputs))


def _gradient(signature: Signature) -> list[Signature]:
    grad = replace(signature.inputs["grad"], like="")
    return _walk(signature, {"grad": grad}, {"grad_features": Output("N C", "grad")})


SEQUENCES = {"sparse_to_dense": _forward, "sparse_to_dense_grad": _gradient}
