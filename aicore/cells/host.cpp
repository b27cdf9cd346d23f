// The tiling of the steps that sort rows by cell and find the runs; see common/cell_layout.h.
#include "../common/cell_plan.h"

namespace ms_ops {

// The coordinates are the first input, and may have no second axis.
struct CellBitsTiling : RowTilesTiling {
  using RowTilesTiling::RowTilesTiling;

  int64_t axes = Axes(SizeOr("D", 1));
  int64_t axis_words = ItemBytes("input0") / 4;
  const Launch launch = Launch(tiles);

  static int64_t Axes(int64_t axes) {
    Require(1 <= axes && axes <= 4, "coors must have from 1 to 4 columns");
    return axes;
  }
};

using CellKeysTiling = CellBitsTiling;

using CellSortTiling = PartSortTiling;
using CellInverseTiling = PartSortTiling;

struct CellListTiling : PartSortTiling {
  using PartSortTiling::PartSortTiling;

  int64_t digits = Int("digits", 1, kMostDigits);
};

struct CellRunsTiling : RowTilesTiling {
  using RowTilesTiling::RowTilesTiling;

  const Launch launch = Launch(tiles);
};

struct CellCoorsTiling : CellRunsTiling {
  using CellRunsTiling::CellRunsTiling;

  int64_t axes = CellBitsTiling::Axes(Size("D"));
  int32_t type = TypeOf("coors");
};

}  // namespace ms_ops
