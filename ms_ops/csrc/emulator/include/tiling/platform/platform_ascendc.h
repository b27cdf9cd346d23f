// What tiling may ask about the chip. C++11.
#pragma once

#include "../../emulator/host_context.h"

namespace platform_ascendc {

enum class CoreMemType { UB = 5 };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos* chip) : chip_(chip) {}
  SocVersion GetSocVersion() const { return chip_->version_; }
  uint32_t GetCoreNum() const { return chip_->vector_cores_; }
  uint32_t GetCoreNumAiv() const { return chip_->vector_cores_; }
  uint32_t GetCoreNumAic() const { return chip_->cube_cores_; }
  // As on the device, this is more than a kernel may allocate.
  void GetCoreMemSize(CoreMemType, uint64_t& bytes) const { bytes = chip_->ub_bytes_; }
  uint32_t GetLibApiWorkSpaceSize() const { return chip_->system_workspace_bytes_; }

 private:
  fe::PlatFormInfos* chip_;
};

}  // namespace platform_ascendc
