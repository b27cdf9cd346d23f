// Turns boxes into the records of record.h, a batch at a time, and stores each at its place.
#pragma once

#include "../common/kernel.h"
#include "record.h"

namespace ms_ops {

// The rows that are sorted, of `items` columns each, and their labels if they have any.
struct SortedRows {
  enum Yaw { kAsGiven, kZero, kNegated };

  Gm rows;
  int64_t items;
  Yaw yaw;
  bool use_labels;
  Gm labels;
};

class RecordWriter {
 public:
  static constexpr int64_t kBatch = kPairColumns;

  template <typename Tiling>
  __aicore__ inline RecordWriter(Dma& dma, const Tiling& t, const SortedRows& source,
                                 GM_ADDR sorted)
      : dma_(dma),
        items_(source.items),
        yaw_(source.yaw),
        use_labels_(source.use_labels),
        boxes_(source.rows),
        labels_(source.labels),
        sorted_(sorted, t.batch * t.boxes * kRecordItems, kFloat32),
        reader_(dma, 2 * kBatch * kBlockBytes),
        writer_(dma, 2 * kBatch * kBlockBytes) {}

  // For each of `count` records, `Order` has `Index(record)`, which is its box, and
  // `Place(record)`. Both count from box `first` of all scenes.
  template <typename Order>
  __aicore__ inline void Write(int64_t first, const Order& order, int64_t count) {
    // A block for each box, and after those one for each label.
    const LocalTensor<uint8_t> raw = reader_.Begin();
    for (int64_t record = 0; record < count; ++record) {
      const int64_t box = first + order.Index(record);
      dma_.Load(raw[record * kBlockBytes], boxes_, Runs(box * items_, items_));
      if (use_labels_) dma_.Load(raw[(kBatch + record) * kBlockBytes], labels_, Runs(box, 1));
    }
    const int64_t pitch = boxes_.Block();
    const LocalTensor<int32_t> records = As<int32_t>(writer_.Begin());
    Widen(As<float>(records), reader_.Finish(), boxes_.type, count * pitch);
    Sync<HardEvent::V_S>();
    for (int64_t record = 0; record < count; ++record) {
      LocalTensor<int32_t> words = records[record * pitch];
      words.SetValue(kRecordIndex, order.Index(record));
      if (items_ != kBoxItems) Rearrange(words);
      if (yaw_ == SortedRows::kZero) words.SetValue(kBoxYaw, 0);
      if (!use_labels_) continue;
      const LocalTensor<int32_t> label = As<int32_t>(raw[(kBatch + record) * kBlockBytes]);
      words.SetValue(kRecordLabelLow, LowWordOf(label));
      words.SetValue(kRecordLabelHigh, labels_.type == kInt64 ? label.GetValue(1) : 0);
    }
    reader_.Release();
    Sync<HardEvent::S_MTE3>();
    writer_.Finish();
    const int64_t step = Order::kPlacesFollow ? count : 1;
    for (int64_t record = 0; record < count; record += step) {
      const int64_t offset = (first + order.Place(record)) * kRecordItems;
      dma_.Store(sorted_, Runs(offset, kRecordItems, step, kRecordItems, pitch),
                 records[record * pitch]);
    }
    writer_.Release();
  }

 private:
  // Moves the items of a shorter row to a box's places. A centre becomes a box without sides.
  __aicore__ inline void Rearrange(LocalTensor<int32_t>& words) const {
    const bool flat = items_ == kFlatItems;
    const int32_t sign = yaw_ == SortedRows::kNegated ? INT32_MIN : 0;
    words.SetValue(kBoxYaw, flat ? words.GetValue(kFlatAngle) ^ sign : 0);
    words.SetValue(kBoxDy, flat ? words.GetValue(kFlatH) : 0);
    words.SetValue(kBoxDx, flat ? words.GetValue(kFlatW) : 0);
    if (!use_labels_) words.SetValue(kBoxDz, 0);
  }

  // Labels are compared by their bits, so floats get one zero and one NaN.
  __aicore__ inline int32_t LowWordOf(const LocalTensor<int32_t>& label) const {
    const int32_t type = labels_.type;
    if (type == kInt32 || type == kInt64) return label.GetValue(0);
    const bool wide = type == kFloat32;
    const int32_t bits = wide ? label.GetValue(0) : As<int16_t>(label).GetValue(0);
    const int32_t magnitude = bits & (wide ? INT32_MAX : INT16_MAX);
    const int32_t narrow_infinity = type == kFloat16 ? 0x7c00 : 0x7f80;
    if (magnitude > (wide ? 0x7f800000 : narrow_infinity)) return -1;
    return magnitude == 0 ? 0 : bits;
  }

  Dma& dma_;
  int64_t items_;
  SortedRows::Yaw yaw_;
  bool use_labels_;
  Gm boxes_;
  Gm labels_;
  Gm sorted_;
  Reader reader_;
  Writer writer_;
};

}  // namespace ms_ops
