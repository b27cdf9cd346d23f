// The second stage of circle_nms: a bit for each pair of sorted records, set where their centres
// are near. A distance costs no more than ruling a pair out would, so a comparison writes the bits.
//
// Rows are dealt to the units as in nms3d_mask/suppression.h. The walk heeds no bit on or below the
// diagonal, so a row skips the blocks that end before it.
#include "../common/kernel.h"
#include "../common/lanes.h"
#include "../common/settings.h"
#include "../nms3d/record.h"

namespace ms_ops {

class NearCentres {
 public:
  template <typename Tiling>
  __aicore__ inline NearCentres(Dma& dma, const Tiling& t, float radius_sq, GM_ADDR sorted,
                                GM_ADDR bits)
      : dma_(dma),
        count_(t.boxes),
        units_(t.units),
        radius_sq_(radius_sq),
        records_(sorted, count_ * kRecordItems, kFloat32),
        matrix_(bits, count_ * BytesOf(count_), 1),
        reader_(dma, kPiece * kBlockBytes),
        writer_(dma, kPairRows * BytesOf(kColumns)),
        pool_(Allocate<float>(2 * kPiece), kPiece),
        rows_(Allocate<float>(kPairRows * kRecordItems)),
        columns_(Allocate<float>(2 * kColumns)),
        work_(Allocate<float>(2 * kColumns)) {}

  __aicore__ inline void Process(int64_t unit) {
    for (int64_t index = 0; index * kColumns < count_; ++index) {
      const Range columns = TileOf(index, count_, kColumns);
      LoadColumns(columns);
      for (int64_t row = unit; row < count_; row += kPairRows * units_) WriteTile(row, columns);
    }
  }

 private:
  static constexpr int64_t kColumns = 4096;
  static constexpr int64_t kPiece = 512;

  __aicore__ inline static int64_t BytesOf(int64_t bits) { return RoundUp(bits, kPairColumns) / 8; }

  // How many of the tile's rows lie before `end`.
  __aicore__ inline int64_t RowsBefore(int64_t first_row, int64_t end) const {
    return Least(CeilDiv(Most(end - first_row, 0), units_), kPairRows);
  }

  __aicore__ inline void LoadColumns(const Range& columns) {
    for (int64_t done = 0; done < columns.Size(); done += kPiece) {
      const int64_t size = Least(columns.Size() - done, kPiece);
      const Runs runs = Runs(columns.begin + done, size).Scaled(kRecordItems);
      const Records records(pool_, reader_.Read(records_, runs), kFloat32, size, kBlockBytes);
      for (int64_t axis = 0; axis < 2; ++axis) {
        records.CopyField(columns_[axis * kColumns + done], kBoxX + axis);
      }
      reader_.Release();
    }
  }

  __aicore__ inline void WriteTile(int64_t first_row, const Range& columns) {
    const int64_t pitch = BytesOf(columns.Size());
    const Runs runs(first_row * BytesOf(count_) + columns.begin / 8, pitch,
                    RowsBefore(first_row, count_), units_ * BytesOf(count_), pitch);
    const int64_t tested = RowsBefore(first_row, columns.end - 1);
    const LocalTensor<uint8_t> tile = writer_.Begin();
    ZeroBytes(tile, runs.Extent());
    if (tested > 0) {
      Sync<HardEvent::S_MTE2>();
      dma_.Load(rows_, records_, Runs(first_row, 1, tested, units_, 1).Scaled(kRecordItems));
      Sync<HardEvent::MTE2_S>();
    }
    for (int64_t row = 0; row < tested; ++row) {
      const int64_t before = Most(first_row + row * units_ + 1 - columns.begin, 0);
      const int64_t skipped = before / kPairColumns * kPairColumns;
      MarkRow(tile[row * pitch + skipped / 8], rows_[row * kRecordItems], skipped,
              RoundUp(columns.Size(), kLanes) - skipped);
    }
    writer_.Write(matrix_, runs);
  }

  __aicore__ inline void MarkRow(const LocalTensor<uint8_t>& bits, const LocalTensor<float>& centre,
                                 int64_t first, int64_t lanes) {
    Adds(work_, columns_[first], -centre.GetValue(kBoxX), lanes);
    Adds(work_[lanes], columns_[kColumns + first], -centre.GetValue(kBoxY), lanes);
    Fence();
    Mul(work_, work_, work_, 2 * lanes);
    Fence();
    Add(work_, work_, work_[lanes], lanes);
    Fence();
    CompareScalar(bits, work_, radius_sq_, CMPMODE::LE, lanes);
    Fence();
  }

  Dma& dma_;
  int64_t count_;
  int64_t units_;
  float radius_sq_;
  Gm records_;
  Gm matrix_;
  Reader reader_;
  Writer writer_;
  Pool pool_;
  LocalTensor<float> rows_;
  LocalTensor<float> columns_;  // A tile's x, and then its y.
  LocalTensor<float> work_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_circle_nms_pairs_with_settings(
    GM_ADDR sorted, GM_ADDR settings, GM_ADDR bits, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  NearCentres near(dma, t, Setting(t, settings, 0), sorted, bits);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) near.Process(unit);
}
