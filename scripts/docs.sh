#!/usr/bin/env bash
# Sets everything up and builds the API reference from the docstrings, into build/api or the given folder.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
folder=${1:-$root/build/api}
"$root/scripts/setup.sh" docs
export PDOC_ALLOW_EXEC=1  # NumPy runs lscpu when MindSpore imports it.
"$root/.venv/bin/python" -m pdoc --docformat google --no-show-source --output-directory "$folder" \
  ms_ops ms_ops.sparse ms_ops.emulator
echo "Open $folder/ms_ops.html"
