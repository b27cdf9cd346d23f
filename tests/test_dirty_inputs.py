"""Every operator on every backend, on the data and the arrays that users really have."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mindspore import Parameter, Tensor
from mindspore.common.initializer import Constant, initializer
from mindspore.nn.utils import no_init_parameters

import ms_ops
from ms_ops import samples
from ms_ops.specs import SPECS
from tests.support import (
    TARGETS,
    arrays_of,
    assert_close,
    assert_matches_oracle,
    expected,
    on,
    on_a_chip,
)

# On arrays `hybrid` is `python`, and the 910_93 runs the 910B's binary.
CODE_PATHS = [target for target in TARGETS if target not in ("hybrid", "emulator-ascend910_93")]
EXTREMES = [np.nan, np.inf, -np.inf, 1e38, -1e38, 1e-42, 0.0]
# Sizes that another tensor's values point into, and what emptying one raises.
POINTED_INTO = {("multi_scale_deformable_attn", "S"): "does not fit in the 0 pixels"}
# What a chip does not answer as the oracle does: see docs/ascend.md.
UNLIKE_ON_A_CHIP = {
    ("sparse_conv", "weight"): lambda value: not np.isfinite(value),
    ("sparse_batch_norm", "features"): lambda value: abs(value) == 1e38,
}


def every_operator_on(targets):
    """Leaves out the emulator for an operator that has no Ascend C kernels."""
    pairs = [(name, target) for name in SPECS for target in targets]
    served = [(n, t) for n, t in pairs if "emulator" not in t or on_a_chip(n, TARGETS[t][1])]
    return pytest.mark.parametrize(("name", "target"), served)


every_operator = pytest.mark.parametrize("name", SPECS)


def typical(name, seed=0):
    return samples.draw(SPECS[name].samples[0], "float32", seed)


def first_call(name, args):
    return samples.kernel_calls(samples.function_of(name), args)[0][0]


@every_operator_on(CODE_PATHS)
@settings(max_examples=8)
@given(data=st.data(), seed=st.integers(1, 2**32))
def test_any_seed_matches_the_oracle(name, target, data, seed):
    sample = data.draw(st.sampled_from(SPECS[name].samples))
    with on(target):
        assert_matches_oracle(name, samples.draw(sample, "float32", seed))


@every_operator_on(CODE_PATHS)
def test_an_extreme_value_in_any_float_input_matches_the_oracle(name, target):
    rng = np.random.default_rng(0)
    with on(target):
        for key, clean in arrays_of(typical(name)).items():
            for value in EXTREMES if clean.dtype.kind == "f" else ():
                dirty = clean.copy()
                dirty.flat[rng.integers(dirty.size)] = value
                unlike = target.startswith("emulator") and UNLIKE_ON_A_CHIP.get((name, key))
                if not (unlike and unlike(value)):
                    assert_matches_oracle(name, {**typical(name), key: dirty})


@every_operator_on([*CODE_PATHS, "hybrid"])
def test_an_empty_axis_in_any_position(name, target):
    args = typical(name)
    signature = first_call(name, args).signature
    arrays = arrays_of(args)
    rules = {
        key: rule for key, rule in zip(signature.inputs, signature.input_sizes) if key in arrays
    }
    mode = "pynative" if target in ("cpu", "hybrid") else "arrays"
    for size in sorted({each for rule in rules.values() for s in rule for each in s.names}):
        # Without scans a stacked batch has no rows either, and without rows its counts are 0.
        totals = {key: tensor.sums_to for key, tensor in signature.inputs.items() if tensor.sums_to}
        stacked = samples.stacked_sizes(signature)
        gone = stacked if size in stacked - set(totals.values()) else {size}
        emptied = {
            key: args[key][tuple(slice(0 if gone & set(s.names) else None) for s in rule)]
            for key, rule in rules.items()
        }
        emptied.update({key: 0 * emptied[key] for key, total in totals.items() if total in gone})
        indexed = any(t.index_range and t.index_range[1] == size for t in signature.inputs.values())
        indexed |= (name, size) == ("voxel_query", "N")  # By the cells that its walks reach.
        indexed |= (name, size) in POINTED_INTO
        indexed |= name == "bev_pool_v2" and size != "I"  # By its ranks and intervals.
        with on(target):
            if size == signature.picks_from:
                with pytest.raises(ValueError, match=f"{name}: cannot pick from zero points"):
                    samples.run(samples.function_of(name), {**args, **emptied}, mode)
            elif signature.bounds.get(size, (0, 0))[0] > 0:
                with pytest.raises(ValueError, match=f"{name}: .* with {size} from"):
                    samples.run(samples.function_of(name), {**args, **emptied}, mode)
            elif (name, size) in POINTED_INTO and not target.startswith("emulator"):
                with pytest.raises(RuntimeError, match=POINTED_INTO[name, size]):
                    samples.run(samples.function_of(name), {**args, **emptied}, mode)
            elif "sources" in emptied and indexed and target.startswith("emulator"):
                nothing = {key: np.full_like(emptied[key], -1) for key in ("sources", "targets")}
                wanted = expected(name, {**args, **emptied, **nothing})
                found = samples.run(samples.function_of(name), {**args, **emptied}, mode)
                assert_close(found, wanted, 0)
            elif indexed and target == "hybrid" and "sources" in emptied and size == "M":
                # With no output, MindSpore is given no callback that could read the tables.
                assert not samples.run(samples.function_of(name), args | emptied, mode)[0].size
            elif indexed and target.startswith("emulator"):
                assert not samples.run(samples.function_of(name), {**args, **emptied}, mode)[
                    0
                ].any()
            elif indexed:
                with pytest.raises(RuntimeError, match="out of range for 0 (points|depths)"):
                    samples.run(samples.function_of(name), {**args, **emptied}, mode)
            else:
                assert_matches_oracle(name, {**args, **emptied}, mode)


def sliced(array, tmp_path):
    return np.concatenate([array, array], axis=-1)[..., : array.shape[-1]]


def transposed(array, tmp_path):
    return np.asfortranarray(array)


def negative_strides(array, tmp_path):
    return np.flip(np.flip(array).copy())


def read_only(array, tmp_path):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def memory_mapped(array, tmp_path):
    path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def unaligned(array, tmp_path):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def big_endian(array, tmp_path):
    return array.astype(array.dtype.newbyteorder(">"))


def parameter(array, tmp_path):
    return Parameter(Tensor(array), requires_grad=False)


def tensor_view(array, tmp_path):
    return Tensor(np.concatenate([array, array], axis=-1))[..., : array.shape[-1]]


def transposed_tensor(array, tmp_path):
    return Tensor(array.T.copy()).permute(*reversed(range(array.ndim)))


@every_operator_on(["cpu", "python", "emulator-ascend910b"])
def test_any_form_of_array_gives_the_clean_result_and_is_not_changed(name, target, tmp_path):
    args, function = typical(name), samples.function_of(name)
    forms = [sliced, transposed, negative_strides, read_only, memory_mapped, unaligned, big_endian]
    with on(target):
        clean = samples.run(function, args, "arrays")
        for form in [*forms, parameter, tensor_view, transposed_tensor]:
            given = {key: form(array, tmp_path) for key, array in arrays_of(args).items()}
            result = function(**{**args, **given})
            outputs = result if isinstance(result, tuple) else (result,)
            assert all(type(out) is (np.ndarray if form in forms else Tensor) for out in outputs)
            # There MindSpore multiplies Tensors, and NumPy arrays.
            rounds = (name, target) == ("sparse_conv", "emulator-ascend910b") and form not in forms
            tolerance = SPECS[name].tolerance if rounds else 0
            assert_close([np.asarray(out) for out in outputs], clean, tolerance)
            for key, array in given.items():
                np.testing.assert_array_equal(np.asarray(array), typical(name)[key])


@every_operator
def test_numpy_scalars_serve_as_sizes_and_thresholds(name):
    def as_numpy(value):
        plain = isinstance(value, np.ndarray) or value is None
        return value if plain else np.array(value)[()]

    args, function = typical(name), samples.function_of(name)
    converted = {key: as_numpy(value) for key, value in args.items()}
    assert_close(
        samples.run(function, converted, "arrays"), samples.run(function, args, "arrays"), 0
    )


@every_operator_on(CODE_PATHS)
def test_each_input_may_have_its_own_float_type(name, target):
    args = typical(name)
    floats = [key for key, array in arrays_of(args).items() if array.dtype.kind == "f"]
    other = "float16" if target.startswith("emulator") else "float64"
    inputs = first_call(name, args).signature.inputs
    leaders = {key: inputs[key].like or key if key in inputs else key for key in floats}
    with on(target):
        for leader in dict.fromkeys(leaders.values()):
            changed = {key: args[key].astype(other) for key in floats if leaders[key] == leader}
            assert_matches_oracle(name, args | changed)


@every_operator
def test_a_wrong_rank_or_type_is_refused_by_name(name):
    args, function = typical(name), samples.function_of(name)
    name = SPECS[name].public_name
    for key, array in arrays_of(args).items():
        with pytest.raises(ValueError, match=f"^{name}: .*{key} must have"):
            function(**{**args, key: array.flat[0].reshape(())[...]})
        with pytest.raises(TypeError, match=f"^{name}: {key} must be .* got complex128"):
            function(**{**args, key: array.astype(complex)})
        with pytest.raises(
            TypeError, match=f"^{name}: {key} must be a Tensor or a NumPy array, got list"
        ):
            function(**{**args, key: array.tolist()})


@pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])
def test_a_tensor_whose_initializer_has_not_run_is_filled_first(target):
    with no_init_parameters():
        late_parameter = Parameter(initializer(Constant(41), (2, 3)))
    with on(target):
        assert ms_ops.rotate(late_parameter, 90).tolist() == [[41, 41]] * 3
        assert ms_ops.rotate(initializer(Constant(42), (2, 3)), 90).tolist() == [[42, 42]] * 3


def test_mixing_tensors_and_arrays_says_how_to_convert():
    with pytest.raises(TypeError, match=r"boxes is a Tensor but scores is .*Tensor\(scores\)"):
        ms_ops.nms3d(Tensor(np.ones((2, 7))), np.ones(2), 0.5)


def test_boxes_with_velocity_columns_say_how_to_drop_them():
    with pytest.raises(ValueError, match=r"shape \(N, 7\), got \(2, 9\).*\[\.\.\., :7\]"):
        ms_ops.nms3d(np.ones((2, 9)), np.ones(2), 0.5)


@pytest.mark.parametrize("kind", [np.asarray, Tensor])
def test_an_output_that_cannot_fit_is_refused_at_once(kind):
    boxes, points = kind(np.ones((2, 7), np.float32)), kind(np.ones((5, 3), np.float32))
    with pytest.raises(ValueError, match="roiaware_pool3d: an output of shape .* needs .* GiB"):
        ms_ops.roiaware_pool3d(boxes, points, points, 10**6)
    with pytest.raises(ValueError, match="out_size must be from 1 to 2147483647"):
        ms_ops.roiaware_pool3d(boxes, points, points, 2**64)


def test_an_axis_past_the_limit_is_refused_before_it_is_copied():
    with pytest.raises(ValueError, match="an axis is at most 2147483647"):
        ms_ops.rotate(np.broadcast_to(np.uint8(0), (1, 2**31)), 90)
