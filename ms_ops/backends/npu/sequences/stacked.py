"""The operators on stacked batches.

The searches read the counts themselves. To a gather, scans with global indices are one sample, so
the dense op types serve, in forms without a batch axis, between launches that change the layout.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ms_ops.backends.npu.sequences.axis_to_end import moved, moving
from ms_ops.backends.npu.sequences.scatter import summed, to_weight
from ms_ops.schema import Floats, Output, Signature

_IDX = {"idx": "indices"}


def _global_indices(signature: Signature) -> Signature:
    inputs = {name: tensor for name, tensor in signature.inputs.items() if name != "grad"}
    return Signature("global_indices", inputs, {"indices": Output("M K", "int32")})


def _of_one_sample(signature: Signature) -> Signature:
    """A grouping's signature once its indices are global."""
    inputs = {name: tensor for name, tensor in signature.inputs.items() if not tensor.sums_to}
    return replace(signature, inputs=inputs, attrs={"channels_last": 1})


def _group(signature: Signature) -> list[Signature]:
    outputs = {"grouped": Output("M K C", "features")}
    gather = replace(_of_one_sample(signature), kernel="group_points", outputs=outputs)
    return [_global_indices(signature), gather, moving("grouped", Floats("M K C"))[0]]


def _group_grad(signature: Signature) -> list[Signature]:
    summing, finishing = summed("scatter_sum", "1", "N", _of_one_sample(signature), 1)
    return [_global_indices(signature), *moved("grad", summing), finishing]


def _renamed(signature: Signature) -> Signature:
    inputs = {_IDX.get(name, name): tensor for name, tensor in signature.inputs.items()}
    return replace(signature, inputs=inputs)


def _interpolate(signature: Signature) -> list[Signature]:
    outputs = {"interpolated": Output("C N", "features")}
    dense = replace(_renamed(signature), kernel="three_interpolate", outputs=outputs)
    return [*moved("features", dense), moving("interpolated", Floats("C N"))[0]]


def _interpolate_grad(signature: Signature) -> list[Signature]:
    dense = _renamed(signature)
    moving_features, weights = moved("features", to_weight(dense))
    to_features = summed("scatter_sum_weighted", "1", "M", dense, 1)
    return [*to_features, moving_features, *moved("grad", weights)]


SEQUENCES = {
    "stack_ball_query": partial(moved, "xyz"),
    "stack_farthest_point_sample": partial(moved, "xyz"),
    "stack_group_points": _group,
    "stack_group_points_grad": _group_grad,
    "stack_three_interpolate": _interpolate,
    "stack_three_interpolate_grad": _interpolate_grad,
    "stack_three_nn": partial(moved, "known"),
}
RENAMED_INPUTS = {"stack_three_interpolate": _IDX, "stack_three_interpolate_grad": _IDX}
