// How a kernel library hands its operator to the runtime.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct MsOpsCall;
namespace ops {
class OpDef;
}

namespace ms_ops::emu {

struct Kernel {
  const ops::OpDef* definition;
  const char* soc;
  int column;      // of the definition's types that it was compiled for, or -1 for any
  bool auto_sync;  // whether to assume the sync that the device compiler inserts
  void (*entry)(uint8_t** arguments);
};

// Tiles, runs and checks. The result and the message are those of ms_ops_launch.
__attribute__((visibility("default"))) int LaunchKernel(const Kernel& kernel, const MsOpsCall* call,
                                                        char* message, size_t capacity);

// Runs core 0 alone on empty tensors, with the given tiling. Returns the bytes of UB that it
// allocates, or -1 with the cause in `message`.
__attribute__((visibility("default"))) int64_t DryRunKernel(const Kernel& kernel,
                                                            const uint8_t* tiling,
                                                            size_t tiling_bytes, uint64_t key,
                                                            char* message, size_t capacity);

}  // namespace ms_ops::emu
