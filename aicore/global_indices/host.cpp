// The tiling of global_indices. A group of indices is a "centre" of common/scans.h.
#include "../common/tiling.h"

namespace ms_ops {

struct GlobalIndicesTiling : Tiling {
  using Tiling::Tiling;

  int64_t scans = Size("B");
  int64_t points = Size("N");
  int64_t centres = Size("M");
  int64_t slots = Size("K");
  int64_t picks = centres * slots;
  int64_t picks_tile = chip.EvenTile(picks, 4096, kLanes, 1, 1024);
  int32_t index_type = TypeOf("indices");
  int32_t point_counts_type = TypeOf("features_batch_cnt");
  int32_t centre_counts_type = TypeOf("indices_batch_cnt");
  const Launch launch = Launch(CeilDiv(picks, picks_tile));
};

}  // namespace ms_ops
