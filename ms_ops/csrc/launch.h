// The C interface of a kernel library. The CPU backend and the emulator both export it; it is
// called by the MindSpore binding (binding/aot.cpp) for Tensors and by ctypes for NumPy arrays.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {

// A dense row-major tensor, aligned to its element size. `data` may be null when it is empty.
struct MsOpsTensor {
  void* data;
  const int64_t* shape;
  int64_t rank;
  const char* dtype;  // NumPy's name: "float32", "bfloat16", "int64", "bool", ...
};

// An integer attribute sets `integer`, and a floating-point one `real`. A list is one entry for
// each of its items, all with its name.
struct MsOpsAttr {
  const char* name;
  int64_t integer;
  double real;
};

// Inputs, outputs and attributes come in the order of the operator's spec. Outputs are not cleared.
struct MsOpsCall {
  const char* kernel;
  const MsOpsTensor* inputs;
  int64_t num_inputs;
  const MsOpsTensor* outputs;
  int64_t num_outputs;
  const MsOpsAttr* attrs;
  int64_t num_attrs;
};

// Runs one kernel. Returns 0, or 1 with the cause in `message`. Never throws; safe on any thread.
__attribute__((visibility("default"))) int ms_ops_launch(const MsOpsCall* call, char* message,
                                                         size_t capacity);
}
