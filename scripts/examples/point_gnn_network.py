"""Point-GNN's one-iteration car model (Shi and Rajkumar, CVPR 2020), and its authors' weights.

Coordinates here are the camera's: x to the right, y down, z ahead.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

import ms_ops

FEATURES = 300
CAR_CLASSES = (1, 2)
"""Cars seen from the side, and from the front. Class 0 is the background, and 3 "don't care"."""
EDGES_PER_STEP = 16_384
"""A scan's half a million edges have 300 features each, so they are taken a slice at a time."""


class Mlp(nn.Cell):
    """Dense layers with a ReLU between them, and none after the last."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.CellList([Dense(a, b) for a, b in zip(widths, widths[1:])])

    def construct(self, rows: Tensor) -> Tensor:
        return self.product(rows) + self.layers[-1].bias

    def product(self, rows: Tensor) -> Tensor:
        """All but the last bias, which is cheaper to add once the edges are pooled."""
        for i in range(len(self.layers) - 1):
            rows = ops.relu(self.layers[i](rows))
        return self.layers[-1].product(rows)


class Dense(nn.Cell):
    """As `nn.Dense`, which takes over twice as long on the CPU. The weight is `[in, out]`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = Parameter(np.zeros((inputs, outputs), np.float32))
        self.bias = Parameter(np.zeros(outputs, np.float32))
        self.matmul = ops.MatMul()

    def construct(self, rows: Tensor) -> Tensor:
        return self.product(rows) + self.bias

    def product(self, rows: Tensor) -> Tensor:
        return self.matmul(rows, self.weight)


def rows_at(table: Tensor, indices: Tensor) -> Tensor:
    grouped = ms_ops.group_points(table[None], indices.reshape(1, -1, 1), channels_last=True)
    return grouped.reshape(-1, table.shape[1])


class EdgePooling(nn.Cell):
    """For each target, the maximum of `edge_features` over its edges."""

    def edge_features(self, source_rows: Tensor, target_rows: Tensor) -> Tensor:
        raise NotImplementedError

    def pool(
        self, of_source: Tensor, of_target: Tensor, sources: Tensor, targets: Tensor
    ) -> Tensor:
        pooled, vertices = self.pool_slice(of_source, of_target, sources, targets, 0)
        start = EDGES_PER_STEP
        while start < sources.shape[0]:
            more, of = self.pool_slice(of_source, of_target, sources, targets, start)
            pooled, vertices = ops.cat((pooled, more)), ops.cat((vertices, of))
            start += EDGES_PER_STEP
        # A vertex whose edges lie in several slices has a row from each.
        return ms_ops.dynamic_scatter(pooled, vertices, "max")[0]

    def pool_slice(
        self, of_source: Tensor, of_target: Tensor, sources: Tensor, targets: Tensor, start: int
    ) -> tuple[Tensor, ...]:
        sources = sources[start : start + EDGES_PER_STEP]
        targets = targets[start : start + EDGES_PER_STEP]
        edges = self.edge_features(rows_at(of_source, sources), rows_at(of_target, targets))
        return ms_ops.dynamic_scatter(edges, targets.reshape(-1, 1), "max")


class PointPooling(EdgePooling):
    """A vertex's first features, from the intensities and offsets of the points around it."""

    def __init__(self) -> None:
        super().__init__()
        self.edge, self.update = Mlp(4, 32, 64, 128, FEATURES), Mlp(FEATURES, FEATURES, FEATURES)

    def edge_features(self, source_rows: Tensor, target_rows: Tensor) -> Tensor:
        return self.edge.product(source_rows - target_rows)

    def construct(
        self, points: Tensor, vertices: Tensor, sources: Tensor, targets: Tensor
    ) -> Tensor:
        centres = ops.cat((ops.zeros_like(vertices[:, :1]), vertices), 1)
        pooled = self.pool(points, centres, sources, targets) + self.edge.layers[-1].bias
        return ops.relu(self.update(ops.relu(pooled)))


class Iteration(EdgePooling):
    """Updates each vertex from its neighbours' features, and their offsets from its shifted self.

    The first layer of an edge is linear in its two ends, so it runs on the vertices: the edge gets
    `relu(source - target)`. That is `max(source, target) - target`, and the last term goes through
    the second layer for each vertex too. An edge is left with one maximum and one product.
    """

    def __init__(self) -> None:
        super().__init__()
        self.shift = Mlp(FEATURES, 64, 3)
        self.edge, self.update = Mlp(FEATURES + 3, FEATURES, FEATURES), Mlp(*[FEATURES] * 3)

    def edge_features(self, source_rows: Tensor, target_rows: Tensor) -> Tensor:
        return self.edge.layers[1].product(ops.maximum(source_rows, target_rows))

    def construct(
        self, features: Tensor, vertices: Tensor, sources: Tensor, targets: Tensor
    ) -> Tensor:
        first, second = self.edge.layers[0], self.edge.layers[1]
        of_source = first(ops.cat((features, vertices), 1))
        of_target = first.matmul(vertices + self.shift(features), first.weight[FEATURES:])
        pooled = self.pool(of_source, of_target, sources, targets) + second(-of_target)
        return features + self.update(ops.relu(pooled))


class PointGnn(nn.Cell):
    """From a graph to each vertex's probability `[V, 2]` and box code `[V, 2, 7]` as either car.

    It takes `points` as intensity, x, y, z; `vertices`; and the sources and targets of the edges
    from points to vertices, and of those between vertices. One graph serves scans of any size.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first, self.iteration = PointPooling(), Iteration()
        self.classify = Mlp(FEATURES, 64, 4)
        self.locate = nn.CellList([Mlp(FEATURES, 64, 64, 7) for _ in CAR_CLASSES])
        rows = [Tensor(shape=[None, width], dtype=ms.float32) for width in (4, 3)]
        self.set_inputs(*rows, *[Tensor(shape=[None], dtype=ms.int32) for _ in range(4)])

    def construct(
        self,
        points: Tensor,
        vertices: Tensor,
        point_sources: Tensor,
        point_targets: Tensor,
        sources: Tensor,
        targets: Tensor,
    ) -> tuple[Tensor, Tensor]:
        features = self.first(points, vertices, point_sources, point_targets)
        features = self.iteration(features, vertices, sources, targets)
        probabilities = ops.softmax(self.classify(features), 1)
        return probabilities[:, 1:3], ops.stack([head(features) for head in self.locate], 1)

    def by_their_names(self) -> Iterator[tuple[str, Parameter]]:
        """Each parameter, with the name of its variable in the authors' TensorFlow checkpoint."""
        scopes = {
            "layer1/extract_vertex_features": self.first.edge,
            "layer1/combined_features": self.first.update,
            "layer2": self.iteration.shift,
            "layer2/extract_vertex_features": self.iteration.edge,
            "layer2/combined_features": self.iteration.update,
            "output/predictor/cls": self.classify,
            **{f"output/predictor/loc/cls_{c}": head for c, head in zip(CAR_CLASSES, self.locate)},
        }
        for scope, mlp in scopes.items():
            for i, layer in enumerate(mlp.layers):
                name = f"{scope}/fully_connected{f'_{i}' if i else ''}"
                yield f"{name}/weights", layer.weight
                yield f"{name}/biases", layer.bias


def load(path: Path) -> PointGnn:
    """The network, with the weights of a .npz file that holds the checkpoint's variables."""
    try:
        with np.lib.npyio.NpzFile(path) as file:  # type: ignore[arg-type]
            stored = dict(file)
    except (BadZipFile, ValueError) as error:
        raise ValueError(f"{path}: truncated, or not a .npz file of numbers ({error})") from None
    if any(name.startswith("layer3/") for name in stored):
        raise ValueError(f"{path}: holds a model of several iterations; take car_auto_T1_train")
    network = PointGnn()
    for name, parameter in network.by_their_names():
        if name not in stored or np.shape(stored[name]) != parameter.shape:
            raise ValueError(
                f"{path}: has no {name} of shape {parameter.shape}; take car_auto_T1_train"
            )
        if not np.isfinite(stored[name]).all():
            raise ValueError(f"{path}: {name} holds numbers that are not finite")
        parameter.set_data(Tensor(stored[name], ms.float32))
    return network
