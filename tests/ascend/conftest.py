import os

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "huge: runs at full size, only with MS_OPS_TEST_HUGE=1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("huge") and os.environ.get("MS_OPS_TEST_HUGE") != "1":
        pytest.skip("runs at full size; set MS_OPS_TEST_HUGE=1")
