import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from ms_ops._mindspore.names import private
from tests.tiers import is_quick

pytest.register_assert_rewrite("tests.support")

# Seeded and untimed, so that a run is repeatable on any machine.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: in the tier that scripts/test.sh runs without --all")
    config.addinivalue_line("markers", "huge: runs at full size, only with MS_OPS_TEST_HUGE=1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("huge") and os.environ.get("MS_OPS_TEST_HUGE") != "1":
        pytest.skip("runs at full size, in up to 5 GB; set MS_OPS_TEST_HUGE=1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if is_quick(item.nodeid):
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def _short_collections():
    """MindSpore collects garbage before every compile, and would walk all that pytest holds."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def no_stale_cells():
    """For a test that counts compiles: freeing a Cell makes MindSpore compile again any other that
    has the same input shapes."""
    gc.collect()


@pytest.fixture(autouse=True, scope="session")
def _scratch_directory(tmp_path_factory):
    """MindSpore drops files into the current directory when a graph fails to compile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(autouse=True)
def _no_gradient_left_open():
    """An error within an eager gradient leaves MindSpore recording, which fails later compiles."""
    yield
    executor = private("executor")
    if executor.grad_flag():
        executor.clear_res()
