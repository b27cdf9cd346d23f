#!/usr/bin/env bash
# Tests the CPU code in builds other than the installed one. Run scripts/test.sh first.
#   address  the kernels under AddressSanitizer and UBSan, with AVX2 where the processor has it
#   thread   the thread pool under ThreadSanitizer
#   arm      the NEON build under qemu-user (needs aarch64-linux-gnu-g++ and qemu-aarch64)
# A second argument of --compile stops before the tests, and needs no .venv: it fills a compiler cache.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
read -ra compiler <<<"${CXX:-c++}"
flags=(-std=c++17 -pthread -ffp-contract=off -fno-math-errno -fno-trapping-math -Ims_ops/csrc)
runner=

case ${1:-} in
  address)
    flags+=(-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    if grep -qw avx2 /proc/cpuinfo; then
      flags+=(-mavx2 -mfma -mf16c -mbmi -mbmi2)
      export MS_OPS_CPU_ISA=avx2  # Tensors stay on the installed library, which must round alike.
    fi
    ;;
  arm)
    compiler=(aarch64-linux-gnu-g++)
    flags+=(-O3 -static)
    runner=qemu-aarch64
    # It compares the bits of arrays with those of Tensors, which stay on the installed library.
    export PYTEST_ADDOPTS="--deselect tests/test_dirty_inputs.py::test_any_form_of_array"
    ;;
  thread)
    "${compiler[@]}" "${flags[@]}" -O1 -g -fsanitize=thread tests/native/pool.cpp \
      ms_ops/csrc/cpu/{parallel,cpu_count}.cpp -o "$build/pool"
    "$build/pool"
    exit
    ;;
  *)
    echo "usage: $0 address|thread|arm" >&2
    exit 2
    ;;
esac

mapfile -t sources < <(find ms_ops/csrc/cpu tests/native/serve.cpp -name '*.cpp')
for source in "${sources[@]}"; do printf '%s\0' "$source" -o "$build/${source//\//_}.o"; done |
  xargs -0 -n 3 -P "$(nproc)" "${compiler[@]}" "${flags[@]}" -c
[[ ${2:-} != --compile ]] || exit 0
"${compiler[@]}" "${flags[@]}" "$build"/*.o -o "$build/serve"
# The server holds the kernels alone, without the binding that refuses bad counts, and forked workers
# cannot share its one pipe.
MS_OPS_SERVER="$runner $build/serve" .venv/bin/python -m pytest --quiet -n 2 -p tests.native.remote \
  tests/ops tests/test_dirty_inputs.py tests/test_operators.py \
  --deselect tests/ops/test_stacked_batches.py::test_bad_counts_are_refused_by_name \
  --deselect tests/ops/test_voxelization.py::test_forked_dataset_workers_voxelize_arrays \
  -k 'not (emulator or hybrid or python or pynative or graph or -dynamic- or budget or finite_diff)'
