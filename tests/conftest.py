import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture(autouse=True, scope="session")
def _scratch_directory(tmp_path_factory):
    """MindSpore drops files into the current directory when a graph fails to compile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield
