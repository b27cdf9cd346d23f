#!/usr/bin/env bash
# Sets everything up and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh plot test
exec .venv/bin/python -m pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
