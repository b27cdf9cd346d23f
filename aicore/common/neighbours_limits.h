// The sizes that the host side and the kernels of the neighbour searches agree on.
#pragma once

#include <cstdint>

namespace ms_ops {

// The points of a tile, and also the slots of all of a group's lists together.
constexpr int64_t kMaxSearchStep = 2048;
constexpr int64_t kMaxCentres = 64;
// The slots of a list in one pass. It leaves a group two blocks of centres, which 310P needs.
constexpr int64_t kMaxSlots = 128;

}  // namespace ms_ops
