"""Files that commit 6d8d376 wrote still load and give what they gave then. 1/write.py made them."""

import importlib
import re
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor
from mindspore.train import mind_ir_pb2

from ms_ops.backends import aot
from ms_ops.tensors import execution_mode
from tests.support import ROOT, assert_close, on, run_python

HERE = Path(__file__).parent
STORED = HERE / "1"
STORED_LIBRARY = b"/opt/ms_ops/lib/libms_ops.so"
GRAPHS = ["static_float32", "dynamic_float32", "static_float16", "dynamic_float64"]


def recorded(name):
    """The inputs by name, and the outputs that the released code gave for them."""
    arrays = dict(np.load(STORED / f"{name}.npz"))
    inputs = {key: array for key, array in arrays.items() if key.startswith("in.")}
    return inputs, [array for key, array in arrays.items() if key not in inputs]


def read_model(graph):
    return mind_ir_pb2.ModelProto.FromString((STORED / f"{graph}.mindir").read_bytes())


def stored_strings(model, name):
    attributes = [each for primitive in model.primitives for each in primitive.attribute]
    return {each.s.decode() for each in attributes if each.name == name}


def run_stored(graph, feeds, folder):
    """For each set of inputs, the outputs of the file in a new process, or its error's text."""
    model = read_model(graph)
    for primitive in model.primitives:
        for attribute in primitive.attribute:
            if STORED_LIBRARY in attribute.s:
                attribute.s = attribute.s.replace(STORED_LIBRARY, bytes(aot.BINDING))
    (folder / "graph.mindir").write_bytes(model.SerializeToString())
    files = [folder / f"{number}.npz" for number in range(len(feeds))]
    for file, inputs in zip(files, feeds):
        np.savez(file, **inputs)
    with on("cpu"):
        done = run_python(HERE / "load.py", "graph.mindir", *files, cwd=folder)
    assert done.returncode == 0, done.stderr
    return [
        error.read_text()
        if (error := file.with_suffix(".error")).exists()
        else list(np.load(file.with_suffix(".out.npz")).values())
        for file in files
    ]


def assert_identical(found, wanted):
    assert not isinstance(found, str), found
    for got, expected in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_file_holds_every_kernel_of_its_format_and_no_input_types(graph):
    table = (ROOT / "ms_ops/csrc/binding/format1.h").read_text()
    model = read_model(graph)
    assert stored_strings(model, "ms_ops_kernel") == set(re.findall(r'\{"(\w+)", ', table))
    assert not stored_strings(model, "ms_ops_types")


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_mindir_file_gives_the_same_results(graph, tmp_path):
    inputs, outputs = recorded(graph)
    assert_identical(*run_stored(graph, [inputs], tmp_path), outputs)


@pytest.mark.parametrize(
    ("graph", "dtype"), [("static_float32", "float64"), ("dynamic_float32", "float16")]
)
def test_another_float_type_gives_right_values_or_names_the_tensor(graph, dtype, tmp_path):
    """One call's inputs change at a time, so that no error hides what another kernel does."""
    inputs, outputs = recorded(graph)
    calls = sorted({key.split(".")[1] for key in inputs})
    feeds = [
        {
            key: array.astype(dtype) if f".{call}." in key and array.dtype.kind == "f" else array
            for key, array in inputs.items()
        }
        for call in calls
    ]
    for call, found in zip(calls, run_stored(graph, feeds, tmp_path)):
        if isinstance(found, str):
            assert re.search(r"\w+: \w+ must be float\d+, got float\d+", found), (call, found)
        else:
            # Every type holds the inputs exactly, but a result may have been rounded to float16.
            assert_close(found, outputs, 2.0**-10)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
def test_a_checkpoint_fills_the_same_network_and_gives_the_same_results(mode):
    inputs, outputs = recorded("network")
    network = importlib.import_module("tests.formats.1.network").Network()
    unloaded = ms.load_param_into_net(network, ms.load_checkpoint(str(STORED / "network.ckpt")))
    assert unloaded == ([], [])
    with on("cpu"), execution_mode(mode):
        found = network(*map(Tensor, inputs.values()))
    assert_identical([each.asnumpy() for each in found], outputs)
