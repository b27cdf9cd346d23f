"""A weighted sum of bilinear samples from several feature maps.

It takes one point of one level at a time, for all queries and heads, so that it never holds more
samples than a few times the result's size.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, common_type, interpreted


class _Corner(NamedTuple):
    """One of the four pixels around some samples, for those where it is on the map."""

    on_map: Array
    pixels: tuple[Array, Array, Array]
    """An index into `value`."""
    share: Array
    slopes: Array
    """The derivatives of `share` by the sample's x and y, in pixels."""


@interpreted
def multi_scale_deformable_attn(
    value: Array, shapes: Array, starts: Array, locations: Array, weights: Array
) -> Array:
    value, locations, weights = common_type(value, locations, weights)
    attended = np.zeros((*weights.shape[:3], value.shape[3]), value.dtype)
    for samples, _, corners in _samples(value.shape[1], shapes, starts, locations):
        blend = np.zeros((len(samples[0]), value.shape[3]), value.dtype)
        for corner in corners:
            blend[corner.on_map] += corner.share[:, None] * value[corner.pixels]
        attended[samples[:3]] += weights[samples][:, None] * blend
    return attended


@interpreted
def multi_scale_deformable_attn_grad(
    value: Array, shapes: Array, starts: Array, locations: Array, weights: Array, grad: Array
) -> tuple[Array, Array, Array]:
    value, locations, weights, grad = common_type(value, locations, weights, grad)
    grad = grad.reshape(*weights.shape[:3], value.shape[3])
    grad_value, grad_locations, grad_weights = map(np.zeros_like, (value, locations, weights))
    for samples, sides, corners in _samples(value.shape[1], shapes, starts, locations):
        arriving, weight = grad[samples[:3]], weights[samples]
        blend, slopes = np.zeros_like(weight), np.zeros((len(weight), 2), value.dtype)
        for corner in corners:
            on_map = corner.on_map
            terms = (corner.share * weight[on_map])[:, None] * arriving[on_map]
            np.add.at(grad_value, corner.pixels, terms)
            dots = (arriving[on_map] * value[corner.pixels]).sum(axis=1)
            blend[on_map] += corner.share * dots
            slopes[on_map] += corner.slopes * dots[:, None]
        grad_weights[samples] = blend
        grad_locations[samples] = slopes * weight[:, None] * sides
    return grad_value, grad_locations, grad_weights


def _samples(
    pixels: int, shapes: Array, starts: Array, locations: Array
) -> Iterator[tuple[tuple[Any, ...], Array, list[_Corner]]]:
    """For each level and point, those that touch the map: their index, its (w, h), the corners."""
    for level, ((height, width), start) in enumerate(zip(shapes.tolist(), starts.tolist())):
        if min(height, width, start) < 0 or start + height * width > pixels:
            raise RuntimeError(
                f"multi_scale_deformable_attn: level {level} is {height} x {width} and starts at "
                f"{start}, which does not fit in the {pixels} pixels of value"
            )
        if height * width == 0:
            continue
        sides = np.array([width, height], locations.dtype)
        for point in range(locations.shape[4]):
            places = locations[:, :, :, level, point] * sides - locations.dtype.type(0.5)
            item, query, head = np.nonzero(((places > -1) & (places < sides)).all(axis=-1))
            places = places[item, query, head]
            low = np.floor(places)
            parts = (1 - (places - low), places - low)
            corners = []
            for down, right in np.ndindex(2, 2):
                x, y = (low.astype(np.int64) + (right, down)).T
                on_map = (x >= 0) & (x < width) & (y >= 0) & (y < height)
                along_x, along_y = parts[right][on_map, 0], parts[down][on_map, 1]
                slopes = [along_y if right else -along_y, along_x if down else -along_x]
                index = (item[on_map], (start + y * width + x)[on_map], head[on_map])
                corners.append(_Corner(on_map, index, along_x * along_y, np.stack(slopes, axis=1)))
            yield (item, query, head, level, point), sides, corners
