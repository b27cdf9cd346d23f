"""Every operator, exported today with unknown sizes, runs in a process that lacks ms_ops."""

import mindspore as ms
import numpy as np
import pytest

from ms_ops import samples
from ms_ops.specs import SPECS
from ms_ops.tensors import execution_mode
from tests.support import assert_close, expected, on, run_python

LOAD_AND_RUN = """
import sys, mindspore as ms, numpy as np
ms.set_context(mode=ms.GRAPH_MODE)
for name in sys.argv[1:]:
    network = ms.nn.GraphCell(ms.load(f"{name}.mindir"))
    found = network(*map(ms.Tensor, np.load(f"{name}_inputs.npz").values()))
    found = found if isinstance(found, tuple) else (found,)
    np.savez(f"{name}_outputs.npz", *[each.asnumpy() for each in found])
assert "ms_ops" not in sys.modules
"""


def export(name, args, folder):
    arrays = {key: value for key, value in args.items() if isinstance(value, np.ndarray)}
    settings = {key: value for key, value in args.items() if key not in arrays}
    network = samples._Forward(samples.function_of(name), list(arrays), settings)
    unknown = [ms.Tensor(shape=[None] * a.ndim, dtype=ms.Tensor(a).dtype) for a in arrays.values()]
    ms.export(network, *unknown, file_name=str(folder / name), file_format="MINDIR")
    np.savez(folder / f"{name}_inputs.npz", *arrays.values())


def test_every_operator_runs_from_its_file_in_a_new_process(tmp_path):
    drawn = {name: samples.draw(spec.samples[0], "float32") for name, spec in SPECS.items()}
    with on("cpu"), execution_mode(ms.GRAPH_MODE):
        for name, args in drawn.items():
            export(name, args, tmp_path)
    done = run_python("-c", LOAD_AND_RUN, *drawn, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for name, args in drawn.items():
        found = list(np.load(tmp_path / f"{name}_outputs.npz").values())
        try:
            assert_close(found, expected(name, args), SPECS[name].tolerance)
        except AssertionError as error:
            pytest.fail(f"{name}: {error}")
