"""The op types that releases have had, held in released_op_types.json.

A MindIR file exported on `ascend` holds a sequence of launches. Each names an op type, and passes
tensors of fixed shapes and types, and then attributes, by position. So an op type may gain columns
of types, but keeps all else, and a released sequence must still give the right answer. New op types
and sequences are recorded with `python -m tests.ascend.test_released`.
"""

import json
import math
from pathlib import Path

import pytest

from ms_ops import samples, selection
from ms_ops.backends import emulator
from ms_ops.backends.base import counted_rows
from ms_ops.backends.npu import matmul, settings
from ms_ops.backends.npu.assembly import kernel_files, op_type
from ms_ops.backends.npu.plan import plan
from ms_ops.chips import CHIPS
from ms_ops.specs import SPECS
from tests.ascend.support import two_chips
from tests.support import on_a_chip

RELEASED_FILE = Path(__file__).parents[1] / "released_op_types.json"
RELEASED = json.loads(RELEASED_FILE.read_text())


def definition(kernel, soc="ascend910b"):
    found = emulator.project(kernel).describe(op_type(kernel), soc=soc)
    columns = zip(*(tensor.dtypes for tensor in found.inputs + found.outputs))
    return {
        "inputs": [tensor.name for tensor in found.inputs],
        "outputs": [tensor.name for tensor in found.outputs],
        "attrs": [f"{attr.type} {attr.name}" for attr in found.attrs],
        "columns": sorted(map(" ".join, columns)),
    }


def changes(released, current, missing_dtypes=()):
    """Tensors go by position, so their names may change."""
    found = [side for side in ("inputs", "outputs") if len(current[side]) != len(released[side])]
    found += ["attrs"] * (current["attrs"] != released["attrs"])
    lost = set(released["columns"]) - set(current["columns"])
    return found + sorted(each for each in lost if not set(each.split()) & set(missing_dtypes))


def calls_of(name, sample):
    """A sample's kernel calls and their gradients', each with its arrays, by kernel."""
    args, found = samples.draw(sample, "float32"), {}
    for call, arrays in samples.kernel_calls(samples.function_of(name), args):
        found[call.signature.kernel] = call, arrays
        if call.signature.gradients and samples.has_gradient(SPECS[name], args):
            output = selection.named_backend("cpu").run(call, arrays)[0]
            call, arrays = samples.gradient_call(call, arrays, samples.draw_grad(output))
            found.setdefault(call.signature.kernel, (call, arrays))
    return found


def sequence(call):
    """Tensors are numbered as they appear: the call's inputs, then each launch's outputs."""
    steps = plan(call)
    launches = [
        {
            "kernel": launch.signature.kernel,
            "inputs": arguments,
            "attrs": list(launch.signature.attrs.values()),
            "outputs": list(zip(launch.out_shapes, launch.out_dtypes)),
            **({"settings": floats} if floats else {}),
        }
        for launch, arguments, floats in zip(steps.launches, steps.arguments, steps.settings)
    ]
    return {"shapes": call.shapes, "launches": launches, "results": steps.results}


def kind_of(stored):
    """Sequences of one kind differ only in their sizes and in their attributes' values."""
    wiring = [(each["kernel"], list(each["inputs"])) for each in stored["launches"]]
    flags = [a for each in stored["launches"] for a in each["attrs"] if a in (0, 1)]
    return repr((wiring, list(map(len, stored["shapes"])), flags))


def recorded(released):
    """With today's op types, and a sample of each kind of sequence that is new."""
    sequences = dict(released["sequences"])
    kinds = set(map(kind_of, sequences.values()))
    for name in filter(on_a_chip, SPECS):
        for sample in (*SPECS[name].samples, *SPECS[name].large_samples):
            for kernel, (call, _) in calls_of(name, sample).items():
                stored = sequence(call)
                if all(map(math.prod, call.shapes + call.out_shapes)) and (
                    kind_of(stored) not in kinds
                ):
                    kinds.add(kind_of(stored))
                    key = f"{name} {sample.name} {kernel}"
                    while key in sequences:
                        key += " again"
                    sequences[key] = stored
    op_types = {kernel: definition(kernel) for kernel in kernel_files()}
    return {"op_types": op_types, "sequences": sequences}


@pytest.mark.parametrize("kernel", RELEASED["op_types"])
def test_an_op_type_keeps_its_tensors_attributes_and_types(kernel):
    for soc, chip in CHIPS.items():
        if not chip.has(kernel):
            continue
        released = RELEASED["op_types"][kernel]
        assert changes(released, definition(kernel, soc), chip.missing_dtypes) == [], soc


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"inputs": ["renamed"], "columns": ["float16 int32", "float32 int32"]}, []),
        ({"inputs": ["x", "more"]}, ["inputs"]),
        ({"attrs": ["int k", "int more"]}, ["attrs"]),
        ({"attrs": ["float k"]}, ["attrs"]),
        ({"columns": ["float32 int64"]}, ["float32 int32"]),
    ],
)
def test_only_a_column_may_be_added(change, found):
    released = {"inputs": ["x"], "outputs": ["y"], "attrs": ["int k"], "columns": ["float32 int32"]}
    assert changes(released, {**released, **change}) == found


def stored_call(key):
    name, sample_name, kernel, *_ = key.split()
    spec = SPECS[name]
    (sample,) = [each for each in (*spec.samples, *spec.large_samples) if each.name == sample_name]
    call, arrays = calls_of(name, sample)[kernel]
    shapes = RELEASED["sequences"][key]["shapes"]
    assert list(map(list, call.shapes)) == shapes, "a recorded sample must keep its shapes"
    return call, arrays


def assert_gives_the_answer(key, soc, call, arrays, given):
    """The stored launches on `given` agree with the CPU kernel on `arrays`."""
    stored, tensors = RELEASED["sequences"][key], list(given)
    for launch in stored["launches"]:
        inputs = [tensors[number] for number in launch["inputs"]]
        if launch["kernel"] == matmul.KERNEL:
            tensors.append(matmul.on_arrays(launch["attrs"], *inputs))
            continue
        floats = [settings.as_array(launch["settings"])] if "settings" in launch else []
        tensors += emulator.project(launch["kernel"]).run(
            op_type(launch["kernel"]),
            inputs + floats,
            launch["attrs"],
            soc=soc,
            outputs=[(tuple(shape), dtype) for shape, dtype in launch["outputs"]],
        )
    found = counted_rows(call, [tensors[number] for number in stored["results"]])
    wanted = counted_rows(call, selection.named_backend("cpu").run(call, arrays))
    tolerance = SPECS[key.split()[0]].tolerance
    for actual, expected in zip(found, wanted, strict=True):
        assert samples.compare(actual, expected, tolerance).failure is None


@two_chips
@pytest.mark.parametrize("key", RELEASED["sequences"])
def test_a_released_sequence_still_gives_the_answer(key, soc):
    if not all(CHIPS[soc].has(each["kernel"]) for each in RELEASED["sequences"][key]["launches"]):
        pytest.skip(f"{soc} refuses it")
    call, arrays = stored_call(key)
    assert_gives_the_answer(key, soc, call, arrays, arrays)


@pytest.mark.parametrize(
    "kernel", ["grid_sample_grad", "group_points_sums", "three_interpolate_sums"]
)
def test_these_op_types_take_a_grad_of_another_type_than_the_forward_output(kernel):
    keys = [
        key
        for key, stored in RELEASED["sequences"].items()
        if any(launch["kernel"] == kernel for launch in stored["launches"])
    ]
    assert keys
    for key in keys:
        call, (*inputs, grad) = stored_call(key)
        half = grad.astype("float16")
        arrays = [*inputs, half.astype("float32")]
        assert_gives_the_answer(key, "ascend910b", call, arrays, [*inputs, half])


def as_text(released):
    """A line for each entry, which keeps the file short and its history readable."""
    parts = [
        f' "{part}": {{\n'
        + ",\n".join(f'  "{key}": {json.dumps(entries[key])}' for key in sorted(entries))
        + "\n }"
        for part, entries in released.items()
    ]
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    now = recorded(RELEASED)
    for kernel, released in RELEASED["op_types"].items():
        if kernel not in now["op_types"] or changes(released, now["op_types"][kernel]):
            raise SystemExit(f"{op_type(kernel)} no longer serves what was released")
    RELEASED_FILE.write_text(as_text(now))
