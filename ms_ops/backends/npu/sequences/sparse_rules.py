"""A sparse layer's sites and rules come from sorted lists of keys, with no table of the grid.

Its sites are the distinct ones among the cells that each input site reaches.

For its rules, all keys are cells of the padded input's grid: an input site is its own cell there,
and an output site the first cell of its window. An offset in the window then adds the same number
to every key, so each table is a search of one list for the other's keys, moved.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ms_ops.backends.npu.sequences._sites import KeyGrid, batch_size, list_sites, site_list
from ms_ops.backends.npu.sequences._wiring import Rewired, as_inputs
from ms_ops.schema import Output, Signature
from ms_ops.specs._sites import Sides, Window

_FOUND = {"found": Output("M offsets^8", "int32")}


class _Layer(NamedTuple):
    """A signature's attributes, with an item for each column of a site."""

    shape: Sides
    out_shape: Sides
    window: Window

    @classmethod
    def of(cls, signature: Signature) -> _Layer:
        axes = int(signature.inputs["indices"].shape.split()[1]) - 1
        attrs: Any = signature.attrs

        def columns(name: str, batch: int) -> Sides:
            return (batch, *attrs[name][-axes:])

        shapes = [columns(name, batch_size(signature)) for name in ("spatial_shape", "out_shape")]
        window = Window(*(columns(name, 0 if name == "padding" else 1) for name in Window._fields))
        return cls(shapes[0], shapes[1], window)

    @property
    def padded(self) -> KeyGrid:
        return KeyGrid(tuple(side + 2 * pad for side, pad in zip(self.shape, self.window.padding)))

    def list_inputs(self) -> list[Signature]:
        padding_alone = Window.of(len(self.shape), 1, 1, self.window.padding, 1)
        return list_sites("indices", self.shape, self.padded, window=padding_alone)

    def search(
        self, table: str, among: str, around: str, anchor: Sides, mirrored: bool = False
    ) -> list[Signature]:
        """The sites `among` one list, in windows whose cell `anchor` is on each of another's."""
        lists = {"among": site_list(), "around": site_list("M")}
        offsets = {"offsets": self.window.offsets}
        attrs = {
            **self.padded.attrs,
            "kernel_size": self.window.kernel_size,
            "dilation": self.window.dilation,
            "anchor": anchor,
            "mirrored": int(mirrored),
            **offsets,
        }
        return [
            Rewired(
                "site_search", lists, _FOUND, attrs, known_as={"among": among, "around": around}
            ),
            Signature(
                "site_table", as_inputs(_FOUND), {table: Output("offsets M", "int32")}, offsets
            ),
        ]


def _sites(signature: Signature) -> list[Signature]:
    layer = _Layer.of(signature)
    grid = KeyGrid(layer.out_shape)
    outputs = {"sites": Output("N columns", "int32"), "count": signature.outputs["count"]}
    attrs = {**grid.attrs, "columns": len(grid.shape)}
    return [
        *list_sites("indices", layer.shape, grid, window=layer.window),
        Signature("site_coors", {"indices_list": site_list()}, outputs, attrs),
    ]


def _rules(signature: Signature) -> list[Signature]:
    layer = _Layer.of(signature)
    first_cell, last_cell = (0,) * len(layer.shape), tuple(span - 1 for span in layer.window.spans)
    return [
        *layer.list_inputs(),
        *list_sites("sites", layer.out_shape, layer.padded, scale=layer.window.stride),
        *layer.search("sources", "indices_list", "sites_list", first_cell),
        *layer.search("targets", "sites_list", "indices_list", last_cell, mirrored=True),
    ]


def _submanifold(signature: Signature) -> list[Signature]:
    layer = _Layer.of(signature)
    return [
        *layer.list_inputs(),
        *layer.search("sources", "indices_list", "indices_list", layer.window.padding),
    ]


SEQUENCES = {"sparse_sites": _sites, "sparse_rules": _rules, "submanifold_rules": _submanifold}
