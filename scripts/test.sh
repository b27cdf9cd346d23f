#!/usr/bin/env bash
# Sets everything up and runs the quick tier of the tests (tests/tiers.py), or with --all every test.
# Other arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tier=(-m quick)
arguments=()
for argument in "$@"; do
  if [[ $argument == --all ]]; then tier=(); else arguments+=("$argument"); fi
done
scripts/setup.sh docs io plot test
# One worker more than cores, since MindSpore sleeps for seconds after each error in a graph.
workers=$(($(nproc) + 1))
exec .venv/bin/python -m pytest --quiet --numprocesses "$workers" --maxprocesses 4 --dist worksteal \
  "${tier[@]}" "${arguments[@]}"
