// roipoint_pool3d: the first points of each box, in a cycle, as rows of [x, y, z, features].
//
// A unit is a few boxes, and its output one run of rows. The search for a box's points stops when
// it has enough. Each row's features arrive by one DMA, a block into a slot of UB; the coordinates
// go just before them, and one Gather closes the gaps between the slots.
#include "../common/box_members.h"

namespace ms_ops {

// A box's members without end: after the last comes the first.
class MemberCycle {
 public:
  __aicore__ inline explicit MemberCycle(MemberScan& members) : members_(members) {}

  // Returns whether the box has any point. `Next` may then be called `wanted` times.
  __aicore__ inline bool Start(const Solid& box, int64_t scan, int64_t wanted) {
    box_ = box;
    scan_ = scan;
    wanted_ = wanted;
    Rewind();
    return count_ > 0;
  }

  // The next member's place in the chunk of `members`.
  __aicore__ inline int64_t Next() {
    if (next_ == count_) {
      next_ = 0;
      const int64_t more = count_ == MemberScan::kChunk ? Search() : 0;
      if (more > 0) {
        count_ = more;
        first_chunk_ = false;
      } else if (!first_chunk_) {
        Rewind();
      }
    }
    --wanted_;
    return next_++;
  }

 private:
  __aicore__ inline int64_t Search() { return members_.Next(Least(wanted_, MemberScan::kChunk)); }

  __aicore__ inline void Rewind() {
    members_.Start(box_, scan_);
    count_ = Search();
    next_ = 0;
    first_chunk_ = true;
  }

  MemberScan& members_;
  Solid box_ = {};
  int64_t scan_ = 0;
  int64_t wanted_ = 0;
  int64_t count_ = 0;
  int64_t next_ = 0;
  bool first_chunk_ = true;
};

class PointPooling {
 public:
  template <typename Tiling>
  __aicore__ inline PointPooling(Dma& dma, const Tiling& t, GM_ADDR points, GM_ADDR features,
                                 GM_ADDR boxes, GM_ADDR pooled, GM_ADDR empty_flag)
      : dma_(dma),
        point_count_(t.points),
        boxes_per_scan_(t.boxes / Most(t.scans, 1)),
        channels_(t.channels),
        samples_(t.samples),
        pitch_(kLead + PadTo(Least(channels_, kWidest), kLead)),
        height_(kStagedItems / pitch_),
        features_(features, t.scans * t.points * channels_, t.feature_type),
        pooled_(pooled, t.boxes * samples_ * (kPointItems + channels_), t.feature_type),
        flags_(empty_flag, t.boxes, kInt32),
        reader_(dma, kStagedItems * sizeof(float)),
        writer_(dma, kStagedItems * sizeof(float)),
        work_(Allocate<float>(kPointPoolItems)),
        pool_(work_, kPointTile),
        boxes_(reader_, Gm(boxes, t.boxes * kBoxItems, t.box_type), t.z_center),
        members_(dma, reader_, pool_, Gm(points, t.scans * t.points * kPointItems, t.point_type),
                 t.points),
        cycle_(members_),
        offsets_(Allocate<int32_t>(kStagedItems)),
        picked_(Allocate<int64_t>(height_)),
        coordinates_(Allocate<float>(height_ * kPointItems)),
        empty_(Allocate<int32_t>(t.boxes_tile)) {
    const int64_t width = kPointItems + Least(channels_, kWidest);
    StridedTable(offsets_, As<int32_t>(work_), height_ * width, 0, sizeof(float))
        .Every(width, pitch_ * sizeof(float));
  }

  __aicore__ inline void Process(const Range& boxes) {
    const int64_t count = boxes.Size() * samples_;
    Sync<HardEvent::V_S>();
    for (int64_t index = 0; index * height_ < count; ++index) {
      const Range rows = TileOf(index, count, height_, flags_.Block());
      PickRows(boxes.begin, rows);
      for (int64_t part = 0; part == 0 || part * kWidest < channels_; ++part) {
        const Range channels =
            channels_ > 0 ? TileOf(part, channels_, kWidest, kLead) : Range{0, 0};
        WriteRows(boxes.begin * samples_ + rows.begin, rows.Size(), channels);
      }
    }
    writer_.Items(flags_, Runs(boxes.begin, boxes.Size()), empty_);
  }

 private:
  static constexpr int64_t kStagedItems = 4096;
  // A block of the narrowest type.
  static constexpr int64_t kLead = kBlockBytes / 2;
  // More channels than this take a row at a time, in parts.
  static constexpr int64_t kWidest = kStagedItems - kLead;
  static constexpr int64_t kNoPoint = -1;

  // Notes the point of each row, counted over all scans, and its coordinates.
  __aicore__ inline void PickRows(int64_t first_box, const Range& rows) {
    for (int64_t row = 0; row < rows.Size(); ++row) {
      const int64_t box = (rows.begin + row) / samples_;
      const int64_t scan = (first_box + box) / boxes_per_scan_;
      if ((rows.begin + row) % samples_ == 0) {
        empty_.SetValue(box, cycle_.Start(boxes_.At(first_box + box), scan, samples_) ? 0 : 1);
      }
      if (empty_.GetValue(box)) {
        picked_.SetValue(row, +kNoPoint);
        continue;
      }
      const int64_t member = cycle_.Next();
      picked_.SetValue(row, scan * point_count_ + members_.Indices().GetValue(member));
      for (int64_t axis = 0; axis < kPointItems; ++axis) {
        coordinates_.SetValue(row * kPointItems + axis, members_.Axis(axis).GetValue(member));
      }
    }
  }

  __aicore__ inline void Stage(int64_t rows, const Range& channels) {
    const LocalTensor<uint8_t> raw = reader_.Begin();
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t point = picked_.GetValue(row);
      if (point == kNoPoint) continue;
      dma_.Load(raw[(row * pitch_ + kLead) * features_.item_bytes], features_,
                Runs(point * channels_ + channels.begin, channels.Size()));
    }
    Widen(work_, reader_.Finish(), features_.type, rows * pitch_);
    reader_.Release();
    Sync<HardEvent::V_S>();
    for (int64_t row = 0; row < rows; ++row) {
      if (picked_.GetValue(row) == kNoPoint) {
        Duplicate(work_[row * pitch_], 0.0f, pitch_);
        continue;
      }
      for (int64_t axis = 0; axis < kPointItems; ++axis) {
        work_.SetValue(row * pitch_ + kLead - kPointItems + axis,
                       coordinates_.GetValue(row * kPointItems + axis));
      }
    }
    Sync<HardEvent::S_V>();
    Fence();
  }

  __aicore__ inline void WriteRows(int64_t first_row, int64_t rows, const Range& channels) {
    Stage(rows, channels);
    const int64_t before = channels.begin == 0 ? kPointItems : 0;
    const Runs runs(first_row * (kPointItems + channels_) + kPointItems + channels.begin - before,
                    rows * (before + channels.Size()));
    const LocalTensor<float> packed = work_[kStagedItems];
    GatherAll(packed, work_, offsets_, runs.count, (kLead - before) * sizeof(float));
    writer_.Floats(pooled_, runs, packed);
  }

  Dma& dma_;
  int64_t point_count_;
  int64_t boxes_per_scan_;
  int64_t channels_;
  int64_t samples_;
  int64_t pitch_;
  int64_t height_;
  Gm features_;
  Gm pooled_;
  Gm flags_;
  Reader reader_;
  Writer writer_;
  LocalTensor<float> work_;  // The pool while points are searched for, and then the slots.
  Pool pool_;
  SolidReader boxes_;
  MemberScan members_;
  MemberCycle cycle_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int64_t> picked_;
  LocalTensor<float> coordinates_;
  LocalTensor<int32_t> empty_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_roipoint_pool3d(GM_ADDR points, GM_ADDR point_features,
                                                             GM_ADDR boxes3d, GM_ADDR pooled,
                                                             GM_ADDR empty_flag, GM_ADDR workspace,
                                                             GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  PointPooling pooling(dma, t, points, point_features, boxes3d, pooled, empty_flag);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    pooling.Process(TileOf(unit, t.boxes, t.boxes_tile, kBlockBytes / sizeof(int32_t)));
  }
}
