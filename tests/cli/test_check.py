import json
import math
import shlex

import numpy as np
import pytest

import ms_ops
from ms_ops import samples, selection
from ms_ops.backends import base, cpu
from ms_ops.backends.hybrid import _compiler
from ms_ops.backends.npu import assembly, sequences
from ms_ops.cli import main
from ms_ops.cli.check import _cases
from ms_ops.specs import SPECS


def check(capsys, arguments):
    status = main(["check", *arguments.split()])
    return status, *capsys.readouterr()


def verdicts(out):
    return {(row["operator"], row["dtype"]): row["verdict"] for row in json.loads(out)["results"]}


def test_cpu_passes_against_python_with_a_row_per_operator(capsys):
    status, out, err = check(capsys, "--backend cpu --dtype float32 --seed 3")
    assert status == 0, out
    assert f"cpu against python: {len(SPECS)} passed, 0 failed" in out
    assert [line.split()[0] for line in out.splitlines()[1 : len(SPECS) + 1]] == sorted(SPECS)
    assert f"[{len(SPECS)}/{len(SPECS)}]" in err


def test_a_type_that_the_chip_lacks_is_not_passed(capsys):
    status, out, _ = check(capsys, "gather_points --backend emulator --soc ascend310p --json")
    assert status == 0
    assert list(verdicts(out).values()) == ["passed", "passed", "unsupported", "unsupported"]
    assert check(capsys, "rotate --backend emulator --dtype float64")[0] == 1


def test_a_function_compared_with_itself_is_unverified(capsys, monkeypatch):
    monkeypatch.setattr(cpu.CpuBackend, "why_unavailable", lambda: "not compiled")
    status, out, _ = check(capsys, "rotate --backend python --dtype float32 --json")
    assert (status, verdicts(out)) == (1, {("rotate", "float32"): "unverified"})


def test_a_hybrid_function_that_failed_to_compile_is_unverified(capsys, monkeypatch):
    def fail_and_interpret(function, *arguments):
        _compiler._worker.failure = "the compiler failed"
        return function(*arguments)

    monkeypatch.setattr(cpu.CpuBackend, "why_unavailable", lambda: "not compiled")
    monkeypatch.setattr(_compiler._worker, "failure", None)
    monkeypatch.setattr(_compiler, "run", fail_and_interpret)
    base._bound.cache_clear()
    status, out, _ = check(capsys, "gather_points --backend hybrid --dtype float32 --json")
    base._bound.cache_clear()
    assert (status, verdicts(out)) == (1, {("gather_points", "float32"): "unverified"})


@pytest.fixture
def wrong_backend(monkeypatch, request, tmp_path):
    """The CPU backend, with the result of one kernel doubled."""
    backend = selection.named_backend("cpu")
    right = backend.launch

    def launch(call, tensors):
        factor = 2 if call.signature.kernel == request.param else 1
        return [output * factor for output in right(call, tensors)]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backend, "launch", launch)
    return request.param


@pytest.mark.parametrize("wrong_backend", ["group_points", "group_points_grad"], indirect=True)
def test_a_wrong_backend_fails_with_its_inputs_and_a_replay(wrong_backend, capsys):
    status, out, _ = check(
        capsys, "group_points rotate --backend cpu --dtype float32 --seed 5 --json"
    )
    assert (status, list(verdicts(out).values())) == (1, ["failed", "passed"])
    row = json.loads(out)["results"][0]
    where = "gradient to features" if wrong_backend.endswith("grad") else "output 0"
    assert f"{where}: element [0, 0, " in row["failure"]
    assert {"features", "indices", "grad"} <= set(np.load(row["inputs"]))

    assert main(shlex.split(row["replay"])[3:]) == 1
    assert row["failure"] in capsys.readouterr().out


@pytest.fixture
def forgetful_backend(monkeypatch, request, tmp_path):
    """The CPU backend, with one kernel that is right only while `still_right(sizes so far)`."""
    kernel, still_right = request.param
    backend, sizes = selection.named_backend("cpu"), []
    right = backend.launch

    def launch(call, tensors):
        if call.signature.kernel != kernel:
            return right(call, tensors)
        sizes.append(math.prod(call.out_shapes[0]))
        return [output + int(not still_right(sizes)) for output in right(call, tensors)]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backend, "launch", launch)
    return sizes


def never_larger(sizes):
    return sizes[-1] <= sizes[0]


def never_smaller(sizes):
    return sizes[-1] == max(sizes)


@pytest.mark.parametrize(
    ("forgetful_backend", "remark"),
    [
        (("group_points", never_larger), "enlarged: output 0"),
        (("group_points_grad", never_larger), "enlarged: gradient to features"),
        (("group_points_grad", never_smaller), "small again: gradient to features"),
    ],
    indirect=["forgetful_backend"],
)
def test_a_backend_that_is_right_only_at_its_first_size_fails(forgetful_backend, remark, capsys):
    status, out, _ = check(capsys, "group_points --backend cpu --dtype float32 --json")
    (row,) = json.loads(out)["results"]
    assert status == 1
    assert f"sample {SPECS['group_points'].samples[0].name}, {remark}" in row["failure"]

    forgetful_backend.clear()  # As in a new process.
    assert main(shlex.split(row["replay"])[3:]) == 1
    assert row["failure"] in capsys.readouterr().out


@pytest.mark.parametrize("name", SPECS)
def test_every_output_and_gradient_is_checked_small_then_larger_then_small(name):
    spec, sizes = SPECS[name], {}
    for _, _, args in _cases(spec, spec.samples, "float32", 0):
        for call, _ in samples.kernel_calls(samples.function_of(name), args):
            signature = call.signature
            inputs = dict(zip(signature.inputs, call.shapes))
            shapes = [*call.out_shapes, *(inputs[each] for each in signature.gradients)]
            # An output such as a count has one size, whatever the inputs.
            varying = [any(size.names for size in rule) for rule in signature.output_sizes]
            for place, shape in enumerate(shapes):
                if place >= len(varying) or varying[place]:
                    sizes.setdefault((signature.kernel, place), []).append(math.prod(shape))
    assert sizes or name == "same_sites"  # Its one output is a flag.
    for output, (first, larger, again, *_) in sizes.items():
        assert 0 < first == again < larger, output


@pytest.mark.parametrize("kernel", sequences._SIZED_SEQUENCES)
def test_a_chip_is_checked_on_the_launches_that_only_large_calls_take(kernel, capsys):
    spec = SPECS[kernel.removesuffix("_grad")]
    signature = next(each for each in spec.signatures if each.kernel == kernel)
    _, sequence = sequences._SIZED_SEQUENCES[kernel]
    with ms_ops.record_launches() as launches:
        status, out, _ = check(capsys, f"{spec.name} --backend emulator --dtype float32")
    assert status == 0, out
    launched = [launch.kernel for launch in launches]
    assert all(launched.count(assembly.op_type(step.kernel)) >= 2 for step in sequence(signature))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nms", "unknown operator 'nms'; choose from ball_query, "),
        ("--backend gpu", "must be one of ascend, cpu, hybrid, python, emulator"),
        ("--backend ascend", "Available here: cpu, hybrid, python, emulator"),
        ("rotate --sample none", "unknown sample 'none'; choose from "),
    ],
)
def test_an_unknown_name_lists_the_choices(arguments, message, capsys):
    status, out, err = check(capsys, arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_info_covers_every_backend_and_operator(capsys):
    assert main(["info"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert {*selection.BACKENDS, *SPECS, "threads:"} <= set(lines)
    assert lines["ascend"].split()[1] == "no" and lines["cpu"].split()[1] == "yes"
    assert cpu.instruction_set() in lines["instruction"]
    assert lines["group_points"].count("float64") == 1 and lines["group_points"].endswith(
        "compiles"
    )
    assert lines["ascend310p"].endswith("lacks bfloat16")
