// Turns boxes into the records of record.h, a batch at a time, and stores each at its place.
#pragma once

#include "../common/kernel.h"
#include "record.h"

namespace ms_ops {

class RecordWriter {
 public:
  static constexpr int64_t kBatch = kPairColumns;

  template <typename Tiling>
  __aicore__ inline RecordWriter(Dma& dma, const Tiling& t, GM_ADDR boxes, GM_ADDR labels,
                                 GM_ADDR sorted)
      : dma_(dma),
        use_labels_(t.use_labels),
        use_yaw_(t.use_yaw),
        boxes_(boxes, t.batch * t.boxes * kBoxItems, t.box_type),
        labels_(labels, use_labels_ ? t.batch * t.boxes : 0, t.label_type),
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
      dma_.Load(raw[record * kBlockBytes], boxes_, Runs(box * kBoxItems, kBoxItems));
      if (use_labels_) dma_.Load(raw[(kBatch + record) * kBlockBytes], labels_, Runs(box, 1));
    }
    const int64_t pitch = boxes_.Block();
    const LocalTensor<int32_t> records = As<int32_t>(writer_.Begin());
    Widen(As<float>(records), reader_.Finish(), boxes_.type, count * pitch);
    Sync<HardEvent::V_S>();
    for (int64_t record = 0; record < count; ++record) {
      LocalTensor<int32_t> words = records[record * pitch];
      words.SetValue(kRecordIndex, order.Index(record));
      if (!use_yaw_) words.SetValue(kBoxYaw, 0);
      if (!use_labels_) continue;
      const LocalTensor<int32_t> label = As<int32_t>(raw[(kBatch + record) * kBlockBytes]);
      words.SetValue(kRecordLabelLow, label.GetValue(0));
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
  Dma& dma_;
  bool use_labels_;
  bool use_yaw_;
  Gm boxes_;
  Gm labels_;
  Gm sorted_;
  Reader reader_;
  Writer writer_;
};

}  // namespace ms_ops
