"""A graph out of the compile cache runs on the backend that was asked for, or is refused."""

import pytest

from tests.support import run_python

# MindSpore keys its cache by the script's text, so the choices come through the environment.
SCRIPT = """
import contextlib, os
import mindspore as ms
import ms_ops

class Turn(ms.nn.Cell):
    def construct(self, image):
        return ms_ops.rotate(image, 90)

way, _, name = os.environ.get("CHOICE", "").partition(" ")
if os.environ.get("BY_CONTEXT"):
    ms.set_context(enable_compile_cache=True)
if way == "set":
    ms_ops.set_backend(name)
image = ms.Tensor([[1.0, 2.0]])
with ms_ops.use_backend(name) if way == "use" else contextlib.nullcontext():
    print("eager", Turn()(image).tolist())
    ms.set_context(mode=ms.GRAPH_MODE)
    network = Turn()
    if way == "export":
        ms.export(network, image, file_name="turn", file_format="MINDIR")
    print("graph", network(image).tolist())
with ms_ops.use_backend("python"):  # A compiled graph keeps its backend.
    print("again", network(image).tolist())
"""
RESULTS = [f"{label} [[1.0], [2.0]]" for label in ("eager", "graph", "again")]


def run(folder, **variables):
    (folder / "script.py").write_text(SCRIPT)
    variables = {"MS_COMPILER_CACHE_ENABLE": "1", "MS_OPS_BACKEND": "", **variables}
    return run_python("script.py", cwd=folder, GLOG_v="2", **variables)


def assert_refused(done, backend):
    assert done.stdout.splitlines() == RESULTS[:1]
    *_, error = [line for line in done.stderr.splitlines() if line.startswith("RuntimeError")]
    assert f"backend '{backend}'" in error and "unset MS_COMPILER_CACHE_ENABLE" in error


@pytest.fixture(scope="module")
def cached_on_cpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cached")
    done = run(folder)
    assert done.stdout.splitlines() == RESULTS, done.stderr
    return folder


@pytest.mark.parametrize("choice", [{}, {"CHOICE": "use cpu", "MS_OPS_BACKEND": "python"}], ids=str)
def test_the_cache_serves_cpu(cached_on_cpu, choice):
    done = run(cached_on_cpu, **choice)
    assert done.stdout.splitlines() == RESULTS, done.stderr
    assert "Use the compilation cache" in done.stderr


@pytest.mark.parametrize(
    ("backend", "choice"),
    [
        ("emulator", {"MS_OPS_BACKEND": "emulator"}),
        ("python", {"CHOICE": "set python"}),
        ("python", {"CHOICE": "use python", "MS_OPS_BACKEND": "cpu"}),
    ],
    ids=["variable", "set_backend", "use_backend"],
)
def test_a_graph_cached_on_cpu_does_not_pass_for_another_backend(cached_on_cpu, backend, choice):
    assert_refused(run(cached_on_cpu, **choice), backend)


@pytest.mark.parametrize(
    ("backend", "switch"),
    [
        ("emulator", {}),
        ("hybrid", {}),
        ("python", {"MS_COMPILER_CACHE_ENABLE": "", "BY_CONTEXT": "1"}),
    ],
    ids=["emulator", "hybrid", "python_by_context"],
)
def test_no_other_backend_goes_into_the_cache(backend, switch, tmp_path):
    assert_refused(run(tmp_path, MS_OPS_BACKEND=backend, **switch), backend)
    assert not list(tmp_path.rglob("*.mindir"))


def test_nor_does_it_get_there_through_an_export(tmp_path):
    assert_refused(run(tmp_path, MS_OPS_BACKEND="emulator", CHOICE="export"), "emulator")
