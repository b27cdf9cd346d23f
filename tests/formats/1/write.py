"""Wrote the files beside it. Run it here, with a build of commit 6d8d376 on PYTHONPATH.

Inputs and parameters are small multiples of 1/8, which every float type holds and whose sums are
exact. So the results depend neither on the instruction set nor on the order of a kernel's sums.
"""

import re
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops
from mindspore.train import mind_ir_pb2
from network import Network

import ms_ops

rng = np.random.default_rng(0)


def eighths(low, high, *shape):
    return rng.integers(8 * low, 8 * high, shape) / 8


boxes = np.hstack([eighths(-1, 1, 6, 3), eighths(1, 3, 6, 3), eighths(-3, 3, 6, 1)])
points, centres = eighths(-2, 2, 1, 20, 3), eighths(-2, 2, 1, 4, 3)
features, rows = eighths(-2, 2, 1, 2, 20), eighths(-2, 2, 20, 2)
indices, scores = rng.integers(0, 20, (1, 4, 3), np.int32), eighths(0, 4, 6)
image, grid = eighths(-2, 2, 1, 2, 4, 4), eighths(-1, 1, 1, 2, 3, 2)
weight, distances, labels = eighths(0, 1, 1, 4, 3), eighths(0, 4, 1, 6, 6), np.arange(6)[None] % 2


def walk_mask(boxes):
    return ms_ops.gather_nms3d_mask(ms_ops.nms3d_mask(boxes, 0.3))


def ball_query(points, centres):
    return ms_ops.ball_query(0.5, 1.75, 3, points, centres)


def knn(points, centres):
    return ms_ops.knn(3, points, centres)


def nms3d_padded(boxes, scores, labels):
    return ms_ops.nms3d_padded(boxes, scores, 0.1, 7, labels=labels)


def roiaware_indices(boxes, points, rows):
    return ms_ops.roiaware_pool3d(boxes, points, rows, 1, 4, return_indices=True)


# A function, its tensors, the settings after them, and the positions that have a gradient.
CALLS = [
    (ball_query, [points, centres], (), ()),
    (knn, [points, centres], (), ()),
    (nms3d_padded, [boxes[None], scores[None], labels], (), ()),
    (roiaware_indices, [boxes, points[0], rows], (), ()),
    (walk_mask, [boxes], (), ()),
    (ms_ops.boxes_iou3d, [boxes, boxes[2:]], (), ()),
    (ms_ops.furthest_point_sample, [points], (5,), ()),
    (ms_ops.furthest_point_sample_with_dist, [distances], (4,), ()),
    (ms_ops.grid_sample, [image, grid], (), (0, 1)),
    (ms_ops.group_points, [features, indices], (), (0,)),
    (ms_ops.nms3d, [boxes, scores], (0.1,), ()),
    (ms_ops.points_in_boxes_part, [points, boxes[None]], (), ()),
    (ms_ops.roiaware_pool3d, [boxes, points[0], rows], (2,), (2,)),
    (ms_ops.roipoint_pool3d, [points, rows[None], boxes[None]], (3,), ()),
    (ms_ops.rotate, [rows], (90,), (0,)),
    (ms_ops.three_interpolate, [features, indices, weight], (), (0, 2)),
    (ms_ops.three_nn, [centres, points], (), ()),
]


class Forward(nn.Cell):
    def __init__(self, function, settings):
        super().__init__()
        self.function, self.settings = function, settings

    def construct(self, *tensors):
        return self.function(*tensors, *self.settings)


class Squared(Forward):
    def construct(self, *tensors):
        result = self.function(*tensors, *self.settings)
        return result * result


class Part(nn.Cell):
    """One call on inputs of its own, and the gradients of its result's square."""

    def __init__(self, function, settings, start, stop, moving):
        super().__init__()
        self.start, self.stop, self.moving = start, stop, moving
        self.forward = Forward(function, settings)
        self.gradients = ops.GradOperation(get_all=True)(Squared(function, settings))

    def construct(self, *tensors):
        result = self.forward(*tensors[self.start : self.stop])
        if not self.moving:
            return result if isinstance(result, tuple) else (result,)
        found = self.gradients(*tensors[self.start : self.stop])
        return (result,) + tuple([found[i] for i in self.moving])


class Everything(nn.Cell):
    def __init__(self, parts):
        super().__init__()
        self.parts = nn.CellList(parts)

    def construct(self, *tensors):
        results = ()
        for part in self.parts:
            results += part(*tensors)
        return results


def neutral(message):
    """Takes out the debug information, and puts the library at a path of no machine's."""
    for field, value in message.ListFields():
        if field.name in ("debug_info", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is None and isinstance(value, bytes) and b"libms_ops" in value:
            setattr(message, field.name, re.sub(rb"/.*/(?=libms_ops)", b"/opt/ms_ops/lib/", value))
        elif field.message_type is not None and not field.message_type.GetOptions().map_entry:
            for each in [value] if hasattr(value, "ListFields") else value:
                neutral(each)


def write_graph(dtype, shapes):
    inputs, parts = {}, []
    for function, arrays, settings, moving in CALLS:
        name, start = function.__name__, len(inputs)
        parts.append(Part(function, settings, start, start + len(arrays), moving))
        for i, array in enumerate(arrays):
            inputs[f"in.{name}.{i}"] = array.astype(dtype) if array.dtype.kind == "f" else array
    network, tensors = Everything(parts), [Tensor(array) for array in inputs.values()]
    outputs = {f"out.{i}": output.asnumpy() for i, output in enumerate(network(*tensors))}
    np.savez_compressed(f"{shapes}_{dtype}.npz", **inputs, **outputs)
    if shapes == "dynamic":
        tensors = [Tensor(shape=[None] * each.ndim, dtype=each.dtype) for each in tensors]
    file = Path(f"{shapes}_{dtype}.mindir")
    ms.export(network, *tensors, file_name=file.stem, file_format="MINDIR")
    model = mind_ir_pb2.ModelProto.FromString(file.read_bytes())
    neutral(model)
    file.unlink()
    file.write_bytes(model.SerializeToString())


def write_checkpoint():
    network = Network()
    for parameter in network.get_parameters():
        parameter.set_data(Tensor(eighths(-1, 1, *parameter.shape), ms.float32))
    ms.save_checkpoint(network, "network.ckpt")
    inputs = {"in.points": np.float32(points), "in.boxes": np.float32(boxes[None])}
    found = network(*map(Tensor, inputs.values()))
    outputs = {f"out.{i}": output.asnumpy() for i, output in enumerate(found)}
    np.savez_compressed("network.npz", **inputs, **outputs)


ms.set_context(mode=ms.GRAPH_MODE)
write_checkpoint()
write_graph("float32", "static")
write_graph("float32", "dynamic")
write_graph("float16", "static")
write_graph("float64", "dynamic")
