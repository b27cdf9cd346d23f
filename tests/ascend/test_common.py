"""The parts of aicore/common whose whole range no operator's samples reach."""

from pathlib import Path

import numpy as np
import pytest

from ms_ops.backends.npu import assembly
from ms_ops.emulator import Project
from ms_ops.schema import Input, OpSpec, Output, Signature

COUNT = 4099
both_designs = pytest.mark.parametrize("soc", ["ascend910b", "ascend310p"])


def describe(ranks):
    inputs = {"angles": Input("N", ("float32",)), "wide": Input("N", ("int64",))}
    outputs = {"rotations": Output("N 2", "float32"), "narrowed": Output("N", "int32")}
    return Signature("probe", inputs, outputs)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    spec = OpSpec("probe", ("angles", "wide"), describe, forms=[((1, 1),)])
    assembly.write(assembly.flatten([Path(__file__).parent / "probe"], [spec]), folder)
    project = Project(folder)

    def run(soc, angles=0, wide=0):
        arrays = [np.resize(np.float32(angles), COUNT), np.resize(np.int64(wide), COUNT)]
        return (*arrays, *project.run("MsOpsProbe", arrays, soc=soc))

    return run


@pytest.mark.parametrize(
    "angles",
    [
        pytest.param(np.linspace(-7, 7, COUNT), id="one_turn"),
        pytest.param(np.arange(-2049, 2050) * np.pi / 2, id="right_angles"),
        pytest.param(np.geomspace(1e-44, 3.4e38, COUNT) * (-1) ** np.arange(COUNT), id="any_size"),
    ],
)
def test_rotation_is_within_a_rounding_of_exact(probe, angles):
    angles, _, rotations, _ = probe("ascend910b", angles=angles)
    exact = np.stack([np.cos(angles, dtype=float), np.sin(angles, dtype=float)], axis=1)
    np.testing.assert_allclose(rotations, exact, rtol=2**-23, atol=1e-17)


def test_an_angle_that_is_not_finite_gives_some_rotation(probe):
    _, _, rotations, _ = probe("ascend910b", angles=[np.nan, np.inf, -np.inf])
    np.testing.assert_allclose(np.hypot(*rotations.T), 1, rtol=1e-6)


@both_designs
def test_an_int64_outside_int32_does_not_wrap(probe, soc):
    near = [sign * 2**bit + step for bit in range(63) for sign in (1, -1) for step in (-1, 0, 1)]
    _, wide, _, narrowed = probe(soc, wide=[*near, 2**63 - 1, -(2**63)])
    fits = (wide >= 0) & (wide < 2**31)
    np.testing.assert_array_equal(np.maximum(narrowed, -1), np.where(fits, wide, -1))
