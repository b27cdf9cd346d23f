"""The kernels that read a tensor in another layout than the one it is given in.

`grid_sample` fetches a pixel's channels with one copy, and the point searches want a vector of
each coordinate. Both get that from a first launch, which moves axis 1 to the end.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ms_ops.schema import Input, Output, Signature


def moving(name: str, source: Input) -> tuple[Signature, Input]:
    """The launch that moves a tensor's axis 1 to the end, and the tensor after it.

    A stacked tensor has two axes and no batch, and is transposed.
    """
    sizes = source.shape.split()
    batch = sizes[:1] if len(sizes) > 2 else []
    axis, *others = sizes[len(batch) :]
    # One form for each rank. Of two, an unknown size would fit the one that has a 3 in its place.
    first, rest = "B " * len(batch), " ".join(f"D{place}" for place in range(len(others)))
    taken, given = Input(f"{first}C {rest}", source.dtypes), Output(f"{first}{rest} C", name)
    after = replace(source, shape=" ".join([*batch, *others, axis]))
    return Signature("axis_to_end", {name: taken}, {name: given}), after


def moved(name: str, signature: Signature) -> list[Signature]:
    """The launch, after one that moves axis 1 of the named input to the end."""
    launch, after = moving(name, signature.inputs[name])
    return [launch, replace(signature, inputs={**signature.inputs, name: after})]


def moved_unless(attr: str, name: str, signature: Signature) -> list[Signature]:
    return [signature] if signature.attrs[attr] else moved(name, signature)


SEQUENCES = {
    "ball_query": partial(moved, "xyz"),
    "ball_query_counted": partial(moved, "xyz"),
    "furthest_point_sample": partial(moved, "points_xyz"),
    "furthest_point_sample_with_features": partial(moved, "points_xyz"),
    "grid_sample": partial(moved_unless, "channels_last", "input"),
    "knn": partial(moved_unless, "transposed", "xyz"),
    "three_nn": partial(moved, "source"),
}
