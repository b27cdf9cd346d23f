"""The kernels that read a tensor in another layout than the one it is given in.

`grid_sample` fetches a pixel's channels with one copy, and the point searches want a vector of
each coordinate. Both get that from a first launch, which moves axis 1 to the end.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ms_ops.schema import Input, Output, Signature


def moved(name: str, signature: Signature) -> list[Signature]:
    """The launch, after one that moves axis 1 of the named input to the end."""
    source = signature.inputs[name]
    batch, axis, *others = source.shape.split()
    shape = " ".join([batch, *others, axis])
    # One form for each rank. Of two, an unknown size would fit the one that has a 3 in its place.
    rest = " ".join(f"D{place}" for place in range(len(others)))
    taken, given = Input(f"B C {rest}", source.dtypes), Output(f"B {rest} C", name)
    return [
        Signature("axis_to_end", {name: taken}, {name: given}),
        replace(signature, inputs={**signature.inputs, name: replace(source, shape=shape)}),
    ]


def moved_unless(attr: str, name: str, signature: Signature) -> list[Signature]:
    return [signature] if signature.attrs[attr] else moved(name, signature)


SEQUENCES = {
    "ball_query": partial(moved, "xyz"),
    "furthest_point_sample": partial(moved, "points_xyz"),
    "furthest_point_sample_with_features": partial(moved, "points_xyz"),
    "grid_sample": partial(moved_unless, "channels_last", "input"),
    "knn": partial(moved_unless, "transposed", "xyz"),
    "three_nn": partial(moved, "source"),
}
