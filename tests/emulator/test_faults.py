"""Each rule has a kernel that breaks it and a twin that does not, in op_kernel/faults.cpp."""

import re
from pathlib import Path

import numpy as np
import pytest

from ms_ops.emulator import EmulatorError, Project

PROBES = Path(__file__).parent / "probes"
X = np.arange(256, dtype=np.float32)


def read_cases():
    cases = {}
    for number, line in enumerate((PROBES / "op_kernel/faults.cpp").read_text().splitlines(), 1):
        if opening := re.match(r"  CASE\((\w+)\) \{(?:  // (ascend\w+)?(?:(\d+) cores)?)?", line):
            name, soc, cores = opening.groups()
            attrs = {"line": number, "cores": int(cores or 1)}
            cases[name] = {"soc": soc or "ascend910b", "attrs": attrs}
        elif marker := re.search(r";  // ! ([\w-]+): (.+)", line):
            cases[name] |= {"at": number, "rule": marker[1], "words": marker[2]}
    return cases


CASES = read_cases()


def run_case(project, name, bad):
    case = CASES[name]
    return project.run("Faults", [X], case["attrs"] | {"bad": bad}, soc=case["soc"])


@pytest.mark.parametrize("name", CASES)
def test_fault_is_reported_and_its_twin_passes(probes, name):
    case = CASES[name]
    with pytest.raises(EmulatorError) as caught:
        run_case(probes, name, bad=True)
    where = rf"Faults on emulated {case['soc']}, core \d+, \w+ at op_kernel/faults.cpp:{case['at']}"
    assert re.fullmatch(
        rf"{where}: .*{re.escape(case['words'])}.* \[{case['rule']}\]", str(caught.value)
    )
    (y,) = run_case(probes, name, bad=False)
    np.testing.assert_array_equal(y[32:240], X[32:240])


def test_all_thirteen_rules_have_cases():
    assert len({case["rule"] for case in CASES.values()}) == 13


def test_message_names_the_core_at_fault(probes):
    with pytest.raises(EmulatorError, match="core 2, DataCopyPad at"):
        run_case(probes, "two_cores_write_one_byte", bad=True)


@pytest.mark.parametrize(
    ("soc", "bad", "good", "words"),
    [
        ("ascend910b", {"cores": 0}, {"cores": 1}, "the block dim is 0, outside 1..40"),
        ("ascend910b", {"cores": 41}, {"cores": 40}, "the block dim is 41"),
        ("ascend910_93", {"cores": 49}, {"cores": 48}, "the block dim is 49"),
        ("ascend310p", {"cores": 9}, {"cores": 8}, "the block dim is 9"),
        ("ascend910b", {"cores": 2**32 + 1}, {"cores": 1}, "the block dim is 4294967297"),
        ("ascend910b", {"key": 1}, {"key": 0}, "no TILING_KEY_IS branch for key 1"),
        ("ascend910b", {"extra_tiling": 2017}, {"extra_tiling": 2016}, "over the capacity of 2048"),
        ("ascend910b", {"extra_tiling": -8}, {"extra_tiling": 0}, "SetDataSize gave 24"),
        ("ascend910b", {"line": -1}, {"line": 0}, "the host's tiling refused the call"),
    ],
)
def test_host_fault_is_reported_and_its_twin_passes(probes, soc, bad, good, words):
    with pytest.raises(EmulatorError, match=rf"Faults on emulated {soc}.*{words}.*\[launch\]"):
        probes.run("Faults", [X], {"line": 0} | bad, soc=soc)
    np.testing.assert_array_equal(probes.run("Faults", [X], {"line": 0} | good, soc=soc)[0], X)


def test_key_that_no_branch_matches(probes):
    with pytest.raises(EmulatorError, match="no TILING_KEY_IS branch for key 1"):
        probes.run("Doubled", [X], {"line": 0, "key": 1})


def test_output_left_unwritten(probes):
    with pytest.raises(EmulatorError, match="byte 1024 of the output 'y'.* is left unwritten"):
        probes.run("Faults", [X], [0], outputs=[((257,), "float32")])


def test_auto_sync_covers_vector_and_scalar_pairs_only():
    project = Project(PROBES, auto_sync=True)
    for name in (
        "dependent_vector_calls",
        "scalar_read_before_the_compute",
        "compute_before_the_scalar_write",
    ):
        np.testing.assert_array_equal(run_case(project, name, bad=True)[0], X)
    for name in (
        "compute_before_the_copy_in",
        "copy_out_before_the_compute",
        "overlapping_copies_in",
    ):
        with pytest.raises(EmulatorError, match=r"\[hazard\]"):
            run_case(project, name, bad=True)
