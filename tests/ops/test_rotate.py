import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ms_ops
from ms_ops.schema import ITEM_BYTES
from tests.ops.dense_support import (
    assert_gives,
    assert_gradient_is_the_adjoint,
    every_code_path,
    every_target,
    normal,
    run,
)
from tests.support import assert_same_at_any_thread_count, on


def random_bytes(shape, dtype="uint8"):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(0).bytes(size), dtype).reshape(shape)


def assert_turns_as_numpy_does(image, axes=(0, 1), angles=(90, 180, 270)):
    for angle in angles:
        with on("cpu"):
            turned = ms_ops.rotate(image, angle, axes=axes)
        assert np.array_equal(turned, np.rot90(image, -angle // 90, axes)), (image.shape, angle)


@every_target
def test_a_square_is_not_shifted_and_gains_no_border(target):
    """The fault reported in aleju/imgaug#64."""
    args = {"image": np.arange(1, 17, dtype=np.float32).reshape(4, 4), "angle": 90}
    wanted = [[13, 9, 5, 1], [14, 10, 6, 2], [15, 11, 7, 3], [16, 12, 8, 4]]
    assert_gives(target, "rotate", args, [wanted])


@every_target
def test_a_negative_angle_and_falling_axes_each_turn_the_other_way(target):
    image, wanted = np.float32([[1, 2, 3], [4, 5, 6]]), [[3, 6], [2, 5], [1, 4]]
    assert_gives(target, "rotate", {"image": image, "angle": -90}, [wanted])
    assert_gives(target, "rotate", {"image": image, "angle": 90, "axes": (-1, 0)}, [wanted])
    assert_gives(target, "rotate", {"image": image, "angle": -90}, [image], np.float32(wanted))


@pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])
@pytest.mark.parametrize("dtype", sorted(set(ITEM_BYTES) - {"bfloat16", "float64"}))
def test_every_type_keeps_its_bits(target, dtype):
    image = random_bytes((9, 5)) > 127 if dtype == "bool" else random_bytes((9, 5), dtype)
    (turned,) = run(target, "rotate", {"image": image, "angle": 270})
    assert turned.dtype == dtype
    assert turned.tobytes() == np.rot90(image).tobytes()


@st.composite
def turns(draw):
    shape = draw(st.lists(st.integers(1, 6), min_size=2, max_size=4))
    axes = draw(st.permutations(range(len(shape))))[:2]
    return {"image": normal(shape), "angle": 90 * draw(st.integers(-5, 5)), "axes": tuple(axes)}


@every_code_path
@settings(max_examples=5)
@given(args=turns())
def test_four_equal_turns_are_the_identity(target, args):
    image = args["image"]
    for _ in range(4):
        (image,) = run(target, "rotate", {**args, "image": image})
    np.testing.assert_array_equal(image, args["image"])


@every_code_path
@settings(max_examples=5)
@given(args=turns())
def test_the_gradient_is_the_adjoint(target, args):
    assert_gradient_is_the_adjoint(target, "rotate", args, ["image"])


@pytest.mark.parametrize("item_bytes", [1, 2, 3, 4, 6, 8, 12, 24, 63, 64, 65])
def test_cpu_sizes_around_a_vector_and_a_strip(item_bytes):
    for rows, columns in [(3, 70), (15, 17), (64, 16), (65, 3), (131, 33), (600, 19)]:
        assert_turns_as_numpy_does(random_bytes((rows, columns, item_bytes)))
    assert_turns_as_numpy_does(random_bytes((2, 200, 3, 18, item_bytes)), (1, 3))


@pytest.mark.parametrize("item_bytes", [1, 2, 3, 4, 8])
def test_cpu_sizes_around_a_band(item_bytes):
    for side in range(1, 72):
        assert_turns_as_numpy_does(random_bytes((side, 70, item_bytes)))
        assert_turns_as_numpy_does(random_bytes((70, side, item_bytes)))
    for rows, columns in [(67, 512), (70, 771), (4096, 23), (4099, 130)]:
        assert_turns_as_numpy_does(random_bytes((rows, columns, item_bytes)))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1024, 2080), "uint32"),
        ((1451, 1453), "uint32"),
        ((2901, 2900), "uint8"),
        ((2051, 2053), "uint16"),
        ((1031, 1033), "uint64"),
        ((1701, 1703, 3), "uint8"),
        ((601, 603, 3), "uint32"),
        ((131, 133, 67), "uint32"),
    ],
)
def test_cpu_outputs_that_are_written_past_the_cache(shape, dtype):
    assert_turns_as_numpy_does(random_bytes(shape, dtype), angles=(0, 90, 180, 270))


@pytest.mark.parametrize("item_bytes", [1, 3, 4])
def test_cpu_many_small_planes_that_are_written_past_the_cache(item_bytes):
    assert_turns_as_numpy_does(random_bytes((420 // item_bytes, 200, 3, 35, item_bytes)), (1, 3))


@pytest.mark.parametrize("shape", [(1031, 1033), (1451, 1453)])
def test_cpu_result_does_not_depend_on_the_thread_count(shape):
    assert_same_at_any_thread_count("rotate", {"image": normal(shape), "angle": 90})


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"angle": 45}, ValueError, "angle must be a multiple of 90 degrees, got 45"),
        ({"angle": float("inf")}, ValueError, "angle must be a multiple of 90 degrees, got inf"),
        ({"angle": float("nan")}, ValueError, "angle must be .* got nan"),
        ({"angle": "90"}, TypeError, "angle must be a number, got '90'"),
        ({"axes": (1, -1)}, ValueError, r"axes must differ, got \(1, -1\)"),
        ({"axes": (0, 2)}, ValueError, "axes must be from -2 to 1, got 2"),
        ({"axes": 1}, ValueError, "axes must be two integers, got 1"),
        ({"image": np.ones(3)}, ValueError, "image must have at least 2 axes, got 1"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=f"^rotate: {message}"):
        ms_ops.rotate(**{"image": np.ones((2, 3)), "angle": 90, **change})


@pytest.mark.huge
@pytest.mark.parametrize("angle", [90, 180])
def test_cpu_past_2_to_the_31_elements(angle):
    image = np.add.outer(random_bytes((47_001,)), random_bytes((46_003,))[::-1])
    with on("cpu"):
        turned = ms_ops.rotate(image, angle)
    wanted = np.rot90(image, -angle // 90)
    for part in (np.s_[::1000], np.s_[-1], np.s_[:, ::1000], np.s_[:, -1]):
        np.testing.assert_array_equal(turned[part], wanted[part])
