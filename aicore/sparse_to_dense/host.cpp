// The tiling of sparse_to_dense and of its gradient.
#include "../common/site_plan.h"

namespace ms_ops {

// A step is `cells_step` cells of `channels_step` channels.
struct DenseStepTiling : SiteKeyTiling {
  using SiteKeyTiling::SiteKeyTiling;

  int64_t rows = Size("N");
  int64_t channels = Size("C");
  int64_t grid_cells = Product(Ints("key_shape"), 1);
  int64_t all_cells = AllCells();
  int32_t channels_first = Flag("channels_first");

  // A transposition takes cells of 16 each way. A stored run that ends within a block is slow, so
  // where a channel's do, a step has fewer and longer ones.
  int64_t ChannelsStep(int64_t item_bytes) const {
    if (!channels_first) return Chip::LongestTile(channels, 256, kBlockBytes / item_bytes);
    const bool ragged = grid_cells * item_bytes % kBlockBytes != 0;
    return Chip::LongestTile(channels, (ragged ? 64 : 256) / item_bytes, 16);
  }

  static int64_t CellsStep(int64_t cell_bytes) { return RoundDown(40 * 1024 / cell_bytes, 16); }

  int64_t AllCells() const {
    Shape dense = {Int("batch_size"), Int("depth"), Int("height"), Int("width")};
    if (Int("axes") == 2) dense.erase(dense.begin() + 1);
    Require(dense == Ints("key_shape"), "key_shape must be the dense tensor's grid");
    return Product(dense);
  }
};

struct SparseToDenseTiling : DenseStepTiling {
  using DenseStepTiling::DenseStepTiling;

  int32_t type = TypeOf("features");
  int64_t channels_step = ChannelsStep(ItemBytes("features"));
  int64_t cells_step = CellsStep(channels_step * ItemBytes("features"));
  // The kernel moves the tiles' ends to where the sites are.
  int64_t cells = all_cells;
  int64_t cells_tile = Most(CeilDiv(cells, chip.cores), kLanes);
  const Launch launch = Launch(CeilDiv(cells, cells_tile));
};

struct SparseToDenseGradTiling : DenseStepTiling {
  using DenseStepTiling::DenseStepTiling;

  int32_t type = TypeOf("grad");
  int64_t channels_step = ChannelsStep(ItemBytes("grad"));
  int64_t cells_step = CellsStep(channels_step * ItemBytes("grad"));
  // The kernel moves the tiles' ends to where the sites are sparse.
  int64_t rows_tile = Most(CeilDiv(rows, chip.cores), 16);
  const Launch launch = Launch(CeilDiv(rows, rows_tile));
};

}  // namespace ms_ops
