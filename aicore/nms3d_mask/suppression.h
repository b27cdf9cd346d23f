// Which boxes suppress which later ones, as a matrix with a row for each box.
//
// Only pairs above the diagonal are tested, so early rows cost more than late ones. A scene's rows
// are therefore dealt to its units like cards: of n units, unit u has rows u, u + n, u + 2n and so
// on. It goes through them once for each tile of columns, which it reads only once.
#pragma once

#include "../common/box_pairs.h"

namespace ms_ops {

// A matrix's row is padded to whole blocks, and its entries are int16 or bits.
struct Int16Entries {
  static constexpr int64_t kBits = 16;
  static constexpr int32_t kUnmarkedWord = 0x00010001;
  __aicore__ inline static void Mark(LocalTensor<uint16_t>& tile, int64_t entry) {
    tile.SetValue(entry, static_cast<uint16_t>(0));
  }
};

struct BitEntries {
  static constexpr int64_t kBits = 1;
  static constexpr int32_t kUnmarkedWord = 0;
  __aicore__ inline static void Mark(LocalTensor<uint16_t>& tile, int64_t entry) {
    tile.SetValue(entry / 16, static_cast<uint16_t>(tile.GetValue(entry / 16) | 1 << entry % 16));
  }
};

template <typename Entries>
class Suppression {
 public:
  // With labels, they stand in the place of z and dz.
  template <typename Tiling>
  __aicore__ inline Suppression(Dma& dma, const Tiling& t, float threshold, GM_ADDR boxes,
                                int64_t items, bool use_labels, GM_ADDR matrix)
      : count_(t.boxes),
        units_per_scene_(CeilDiv(t.boxes, t.boxes_tile)),
        row_bytes_(BytesOf(count_)),
        threshold_(threshold),
        use_labels_(use_labels),
        boxes_(boxes, t.batch * count_ * items, t.box_type),
        matrix_(matrix, t.batch * count_ * row_bytes_, 1),
        table_(dma, items, use_labels_ ? BoxTable::kCarried : BoxTable::kIgnored),
        pairs_(table_),
        writer_(dma, kPairRows * BytesOf(kPairColumns)) {}

  __aicore__ inline void Process(const Range& units) {
    for (int64_t unit = units.begin; unit < units.end; ++unit) {
      const int64_t scene = unit / units_per_scene_ * count_;
      for (int64_t index = 0; index * kPairColumns < count_; ++index) {
        const Range columns = TileOf(index, count_, kPairColumns);
        table_.Choose(BoxTable::kColumns, boxes_, scene + columns.begin, columns.Size());
        for (int64_t row = unit % units_per_scene_; row < count_;
             row += kPairRows * units_per_scene_) {
          WriteTile(scene, row, columns);
        }
      }
    }
  }

 private:
  __aicore__ inline static int64_t BytesOf(int64_t entries) {
    return RoundUp(entries * Entries::kBits, kBlockBytes * 8) / 8;
  }

  // How many of the tile's rows lie before `end`.
  __aicore__ inline int64_t RowsBefore(int64_t first_row, int64_t end) const {
    return Least(CeilDiv(Most(end - first_row, 0), units_per_scene_), kPairRows);
  }

  __aicore__ inline void WriteTile(int64_t scene, int64_t first_row, const Range& columns) {
    const Runs runs((scene + first_row) * row_bytes_ + BytesOf(columns.begin),
                    BytesOf(columns.Size()), RowsBefore(first_row, count_),
                    units_per_scene_ * row_bytes_, BytesOf(kPairColumns));
    LocalTensor<uint16_t> tile = As<uint16_t>(writer_.Begin());
    Duplicate(As<int32_t>(tile), +Entries::kUnmarkedWord, runs.Extent() / sizeof(int32_t));
    const int64_t tested = RowsBefore(first_row, columns.end - 1);
    if (tested > 0) {
      table_.Choose(BoxTable::kRows, boxes_, scene + first_row, tested, units_per_scene_);
      table_.Load();
      pairs_.Start(tested, columns.Size(), first_row + 1 - columns.begin, units_per_scene_);
      for (int64_t count = pairs_.Next(); count > 0; count = pairs_.Next()) MarkBatch(tile, count);
      Sync<HardEvent::S_MTE3>();
    }
    writer_.Write(matrix_, runs);
  }

  __aicore__ inline void MarkBatch(LocalTensor<uint16_t>& tile, int64_t count) {
    constexpr auto kIou = IouFormula();
    pairs_.Measure(kIou.All(), use_labels_);
    Mask suppresses = Vec(table_.pool, pairs_.PlaneAt(kShared)) > threshold_;
    for (int64_t word = 0; use_labels_ && word < 2; ++word) {
      suppresses &= SameWord(word == 0 ? kFieldZ : kFieldDz);
    }
    Sync<HardEvent::V_S>();
    SetBits marked(As<uint64_t>(suppresses.data), {0, count});
    for (int64_t pair = 0; marked.Next(pair);) {
      Entries::Mark(tile, pairs_.Place(BoxTable::kRows, pair) * kPairColumns +
                              pairs_.Place(BoxTable::kColumns, pair));
    }
  }

  // 310P compares only floats, and a difference of integers is 0 as a float only if it is 0.
  __aicore__ inline Mask SameWord(BoxField field) {
    const Vec row(table_.pool, pairs_.PlaneAt(field));
    const Vec column(table_.pool, pairs_.PlaneAt(kSecondBox + field));
    Sub(row.Ints(), row.Ints(), column.Ints(), table_.pool.Count());
    Fence();
    IntToFloat(column.data, row.Ints(), table_.pool.Count());
    return column == 0.0f;
  }

  int64_t count_;
  int64_t units_per_scene_;
  int64_t row_bytes_;
  float threshold_;
  bool use_labels_;
  Gm boxes_;
  Gm matrix_;
  BoxTable table_;
  NearPairs pairs_;
  Writer writer_;
};

}  // namespace ms_ops
