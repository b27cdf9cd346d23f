// A sorted box, as the stages of nms3d pass it on: one block of eight 32-bit words. It is a float32
// box whose z and dz, which suppression ignores, give way to its label, and then its index.
#pragma once

#include "../common/box_layout.h"

namespace ms_ops {

constexpr int64_t kRecordLabelLow = kBoxZ;
constexpr int64_t kRecordLabelHigh = kBoxDz;
constexpr int64_t kRecordIndex = kBoxItems;
constexpr int64_t kRecordItems = kBoxItems + 1;

}  // namespace ms_ops
