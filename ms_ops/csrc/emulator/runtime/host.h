// Drives an operator's host code: matches a call to its definition, infers, and tiles.
#pragma once

#include <vector>

#include "../../launch.h"
#include "../include/register/tilingdata_base.h"
#include "chip.h"
#include "fault.h"
#include "timeline.h"

namespace ms_ops::emu {

const Chip& ChipNamed(const char* soc);
const char* DtypeName(ge::DataType type);

// The tensor as the chip's configuration declares it, or else as the operator does.
const ops::OpParamDef& OnChip(const ops::OpDef& definition, const char* soc,
                              const ops::OpParamDef& tensor);
void CheckDefinition(const ops::OpDef& definition);

class HostCall {
 public:
  // Takes the inputs and attributes of `call`, and its outputs unless it has none.
  HostCall(const ops::OpDef& definition, const Chip& chip, const MsOpsCall& call);
  void Infer();
  void Tile();
  Int UserWorkspaceBytes() const;

  gert::Node node;
  gert::TilingContext tiling{&node};
  int column = 0;

 private:
  void TakeAttrs(const MsOpsCall& call);

  const ops::OpDef& definition_;
  const Chip& chip_;
  std::vector<uint8_t> tiling_bytes_;
  std::vector<int64_t> list_integers_;
  std::vector<float> list_reals_;
};

// Keeps a finished launch's counts, as a JSON object, for whoever is recording.
Timeline::Detail RecordedDetail();
void KeepRecord(const std::string& record);

}  // namespace ms_ops::emu
