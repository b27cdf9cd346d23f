"""The host side of every op type in aicore/: its definition, inference and tiling."""

import contextlib
import itertools
import math
import re
from functools import cache

import pytest

from ms_ops import inference
from ms_ops.backends import ascend, emulator
from ms_ops.backends.npu.assembly import kernel_files, op_type
from ms_ops.emulator import EmulatorError, runtime
from ms_ops.schema import ABSENT
from ms_ops.selection import SOCS
from ms_ops.sizes import UNKNOWN
from tests.ascend.support import all_launches, chips_with, launches_of, sample_calls

every_kernel = pytest.mark.parametrize("kernel", kernel_files())
every_build = pytest.mark.parametrize(
    ("soc", "kernel"), [(soc, kernel) for kernel in kernel_files() for soc in chips_with(kernel)]
)

CORES = {"ascend910b": 40, "ascend910_93": 48, "ascend310p": 8, "ascend950": 56}
SIZES = (0, 1, 2, 15, 33, 257, 5000, 200_000, 2**31 - 256)


def resized(call, changes):
    """The call with other values for some of its named sizes, or None if Python refuses it."""
    sizes = {**inference.named_sizes(call.op, call.signature, call.shapes), **changes}
    shapes = [tuple(size.value(sizes) for size in rule) for rule in call.signature.input_sizes]
    with contextlib.suppress(ValueError):
        changed = inference.infer(call.op, call.signature, shapes, call.dtypes)
        # No device holds a tensor of 2^40 elements, and its sizes' products could pass 64 bits.
        if max(map(math.prod, changed.shapes + changed.out_shapes)) <= 2**40:
            all_launches(changed)  # A tensor between two launches may have too long an axis.
            return changed
    return None


def size_names(call):
    return list(inference.named_sizes(call.op, call.signature, call.shapes))


@cache
def sweep(call):
    """The call with each size, and with all at once, set to each of `SIZES`; then in pairs."""
    names = size_names(call)
    changes = [{name: size} for name in names for size in SIZES]
    changes += [dict.fromkeys(names, size) for size in SIZES]
    changes += [dict.fromkeys(pair, 2**16 + 1) for pair in itertools.combinations(names, 2)]
    return [changed for change in changes if (changed := resized(call, change))]


@cache
def calls_with(kernel):
    """At most six sample calls that launch the op type, spread over all that do."""
    calls = [call for call in sample_calls() if launches_of(kernel, [call])]
    assert calls, f"no sample launches {op_type(kernel)}"
    return calls[:: math.ceil(len(calls) / 6)]


@cache
def swept_launches(kernel):
    return launches_of(kernel, [each for call in calls_with(kernel) for each in sweep(call)])


def query(launch):
    """The arguments of a question to the host about this launch."""
    signature = launch.signature
    inputs = list(zip(launch.shapes, launch.dtypes))
    return op_type(signature.kernel), inputs, tuple(signature.attrs.values())


def split_axes(fields):
    """The length and the tile of each axis that the cores share."""
    axes = {
        name: (size, fields[f"{name}_tile"])
        for name, size in fields.items()
        if f"{name}_tile" in fields
    }
    if "batch" in fields:
        axes.setdefault("batch", (fields["batch"], 1))
    return list(axes.values())


@every_build
def test_definition_has_the_tensors_attributes_and_types_that_python_registers(kernel, soc):
    definition = emulator.project(kernel).describe(op_type(kernel), soc=soc)
    assert set(definition.socs) == set(chips_with(kernel))
    assert all(tensor.auto_contiguous for tensor in definition.inputs)
    columns = set(zip(*(tensor.dtypes for tensor in definition.inputs + definition.outputs)))
    assert set(definition.binaries) == {0}, "CANN would compile the kernel more than once"
    missing = emulator.EmulatorBackend(soc).missing_dtypes
    assert not set(missing) & set(itertools.chain(*columns))

    registered = ascend.registration(kernel, missing)
    assert [(attr["name"], attr["type"]) for attr in registered.get("attr", [])] == [
        (attr.name, attr.type) for attr in definition.attrs
    ]
    for side in ("inputs", "outputs"):
        names = [tensor["name"] for tensor in registered[side]]
        assert names == [tensor.name for tensor in getattr(definition, side)]
    assert {tuple(dtype for dtype, _ in row) for row in registered["dtype_format"]} == columns

    # Whatever types Python lets through have a column, and no others do.
    accepted = set()
    for signature in {launch.signature for launch in launches_of(kernel, sample_calls())}:
        assert list(signature.attrs) == [attr.name for attr in definition.attrs]
        choices = [("int32",) if t == ABSENT else t.dtypes for t in signature.inputs.values()]
        for dtypes in itertools.product(*(set(each) - set(missing) for each in choices)):
            with contextlib.suppress(TypeError):
                accepted.add((*dtypes, *inference.infer_dtypes(kernel, signature, dtypes)))
    assert accepted == columns


@every_kernel
def test_every_sample_fits_a_form_of_the_host(kernel):
    for launch in launches_of(kernel, sample_calls()):
        inferred = emulator.project(kernel).infer(*query(launch))
        assert inferred == list(zip(launch.out_shapes, launch.out_dtypes)), launch.signature


@every_kernel
def test_inference_agrees_with_python(kernel):
    unknown = [
        resized(call, dict.fromkeys(size_names(call), UNKNOWN)) for call in calls_with(kernel)
    ]
    for launch in swept_launches(kernel) + launches_of(kernel, unknown):
        inferred = emulator.project(kernel).infer(*query(launch))
        assert inferred == list(zip(launch.out_shapes, launch.out_dtypes)), launch.shapes


@every_kernel
def test_host_refuses_the_sizes_that_python_refuses(kernel):
    """In a dynamic-shape graph, nothing else stands between them and the kernel."""
    launch = launches_of(kernel, calls_with(kernel))[0]
    name, inputs, attrs = query(launch)
    outputs = list(zip(launch.out_shapes, launch.out_dtypes))
    for position, (shape, dtype) in enumerate(inputs):
        for axis in range(len(shape)):
            longer = (*shape[:axis], shape[axis] + 17, *shape[axis + 1 :])
            wrong = [*inputs[:position], (longer, dtype), *inputs[position + 1 :]]
            with contextlib.suppress(ValueError):
                shapes = inference.infer_shapes("", launch.signature, [s for s, _ in wrong])
                if shapes == launch.out_shapes:
                    continue
            with pytest.raises(EmulatorError):
                emulator.project(kernel).tiling(name, wrong, attrs, outputs=outputs)


@pytest.mark.parametrize(
    ("kernel", "shapes", "attrs", "cause"),
    [
        ("three_nn", [(2, 5, 3), (4, 3, 6)], (), "axis 0 of source must be B = 2, got 4"),
        ("three_nn", [(2, 5, 3), (2, 3, 0)], (), "no points to pick from"),
        ("three_nn", [(2, 2**31, 3), (2, 3, 6)], (), "target has an axis past 2^31 - 1"),
        ("three_nn", [(5, 3), (3, 6)], (), "no form"),
        # These shapes would fit the other form.
        ("boxes_iou", [(4, 7), (5, 7)], (0, 1, 0), "axis 0 of boxes_b must be M = 4, got 5"),
        ("boxes_iou", [(4, 7), (4, 7)], (0, 2, 0), "no form"),
        ("boxes_iou", [(4, 7), (4, 7)], (3, 1, 0), "measure is out of range"),
        ("furthest_point_sample", [(2, 3, 9)], (-1,), "num_points is out of range"),
        ("nms3d_mask", [(4, 7)], (math.nan,), "iou_threshold is out of range"),
        ("rotate", [(4, 7)], (1, 0, 2), "no form"),
    ],
)
def test_host_says_why_it_refuses_a_call(kernel, shapes, attrs, cause, capfd):
    inputs = [(shape, "float32") for shape in shapes]
    with pytest.raises(EmulatorError, match="refused the call"):
        emulator.project(kernel).tiling(op_type(kernel), inputs, attrs)
    assert cause in capfd.readouterr().err


def test_the_emulator_has_a_row_for_every_chip_and_no_other():
    table = (runtime.SOURCES / "runtime" / "chip.h").read_text()
    assert tuple(re.findall(r'\{"(ascend\w+)"', table)) == SOCS == tuple(CORES)


@every_build
def test_tiling_covers_the_work_once_and_fits_ub(kernel, soc):
    project = emulator.project(kernel)
    for launch in swept_launches(kernel):
        tiling = project.tiling(*query(launch), soc=soc)
        units, axes = tiling.fields["units"], split_axes(tiling.fields)
        context = (launch.shapes, tiling)
        assert all(size >= 0 and tile > 0 for size, tile in axes), context
        if any(map(math.prod, launch.out_shapes)):
            assert units == math.prod(-(-size // tile) for size, tile in axes), context
            assert units > 0, context  # Nothing but the kernel writes an output.
        assert 1 <= tiling.block_dim <= max(min(units, CORES[soc]), 1), context
        # With no units a kernel only allocates, and the emulator refuses more than the chip has.
        assert project.dry_run(*query(launch), soc=soc, fields={"units": 0}) > 0


@every_kernel
def test_work_never_shrinks_as_a_size_grows(kernel):
    """It would if a size or a product of sizes were narrowed to 32 bits."""
    for call in calls_with(kernel):
        for name in size_names(call):
            calls = filter(None, (resized(call, {name: size}) for size in SIZES[1:]))
            tilings = [
                emulator.project(kernel).tiling(*query(launches_of(kernel, [each])[0]))
                for each in calls
            ]
            work = [math.prod(size for size, _ in split_axes(t.fields)) for t in tilings]
            assert work[0] <= work[-1] == max(work), (name, call.shapes)
