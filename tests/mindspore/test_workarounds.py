"""Each trick of `ms_ops/_mindspore/` is still needed and still works, and each name is still there.

A failure here means that MindSpore changed. If it is a trap that is gone, remove the trick.
"""

import ast
import re

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, amp, nn, ops
from mindspore.common.initializer import initializer

import ms_ops
from ms_ops._mindspore import callbacks, custom, graphs, names, precision, storing
from ms_ops.tensors import execution_mode
from tests.mindspore.rewritten import nesting, plain
from tests.support import ROOT, on, run_python


@pytest.mark.parametrize("name", names.PRIVATE)
def test_a_private_name_is_there(name):
    assert names.private(name) is not None


def test_a_private_name_that_is_gone_is_named(monkeypatch):
    monkeypatch.setitem(names.PRIVATE, "gone", "mindspore.common:_Gone")
    with pytest.raises(RuntimeError, match=r"needs mindspore.common:_Gone, which MindSpore 2\."):
        names.private("gone")


WITHOUT_PRIVATE_NAMES = """
import importlib, sys
import mindspore, numpy as np
for path in sys.argv[1:]:
    module, _, attribute = path.partition(":")
    vars(importlib.import_module(module)).pop(attribute.split(".")[0], None)
import ms_ops
print(ms_ops.rotate(np.float32([[1, 2]]), 90).tolist())
"""


def test_import_and_arrays_need_no_private_name(tmp_path):
    done = run_python("-c", WITHOUT_PRIVATE_NAMES, *names.PRIVATE.values(), cwd=tmp_path)
    assert done.stdout == "[[1.0], [2.0]]\n", done.stderr


PUBLIC_MODULES = {"mindspore", "mindspore.ops", "mindspore.common.initializer"}
PRIVATE_USE = re.compile(
    r"(?<![.\w])(ms|mindspore|ops|nn)\._[a-z]|add_prim_attr|__infer__|is_ascend_c"
)


def test_no_other_module_reaches_into_mindspore():
    found = []
    for path in set((ROOT / "ms_ops").rglob("*.py")) - set(ROOT.glob("ms_ops/_mindspore/*.py")):
        text = path.read_text(encoding="utf-8")
        found += [match[0] for match in PRIVATE_USE.finditer(text)]
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mindspore"):
                found += {node.module} - PUBLIC_MODULES
                found += [alias.name for alias in node.names if alias.name.startswith("_")]
    assert found == []


def test_to_float_casts_a_primitives_inputs_unless_told_not_to():
    class Types(nn.Cell):
        def construct(self, x):
            with precision.without_casts():
                within = ops.neg(x)
            return x.dtype, within.dtype, ops.neg(x).dtype

    assert Types().to_float(ms.float16)(Tensor([1.0])) == (ms.float32, ms.float32, ms.float16)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
def test_amp_level_auto_rounds_a_matmul_unless_told_not_to(mode):
    stock, uncast = ops.MatMul(), precision.uncast_matmul(False, False)

    class Squares(nn.Cell):
        def construct(self, x):
            return uncast(x, x), stock(x, x)

    with execution_mode(mode):
        exact, rounded = amp.auto_mixed_precision(Squares(), "auto")(Tensor([[2049.0]]))
    assert (exact.item(), rounded.item()) == (2049**2, np.inf)


def test_an_initializer_is_lazy_until_it_is_filled():
    tensor = initializer(3.0, (1, 2))
    assert tensor.init is not None
    with on("python"):
        assert ms_ops.rotate(tensor, 90).tolist() == [[3.0], [3.0]]


def test_compile_time_sees_shapes_runs_every_time_and_reads_a_varying_tensor_as_zero():
    seen = []

    @graphs.CompileTime
    def note(known):
        seen.append((list(known["shape"]), known["value"].tolist(), storing.export_format()))
        return True

    class Noting(nn.Cell):
        def construct(self, x):
            return x if note(x) and graphs.compiling() else -x

    with execution_mode(ms.GRAPH_MODE):
        assert [Noting()(Tensor([5.0])).tolist() for _ in range(2)] == [[5.0], [5.0]]
        ms.export(Noting(), Tensor([5.0]), file_name="noting", file_format="MINDIR")
    assert seen == [([1], [0.0], None), ([1], [0.0], None), ([1], [0.0], "mindir")]
    assert graphs.compiling() is None and not graphs.tracing()


def gradient_in_a_graph(function, *inputs):
    class Gradient(nn.Cell):
        def construct(self, *tensors):
            return ops.GradOperation(get_all=True)(function)(*tensors)

    with execution_mode(ms.GRAPH_MODE):
        return [each.tolist() for each in Gradient()(*inputs)]


def test_a_cell_with_a_bprop_needs_its_arguments_spelled_out(capfd):
    class Starred(nn.Cell):
        def construct(self, *tensors):
            return tensors[0] * 2

        def bprop(self, *arguments):
            return arguments[1], arguments[1]

    def swap(a, b, out, dout):
        return b, a

    def double(tensors):
        return tensors[0] * 2

    inputs = Tensor([1.0]), Tensor([7.0])
    assert gradient_in_a_graph(graphs.with_bprop(double, swap, 2), *inputs) == [[7.0], [1.0]]
    assert "ERROR" not in capfd.readouterr().err
    with pytest.raises((TypeError, RuntimeError, ValueError)):
        gradient_in_a_graph(Starred(), *inputs)


def test_a_cell_s_bprop_still_loses_its_branches_by_the_second_derivative():
    def doubled(grad):
        if grad.ndim == 1:
            return grad * 2
        return grad

    def naming(x, out, dout):
        return (doubled(dout),)

    def double(tensors):
        return tensors[0] * 2

    step = graphs.with_bprop(double, naming, 1)

    def loss(x):
        return ops.sin(step(x))

    def slope(x):
        return ms.grad(loss)(x)

    with pytest.raises(RuntimeError, match="The func graph is empty"):
        gradient_in_a_graph(slope, Tensor([1.0]))


def test_the_stock_slice_still_lacks_bfloat16_and_the_gradient_of_no_rows():
    def rows(values, stop):
        return values[:stop]

    with pytest.raises(RuntimeError, match="StridedSliceGrad"):
        gradient_in_a_graph(rows, ops.ones((2, 2)), Tensor(0))
    with pytest.raises(TypeError, match="StridedSlice"):
        ms.jit(rows)(Tensor([1.0, 2.0], ms.bfloat16), Tensor(1))


def test_recompute_still_draws_a_stock_random_operator_anew():
    class Noisy(nn.Cell):
        def construct(self, x):
            return x * ops.rand_like(x)

    cell = Noisy()
    cell.recompute()
    value, gradient = ms.value_and_grad(cell)(ops.ones(16))
    assert not np.array_equal(value.asnumpy(), gradient.asnumpy())


def test_a_callback_takes_starred_arrays_once_it_is_told_how_many():
    def subtract(*arrays):
        return arrays[0] - arrays[1]

    assert ops.Custom(subtract, (1,), ms.float32, "pyfunc").attrs["inputs_num"] == 1
    primitive = callbacks.callback(subtract, 2, (1,), ms.float32)
    assert primitive(Tensor([5.0]), Tensor([3.0])).item() == 2


@pytest.mark.parametrize(("size", "dtype"), [(0, ms.float32), (1, ms.bfloat16)], ids=str)
def test_a_callback_still_takes_no_empty_tensor_and_no_bfloat16(size, dtype):
    def one(array):
        return np.ones(1, array.dtype)

    with pytest.raises((RuntimeError, ValueError)):
        callbacks.callback(one, 1, (1,), dtype)(Tensor(np.ones(size), dtype)).asnumpy()


class Calling(nn.Cell):
    def construct(self, x):
        first = plain(x)
        second = nesting(x)
        return first, second


def test_level_o1_rewrites_a_function_unless_it_defines_another():
    found = ms.amp.auto_mixed_precision(Calling(), "O1")(Tensor([[1 + 2**-12]]))
    assert [each.item() > 1 for each in found] == [False, True]


def test_type_numbers_are_those_that_files_store():
    assert [custom.type_id(dtype) for dtype in (ms.int32, ms.int64, ms.float32)] == [34, 35, 43]


class Box:
    def __init__(self, value):
        self.value = value


def through_an_object(x):
    return Box(2 * x).value.sum()


def test_a_tensor_still_loses_its_gradient_in_an_object_in_a_graph():
    gradient = ms.grad(ms.jit(through_an_object))(Tensor([1.0, 2]))
    assert gradient.tolist() == [0, 0]


class Indexed(Box):
    def __getitem__(self, position):
        return Tensor(100.0)


shadowed = Indexed(None)


def test_a_global_with_a_base_and_its_own_getitem_still_stands_in_for_a_local():
    def first(x):
        shadowed = 2 * x
        return shadowed[0]

    assert ms.jit(first)(Tensor([1.0])).item() == 100
