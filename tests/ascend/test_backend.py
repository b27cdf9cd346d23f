"""The `ascend` backend, as far as it goes without a device: everything but the launch.

CANN is played by a folder of aclnn headers, written from the OpDefs as the vendor's build would.
"""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, context, nn

import ms_ops
from ms_ops import samples, selection
from ms_ops._mindspore.graphs import CompileTime
from ms_ops.backends import aot, ascend, emulator
from ms_ops.backends.npu import op_types
from ms_ops.backends.npu.assembly import kernel_files, op_type
from ms_ops.inference import infer
from ms_ops.specs import SPECS
from ms_ops.tensors import MS_DTYPES
from tests.ascend.support import launches_of, sample_calls
from tests.contract.specs import PROBES
from tests.support import run_python

pytestmark = pytest.mark.skipif(not aot.BINDING.exists(), reason=aot.NOT_COMPILED)

C_TYPES = {
    "int": "int64_t",
    "float": "double",
    "listInt": "const aclIntArray *",
    "listFloat": "const aclFloatArray *",
}
# Without attributes, with integer and float ones, and with several outputs.
KINDS = ["three_interpolate", "rotate", "ball_query", "three_nn"]


def aclnn_header(kernel, inputs, attrs, outputs):
    parameters = [
        *(f"const aclTensor *{name}" for name in inputs),
        *(f"{C_TYPES[kind]} {name}" for name, kind in attrs),
        *(f"const aclTensor *{name}Out" for name in outputs),
        "uint64_t *workspaceSize",
        "aclOpExecutor **executor",
    ]
    return f"aclnnStatus aclnn{op_type(kernel)}GetWorkspaceSize({', '.join(parameters)});\n"


@pytest.fixture(scope="module")
def cann(tmp_path_factory):
    root = tmp_path_factory.mktemp("cann")
    for folder in ("opp", "include/acl", "vendor/op_api/include"):
        (root / folder).mkdir(parents=True)
    (root / "include/acl/acl_base.h").write_text("#include <cstdint>\n")
    for kernel in kernel_files():
        definition = emulator.project(kernel).describe(op_type(kernel))
        header = aclnn_header(
            kernel,
            [tensor.name for tensor in definition.inputs],
            [(attr.name, attr.type) for attr in definition.attrs],
            [tensor.name for tensor in definition.outputs],
        )
        (root / f"vendor/op_api/include/aclnn_ms_ops_{kernel}.h").write_text(header)
    return root


@pytest.fixture
def npu(cann, monkeypatch):
    """MindSpore's Python side believes that its device is Ascend."""
    real = context.get_context

    def get_context(key):
        return "Ascend" if key == "device_target" else real(key)

    for module in (context, ms):
        monkeypatch.setattr(module, "get_context", get_context)
    monkeypatch.setattr(ascend, "device_soc", lambda: "ascend910b")
    monkeypatch.setenv("ASCEND_OPP_PATH", str(cann / "opp"))
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"/no/such/vendor:{cann / 'vendor'}")
    monkeypatch.setenv("MS_COMPILER_CACHE_PATH", str(cann / "cache"))
    monkeypatch.delenv("MS_OPS_BACKEND", raising=False)
    yield
    selection._construct.cache_clear()
    ascend._launcher.cache_clear()


def first_launch(kernel):
    return launches_of(kernel, sample_calls())[0]


def test_is_the_default_on_an_ascend_device(npu):
    assert ms_ops.get_backend() == "ascend"


def test_without_cann_it_says_so(monkeypatch):
    monkeypatch.delenv("ASCEND_OPP_PATH", raising=False)
    with pytest.raises(RuntimeError, match="'ascend' is not available: it needs CANN"):
        ms_ops.set_backend("ascend")


def test_without_the_built_operators_it_names_the_script(npu, monkeypatch):
    monkeypatch.delenv("ASCEND_CUSTOM_OPP_PATH")
    with pytest.raises(RuntimeError, match=r"MsOps\w+ is not on .* scripts/build_ascend.py"):
        ms_ops.get_backend()


@pytest.mark.parametrize("kernel", kernel_files())
def test_mindspore_finds_the_header_of_every_op_type(npu, kernel):
    """Its own rule for snake case must give the name that the vendor's gave."""
    from mindspore.ops.operations._custom_ops_utils import CustomInfoGenerator

    signature = first_launch(kernel).signature
    c_types = {int: "int64_t", float: "double", tuple: "aclIntArray*"}
    attrs = [c_types[type(value)] for value in signature.attrs.values()]
    tensors = [["aclTensor*"] * len(side) for side in (signature.inputs, signature.outputs)]
    found = CustomInfoGenerator(f"aclnn{op_type(kernel)}").get_aclnn_api_types()
    assert found[:-2] == tensors[0] + attrs + tensors[1]


@pytest.mark.parametrize(
    ("function", "shapes", "dtypes", "values", "c_type"),
    [
        ("probe_many", [(3,)] * 9, ["float32"] * 9, [1.5] * 5, "aclFloatArray*"),
        (
            "probe_ragged",
            [(6,), (5, 2, 3), (2,)],
            ["float32", "float16", "int64"],
            (5, -7),
            "aclIntArray*",
        ),
    ],
)
def test_mindspore_takes_a_tuple_for_the_vendors_list(
    npu, cann, monkeypatch, function, shapes, dtypes, values, c_type
):
    from mindspore.ops.operations._custom_ops_utils import CustomInfoGenerator

    monkeypatch.setitem(SPECS, function, PROBES[function])
    described = op_types.describe(function, SPECS.values())
    header = aclnn_header(function, described.inputs, described.attrs.items(), described.outputs)
    (cann / f"vendor/op_api/include/aclnn_ms_ops_{function}.h").write_text(header)
    signature = PROBES[function].signature([len(shape) for shape in shapes], values)
    custom = ascend.primitive(infer(function, signature, shapes, dtypes), ("float64",))
    assert custom.is_ascend_c
    found = CustomInfoGenerator(f"aclnn{op_type(function)}").get_aclnn_api_types()
    assert found[len(shapes)] == c_type


@pytest.mark.parametrize("kernel", KINDS)
def test_primitive_is_built_and_infers_like_the_host(npu, kernel):
    launch = first_launch(kernel)
    custom = ascend.primitive(launch, ("float64",))
    _, name = custom.func.split(":")
    assert custom.is_ascend_c
    assert name == f"aclnn{op_type(kernel)}"

    inputs, attrs = list(zip(launch.shapes, launch.dtypes)), list(launch.signature.attrs.values())
    known = [{"shape": list(shape), "dtype": MS_DTYPES[dtype]} for shape, dtype in inputs]
    inferred = custom.__infer__(*known, *({"shape": [], "dtype": ms.int64} for _ in attrs))
    shapes, dtypes = zip(*emulator.project(kernel).infer(op_type(kernel), inputs, attrs))
    dtypes = tuple(MS_DTYPES[dtype] for dtype in dtypes)
    wanted = (shapes, dtypes) if len(shapes) > 1 else (shapes[0], dtypes[0])
    assert (inferred["shape"], inferred["dtype"]) == wanted


@pytest.mark.parametrize("kernel", KINDS)
def test_a_dynamic_graph_infers_through_the_operators_own_symbols(npu, kernel):
    launch = first_launch(kernel)
    custom, attrs = ascend.primitive(launch, ("float64",)), tuple(launch.signature.attrs.values())
    found = []

    @CompileTime
    def note(*outputs):
        found.extend((tuple(each["shape"]), each["dtype"].element_type()) for each in outputs)
        raise InterruptedError  # What follows inference needs a device.

    class Network(nn.Cell):
        def construct(self, *tensors):
            outputs = custom(*tensors, *attrs)
            return note(*outputs) if isinstance(outputs, tuple) else note(outputs)

    shapes = [(-1, *shape[1:]) for shape in launch.shapes]
    dtypes = [MS_DTYPES[dtype] for dtype in launch.dtypes]
    inputs = [Tensor(shape=[None, *s[1:]], dtype=dtype) for s, dtype in zip(shapes, dtypes)]
    with pytest.raises((InterruptedError, RuntimeError)):
        Network().compile(*inputs)
    wanted = infer(launch.op, launch.signature, shapes, launch.dtypes)
    assert found == list(zip(wanted.out_shapes, map(MS_DTYPES.get, wanted.out_dtypes)))


def test_first_use_compiles_two_libraries_within_the_white_list(npu, monkeypatch, tmp_path):
    for variable in ("MS_COMPILER_CACHE_PATH", "MS_CUSTOM_AOT_WHITE_LIST"):
        monkeypatch.setenv(variable, str(tmp_path))
    ascend.primitive(first_launch("nms3d_mask_with_settings"), ("float64",))
    name = "aclnnMsOpsNms3dMaskWithSettings"
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")}
    assert written == {
        f"{name}_infer.cc.so",
        f"{name}_callback.cc.so",
        f"{name}/{name}_callback.cc",
    }


def test_inference_needs_nothing_that_only_this_process_loaded(npu, tmp_path):
    """A MindIR file names the library, and another process opens it."""
    library, _ = ascend.primitive(first_launch("rotate"), ("float64",)).func.split(":")
    script = f"import ctypes, os; ctypes.CDLL({library!r}, os.RTLD_NOW)"
    result = run_python("-c", script, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("mode", ["pynative", "graph"])
def test_attributes_follow_the_tensors_in_a_graph_of_their_own(monkeypatch, mode):
    seen = []

    @CompileTime
    def note(*attrs):
        seen.append(tuple(attr["value"] for attr in attrs))
        return True

    def emulated(launch, missing_dtypes):
        """Called like an aclnn primitive, and like it gives nothing outside a graph."""
        run = emulator.EmulatorBackend("ascend910b").bind_launch(launch)

        def custom(image, turns, row_axis, column_axis):
            return run(image) if note(turns, row_axis, column_axis) else None

        return custom

    monkeypatch.setattr(ascend, "primitive", emulated)
    monkeypatch.setattr(ascend.AscendBackend, "why_unavailable", classmethod(lambda cls: None))
    try:
        with ms_ops.use_backend("ascend", "ascend910b"):
            for rows in range(2, 9) if mode == "pynative" else (10,):
                args = {"image": np.arange(rows * 7, dtype="f").reshape(1, rows, 7), "angle": 90}
                args["axes"] = (1, 2)
                (rotated,) = samples.run(ms_ops.rotate, args, mode)
                np.testing.assert_array_equal(rotated, np.rot90(args["image"], -1, (1, 2)))
            assert len(seen) <= 3  # After two sizes, MindSpore compiles a graph for any.
            (gradient,) = samples.run(ms_ops.rotate, args, mode, rotated, ("image",))
            np.testing.assert_array_equal(gradient, args["image"])
    finally:
        selection._construct.cache_clear()
        ascend._launcher.cache_clear()
    assert set(seen) == {(1, 1, 2), (3, 1, 2)}


@pytest.mark.parametrize(
    ("soc", "dtype"), [("ascend910b", "float64"), ("ascend310p", "bfloat16")], ids=str
)
@pytest.mark.parametrize("backend", ["ascend", "emulator"])
def test_a_type_that_the_chip_lacks_is_refused_by_name(npu, backend, soc, dtype):
    image = samples.to_tensor(samples.cast(np.zeros((2, 3)), dtype))
    message = f"rotate: image is {dtype}, which {soc} lacks"
    with ms_ops.use_backend(backend, soc), pytest.raises(TypeError, match=message):
        ms_ops.rotate(image, 90)


def test_arrays_run_on_the_cpu(npu):
    image = np.arange(6).reshape(2, 3)
    np.testing.assert_array_equal(ms_ops.rotate(image, 90), np.rot90(image, -1))
