"""Building and installing, from a copy of the sources into environments outside the checkout.

These build everything again, so they run only where MS_OPS_TEST_INSTALL=1, as in CI.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("MS_OPS_TEST_INSTALL") != "1", reason="slow; set MS_OPS_TEST_INSTALL=1"
)
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]


def run(command, cwd, check=True, **variables):
    env = {**os.environ, "PYTHONPATH": "", **variables}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


@pytest.fixture
def sources(tmp_path):
    made = shutil.ignore_patterns(".*", "build", "*.so", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "sources", ignore=made)


def install(what, folder, **variables):
    """The Python of a new environment, which borrows this one's dependencies but not its ms_ops."""
    venv.create(folder / "env")
    (site,) = (folder / "env").glob("lib/python*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run([*PIP, "install", *OFFLINE, "--target", site, what], folder, **variables)
    python = folder / "env" / "bin" / "python"
    assert str(site) in run([python, "-c", "import ms_ops; print(ms_ops.__file__)"], folder).stdout
    return python


SPARSE_LAYER = """
import mindspore as ms, ms_ops.sparse as spconv
layer = spconv.SubMConv2d(1, 1, 3, bias=False)
layer.weight.set_data(ms.ops.ones_like(layer.weight))
sites = ms.Tensor([[0, 1, 1], [0, 1, 2]])
print(layer(spconv.SparseConvTensor(ms.ops.ones((2, 1)), sites, (4, 4), 1)).features.tolist())
"""


def test_a_wheel_built_from_the_sdist_runs_the_demo_and_the_check(sources, tmp_path):
    run([sys.executable, "setup.py", "sdist", "--dist-dir", tmp_path], sources)
    shutil.rmtree(sources)
    run([*PIP, "wheel", *OFFLINE, *tmp_path.glob("*.tar.gz")], tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.name.endswith(f"-py3-none-linux_{platform.machine()}.whl")
    assert "ms_ops/py.typed" in zipfile.ZipFile(wheel).namelist()

    module = [install(wheel, tmp_path), "-m", "ms_ops"]
    counts = []
    for backend in ("cpu", "emulator"):
        report = json.loads(
            run([*module, "demo", "--json"], tmp_path, MS_OPS_BACKEND=backend).stdout
        )
        assert report["backend"] == backend
        counts.append(report["points_per_box"])
        run([*module, "check", "rotate", "nms3d", "--backend", backend], tmp_path)
    assert counts[0] == counts[1] and min(counts[0]) > 0
    assert run([module[0], "-c", SPARSE_LAYER], tmp_path).stdout == "[[2.0], [2.0]]\n"


def test_an_install_from_a_git_url_runs_the_demo_the_check_and_a_sparse_layer(sources, tmp_path):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    shutil.copy(ROOT / ".gitignore", sources)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run([*git, *arguments], sources)
    python = install(f"git+{sources.as_uri()}", tmp_path)
    shutil.rmtree(sources)
    report = json.loads(run([python, "-m", "ms_ops", "demo", "--json"], tmp_path).stdout)
    assert report["backend"] == "cpu" and min(report["points_per_box"]) > 0
    run([python, "-m", "ms_ops", "check", "rotate", "--backend", "emulator"], tmp_path)
    assert run([python, "-c", SPARSE_LAYER], tmp_path).stdout == "[[2.0], [2.0]]\n"


TWO_CALLS = """
import warnings, mindspore as ms, ms_ops
warnings.simplefilter("always", RuntimeWarning)
for _ in range(2):
    print(ms_ops.rotate(ms.Tensor([[1.0, 2.0]]), 90).asnumpy().tolist(), ms_ops.get_backend())
"""


@pytest.mark.parametrize(
    "variables", [{"MS_OPS_NO_NATIVE": "1"}, {"CXX": "false"}, {"CXX": "absent"}], ids=str
)
def test_without_a_compiler_it_installs_and_warns_once(variables, sources, tmp_path):
    python = install(sources, tmp_path, **variables)
    done = run([python, "-c", TWO_CALLS], tmp_path, **variables)
    assert done.stdout == "[[1.0], [2.0]] hybrid\n" * 2
    assert done.stderr.count("runs on the slow 'hybrid' backend") == 1
    assert "install a C++17 compiler" in done.stderr


def test_an_error_in_our_sources_fails_the_install(sources, tmp_path):
    (sources / "ms_ops/csrc/launch.h").write_text("#error a deliberate fault\n")
    done = run([*PIP, "wheel", *OFFLINE, sources], tmp_path, check=False)
    assert done.returncode != 0
    assert "a deliberate fault" in done.stdout + done.stderr
