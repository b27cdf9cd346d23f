#!/usr/bin/env bash
# Sets everything up and runs the demo with the given arguments.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/setup.sh" io plot
exec "$root/.venv/bin/python" -m ms_ops demo "$@"
