// The first stage of nms3d: boxes as records (record.h), by falling score.
//
// A box's place is the number of boxes that rank before it, which takes one comparison with every
// score of its scene. That is a fraction of what the next stage spends on the same pairs, is
// stable, and needs neither a merge between cores nor sort instructions, which differ between the
// chips. A unit is a tile of one scene's boxes, and each record goes to its place by a DMA of one
// block.
#include "../common/bits.h"
#include "../common/kernel.h"
#include "record.h"

namespace ms_ops {

class ScoreSort {
 public:
  template <typename Tiling>
  __aicore__ inline ScoreSort(Dma& dma, const Tiling& t, GM_ADDR boxes, GM_ADDR scores,
                              GM_ADDR labels, GM_ADDR sorted)
      : dma_(dma),
        count_(t.boxes),
        use_labels_(t.use_labels),
        use_yaw_(t.use_yaw),
        boxes_(boxes, t.batch * count_ * kBoxItems, t.box_type),
        scores_(scores, t.batch * count_, t.score_type),
        labels_(labels, use_labels_ ? t.batch * count_ : 0, t.label_type),
        sorted_(sorted, t.batch * count_ * kRecordItems, kFloat32),
        reader_(dma, kOthersAtOnce * sizeof(float)),
        writer_(dma, kPairColumns * 2 * kBlockBytes),
        own_(Allocate<float>(kPairColumns)),
        others_(Allocate<float>(kOthersAtOnce)),
        bits_(Allocate<uint8_t>(2 * kBurst * kOthersAtOnce / 8)),
        places_(Allocate<int32_t>(kPairColumns)) {}

  __aicore__ inline void Process(int64_t scene, const Range& own) {
    const int64_t first = scene * count_;
    reader_.Floats(own_, scores_, Runs(first + own.begin, own.Size()));
    ZeroBytes(places_, own.Size() * sizeof(int32_t));
    Sync<HardEvent::V_S>();
    for (int64_t index = 0; index * kOthersAtOnce < count_; ++index) {
      const Range others = TileOf(index, count_, kOthersAtOnce);
      if (others.Size() < kOthersAtOnce)
        ZeroBytes(others_, PadTo(others.Size(), kLanes) * sizeof(float));
      reader_.Floats(others_, scores_, Runs(first + others.begin, others.Size()));
      for (int64_t box = 0; box < own.Size(); box += kBurst) {
        CountBetterScores({box, Least(box + kBurst, own.Size())}, own.begin - others.begin,
                          others.Size());
      }
    }
    WriteRecords(first, own);
    Sync<HardEvent::S_V>();
  }

 private:
  static constexpr int64_t kOthersAtOnce = 4096;
  // The boxes that are compared before the scalar unit waits for their bits.
  static constexpr int64_t kBurst = 32;

  __aicore__ inline LocalTensor<uint8_t> BitsOf(int64_t box, bool later) const {
    return bits_[(box % kBurst * 2 + later) * kOthersAtOnce / 8];
  }

  // Adds to each box's place the number of scores in `others_` that rank before its own. A tie goes
  // to the earlier box, and NaN ranks after everything else and ties with NaN. Own box b stands at
  // `shift + b` among the others, or outside them.
  __aicore__ inline void CountBetterScores(const Range& burst, int64_t shift, int64_t others) {
    const int64_t lanes = PadTo(others, kLanes);
    for (int64_t box = burst.begin; box < burst.end; ++box) {
      const float score = own_.GetValue(box);
      const bool has_earlier = shift + box > 0;
      const bool has_later = shift + box + 1 < others;
      if (score == score) {
        if (has_earlier) CompareScalar(BitsOf(box, false), others_, score, CMPMODE::GE, lanes);
        if (has_later) CompareScalar(BitsOf(box, true), others_, score, CMPMODE::GT, lanes);
      } else {
        if (has_earlier) Duplicate(As<int32_t>(BitsOf(box, false)), -1, lanes / 32);
        if (has_later) Compare(BitsOf(box, true), others_, others_, CMPMODE::EQ, lanes);
      }
    }
    Fence();
    Sync<HardEvent::V_S>();
    for (int64_t box = burst.begin; box < burst.end; ++box) {
      const int64_t before =
          CountBits(As<uint64_t>(BitsOf(box, false)), {0, Least(shift + box, others)}) +
          CountBits(As<uint64_t>(BitsOf(box, true)), {Most(shift + box + 1, 0), others});
      places_.SetValue(box, static_cast<int32_t>(places_.GetValue(box) + before));
    }
  }

  __aicore__ inline void WriteRecords(int64_t first, const Range& own) {
    const int64_t pitch = boxes_.Block();
    LocalTensor<int32_t> records = As<int32_t>(writer_.Begin());
    reader_.Floats(As<float>(records), boxes_,
                   Runs((first + own.begin) * kBoxItems, kBoxItems, own.Size(), kBoxItems, pitch));
    LocalTensor<int32_t> labels;
    if (use_labels_)
      labels = As<int32_t>(reader_.Read(labels_, Runs(first + own.begin, own.Size())));
    Sync<HardEvent::V_S>();
    const bool wide = labels_.type == kInt64;
    for (int64_t box = 0; box < own.Size(); ++box) {
      LocalTensor<int32_t> record = records[box * pitch];
      record.SetValue(kRecordIndex, static_cast<int32_t>(own.begin + box));
      if (!use_yaw_) record.SetValue(kBoxYaw, 0);
      if (!use_labels_) continue;
      record.SetValue(kRecordLabelLow, labels.GetValue(wide ? 2 * box : box));
      record.SetValue(kRecordLabelHigh, wide ? labels.GetValue(2 * box + 1) : 0);
    }
    if (use_labels_) reader_.Release();
    Sync<HardEvent::S_MTE3>();
    records = As<int32_t>(writer_.Finish());
    for (int64_t box = 0; box < own.Size(); ++box) {
      const Runs place((first + places_.GetValue(box)) * kRecordItems, kRecordItems);
      dma_.Store(sorted_, place, records[box * pitch]);
    }
    writer_.Release();
  }

  Dma& dma_;
  int64_t count_;
  bool use_labels_;
  bool use_yaw_;
  Gm boxes_;
  Gm scores_;
  Gm labels_;
  Gm sorted_;
  Reader reader_;
  Writer writer_;
  LocalTensor<float> own_;
  LocalTensor<float> others_;
  LocalTensor<uint8_t> bits_;
  LocalTensor<int32_t> places_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_nms3d_sort(GM_ADDR boxes, GM_ADDR scores,
                                                        GM_ADDR labels, GM_ADDR sorted,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ScoreSort sort(dma, t, boxes, scores, labels, sorted);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t scene = unit;
    const Range own = NextAxis(scene, t.boxes, t.boxes_tile);
    sort.Process(scene, own);
  }
}
