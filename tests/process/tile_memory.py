"""Prints the scratch of gathers from a large tensor of few channels, and of their gradients, over
the size of their inputs and outputs: `python tile_memory.py THREADS`."""

import re
import sys
from pathlib import Path

import numpy as np

import ms_ops
from ms_ops import inference, samples, selection

PIXELS, PICKS = 2**20, 2**18


def status_mib(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def scratch(call, arrays):
    backend = selection.named_backend("cpu")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_mib("VmRSS")
    outputs = backend.run(call, arrays)
    inputs_mib, outputs_mib = (sum(a.nbytes for a in each) / 2**20 for each in (arrays, outputs))
    return (status_mib("VmHWM") - before - outputs_mib) / (inputs_mib + outputs_mib), outputs


ms_ops.set_num_threads(int(sys.argv[1]))
rng = np.random.default_rng(0)
features = np.ones((1, 5, PIXELS), np.float16)
grid = rng.uniform(-1, 1, (1, 1, PICKS, 2)).astype(np.float16)
indices = rng.integers(PIXELS, size=(1, PICKS, 3), dtype=np.int32)
weight = np.ones(indices.shape, np.float16)
for function, args in [
    (ms_ops.grid_sample, {"input": features.reshape(1, 5, 2**10, -1), "grid": grid}),
    (ms_ops.group_points, {"features": features, "indices": indices}),
    (ms_ops.three_interpolate, {"features": features, "indices": indices, "weight": weight}),
]:
    ((call, arrays),) = samples.kernel_calls(function, args)
    forward, outputs = scratch(call, arrays)
    arrays = [*arrays, *outputs]
    shapes, dtypes = zip(*[(array.shape, array.dtype.name) for array in arrays])
    gradient = inference.infer(call.op, call.signature.backward(), shapes, dtypes)
    print(f"{forward:.2f} {scratch(gradient, arrays)[0]:.2f}")
