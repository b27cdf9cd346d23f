"""Whatever Python gets wrong, the native entry lets no kernel near a buffer that does not fit."""

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.backends import aot
from ms_ops.backends.base import empty_outputs
from ms_ops.schema import ITEM_BYTES
from ms_ops.specs import SPECS


def calls_of(name):
    args = samples.draw(SPECS[name].samples[0], "float32")
    for call, arrays in samples.kernel_calls(samples.function_of(name), args):
        yield call, arrays
        if call.signature.gradients:
            grad = empty_outputs(call, np.zeros)[call.signature.differentiable[0]]
            yield samples.gradient_call(call, arrays, grad)


def launch(call, buffers):
    count = len(call.shapes)
    aot.launch("", call, buffers[:count], buffers[count:])


@pytest.mark.parametrize("name", SPECS)
def test_a_buffer_of_another_type_or_shape_is_refused_before_any_is_written(name):
    for call, arrays in calls_of(name):
        outputs = empty_outputs(call, lambda shape, dtype: np.full(shape, 77, dtype))
        buffers = [*arrays, *outputs]
        names = [*call.signature.inputs, *call.signature.outputs]
        for position, right in enumerate(buffers):
            wrong = [np.zeros((*right.shape, 2), right.dtype), np.zeros(right.shape, np.uint8)]
            if position >= len(arrays):
                narrower = {"float32": "float16", "int64": "int32"}.get(right.dtype.name, "int8")
                wrong += [right[:-1].copy(), np.zeros(right.shape, narrower)]
            for each in wrong:
                # An input that may have any type is at odds with the output instead.
                blamed = r"\w+" if names[position] == "image" else names[position]
                with pytest.raises(RuntimeError, match=f"{call.op}: {blamed} must "):
                    launch(call, [*buffers[:position], each, *buffers[position + 1 :]])
        assert all((output == output.dtype.type(77)).all() for output in outputs)


@pytest.mark.parametrize("dtype", sorted(set(ITEM_BYTES) - {"float32", "bfloat16"}))
def test_a_primitive_refuses_tensors_of_another_type_than_it_was_built_for(dtype):
    """As when MindSpore casts them on the way."""
    args = {"features": np.ones((1, 1, 8), np.float32), "indices": np.int32([[0, 1]])}
    ((call, (features, indices)),) = samples.kernel_calls(ms_ops.gather_points, args)
    primitive = aot.primitive(call, None)
    with pytest.raises(RuntimeError, match=rf"(features|grouped) must be .*{dtype}"):
        primitive(samples.to_tensor(features.astype(dtype)), samples.to_tensor(indices)).asnumpy()


@pytest.mark.parametrize(
    "wrong",
    [np.broadcast_to(np.float32(0), (3, 2)), np.zeros((3, 2), ">f4")],
    ids=["one_element", "byte_order"],
)
def test_an_output_must_be_dense_and_native(wrong):
    image = np.ones((2, 3), np.float32)
    ((call, _),) = samples.kernel_calls(ms_ops.rotate, {"image": image, "angle": 90})
    with pytest.raises(RuntimeError, match="rotate: .* must be"):
        launch(call, [image, wrong])
