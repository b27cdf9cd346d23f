"""Builds a layer's rules, and keeps them in the tensor under the layer's `indice_key`.

An entry of `indice_dict` is one flat dict, since a graph refuses containers that are nested more
than six deep, and users put sparse tensors into their own. MindSpore compiles these functions, so
they keep to the Python that it can parse.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ms_ops.ops.sparse import sparse_rules, sparse_sites, submanifold_rules
from ms_ops.sparse.tensor import Sites, Sparse, changed, has_sites, sites_of
from ms_ops.specs._sites import Sides, Window

Geometry = tuple[Sides, ...]
"""A `Window` as a plain tuple."""

Found = tuple[Sparse, Tensor, Tensor]
"""The output, still with the input's features; and the tables `sources` and `targets`."""

_SHARING = "only submanifold layers with equal kernel_size, dilation and sites may share a key"


def submanifold(layer: str, x: Sparse, window: Geometry, key: Any) -> Found:
    kernel_size, dilation = window[0], window[3]
    if key is not None and key in x["indice_dict"]:
        rules = x["indice_dict"][key]
        same = has_sites(x, _sites(rules, "in"))
        if not rules["submanifold"]:
            raise ValueError(
                f"{layer}: indice_key '{key}' belongs to a layer that is not submanifold; "
                f"{_SHARING}"
            )
        if rules["kernel_size"] != kernel_size or rules["dilation"] != dilation:
            raise ValueError(
                f"{layer}: indice_key '{key}' belongs to a layer with kernel_size "
                f"{rules['kernel_size']} and dilation {rules['dilation']}, not {kernel_size} and "
                f"{dilation}; {_SHARING}"
            )
        if same is False:
            raise ValueError(
                f"{layer}: indice_key '{key}' belongs to a layer with other sites; {_SHARING}"
            )
        if same is True:
            return x, rules["sources"], rules["targets"]
    sites = sites_of(x)
    sources = submanifold_rules(x["indices"], sites[1], x["batch_size"], kernel_size, dilation)
    return _stored(x, key, True, window, sites, (sources, sources))


def strided(layer: str, x: Sparse, window: Geometry, key: Any) -> Found:
    """For a regular convolution or a pooling."""
    if key is not None and key in x["indice_dict"]:
        raise ValueError(f"{layer}: indice_key '{key}' belongs to an earlier layer; {_SHARING}")
    indices, shape, lineage = sites_of(x)
    out_shape, out_lineage = _after(layer, window, shape, x["batch_size"], lineage)
    out_indices = sparse_sites(indices, shape, x["batch_size"], *window)
    tables = sparse_rules(indices, out_indices, shape, x["batch_size"], *window)
    return _stored(x, key, False, window, (out_indices, out_shape, out_lineage), tables)


def inverse(layer: str, x: Sparse, kernel_size: Sides, key: Any) -> Found:
    """The keyed layer's rules, backwards."""
    if key not in x["indice_dict"]:
        raise ValueError(
            f"{layer}: no earlier layer has the indice_key '{key}'; give it to the convolution or "
            "the pooling that this one undoes"
        )
    rules = x["indice_dict"][key]
    if rules["submanifold"]:
        raise ValueError(f"{layer}: indice_key '{key}' is a submanifold layer's, with no inverse")
    if rules["kernel_size"] != kernel_size:
        raise ValueError(
            f"{layer}: kernel_size is {kernel_size}, but the layer with indice_key '{key}' "
            f"has {rules['kernel_size']}"
        )
    if has_sites(x, _sites(rules, "out")) is False:
        raise ValueError(
            f"{layer}: its input must have the sites that the layer with indice_key '{key}' gave"
        )
    return _moved(x, _sites(rules, "in"), x["indice_dict"]), rules["targets"], rules["sources"]


def _stored(
    x: Sparse,
    key: Any,
    is_submanifold: bool,
    window: Geometry,
    after: Sites,
    tables: tuple[Tensor, Tensor],
) -> Found:
    before = sites_of(x)
    # A copy, since other layers may get the same input.
    kept = {name: rules for name, rules in x["indice_dict"].items()}  # noqa: C416
    if key is not None:
        kept[key] = {
            "submanifold": is_submanifold,
            "kernel_size": window[0],
            "dilation": window[3],
            "sources": tables[0],
            "targets": tables[1],
            "in_indices": before[0],
            "in_shape": before[1],
            "in_lineage": before[2],
            "out_indices": after[0],
            "out_shape": after[1],
            "out_lineage": after[2],
        }
    return _moved(x, after, kept), tables[0], tables[1]


def _sites(rules: dict[str, Any], side: str) -> Sites:
    return rules[side + "_indices"], rules[side + "_shape"], rules[side + "_lineage"]


def _moved(x: Sparse, sites: Sites, indice_dict: dict[Any, Any]) -> Sparse:
    indices, shape, lineage = sites
    return changed(
        x,
        {
            "indices": indices,
            "spatial_shape": shape,
            "lineage": lineage,
            "indice_dict": indice_dict,
        },
    )


@ops.constexpr(check=False)
def _after(
    layer: str, window: Geometry, shape: Sides, batches: int, lineage: str | None
) -> tuple[Sides, str | None]:
    """The output's spatial shape and lineage."""
    try:
        out_shape = Window(*window).out_shape(shape, batches)
    except ValueError as error:
        raise ValueError(f"{layer}: {error}") from None
    return out_shape, None if lineage is None else f"{lineage}{window}"
