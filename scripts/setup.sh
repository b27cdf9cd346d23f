#!/usr/bin/env bash
# Makes .venv and installs ms_ops into it with the given extras, unless that is up to date.
# PYTHON chooses the interpreter. It prints nothing to standard output.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
exec >&2

if [[ ! -x .venv/bin/pip ]]; then
  supported='import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))'
  for python in "${PYTHON:-python3}" python3.12 python3.11 python3.10 ""; do
    [[ -n $python ]] || { echo "MindSpore needs Python 3.10 to 3.12; set PYTHON to one."; exit 1; }
    "$python" -c "$supported" 2>/dev/null && break
  done
  "$python" -m venv .venv
fi

built=$({
  find setup.py ms_ops/csrc/{launch.h,binding,cpu} -type f | sort | xargs cat
  echo "$PWD" "${CXX:-}" "${CXXFLAGS:-}" "${MS_OPS_NO_NATIVE:-}" "$(command -v c++)"
} | cksum)
missing=
for extra in "$@"; do
  [[ $(cat ".venv/installed-$extra" 2>/dev/null) == "$built" ]] || missing=1
done
[[ -n $missing ]] || exit 0

echo "Installing MindSpore and building ms_ops into .venv; this takes a few minutes."
rm -f ms_ops/lib/*.so .venv/installed-*
.venv/bin/python -m pip install --quiet --editable ".[$(IFS=,; echo "$*")]"
for extra in "$@"; do echo "$built" >".venv/installed-$extra"; done
