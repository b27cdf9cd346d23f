import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(autouse=True, scope="session")
def _scratch_directory(tmp_path_factory):
    """MindSpore drops files into the current directory when a graph fails to compile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield
