from pathlib import Path

import pytest

from ms_ops.emulator import Project


@pytest.fixture(scope="session")
def probes():
    return Project(Path(__file__).parent / "probes")
