// roipoint_pool3d: the first points of each box, in a cycle, as rows of [x, y, z, features].
//
// A core takes a run of the output's rows (common/box_share.h), and lists only as many of a box's
// points as it needs. Each row's features arrive by one DMA, a block into a slot of UB; the
// coordinates go just before them, and one Gather closes the gaps between the slots.
#include "../common/box_members.h"
#include "../common/box_share.h"

namespace ms_ops {

// A box's members without end: after the last comes the first.
class MemberCycle {
 public:
  __aicore__ inline explicit MemberCycle(MemberScan& members) : members_(members) {}

  // Of a box that is not empty. `Next` then gives these positions of its cycle.
  __aicore__ inline void Start(int64_t box, int64_t scan, const Range& positions) {
    box_ = box;
    scan_ = scan;
    wanted_ = positions.end;
    Rewind();
    for (int64_t skipped = 0; skipped < positions.begin; ++skipped) Next();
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
  int64_t box_ = 0;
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
                                 GM_ADDR members, GM_ADDR tallies, GM_ADDR pooled,
                                 GM_ADDR empty_flag)
      : dma_(dma),
        point_count_(t.points),
        box_count_(t.boxes),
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
        work_(Allocate<float>(2 * kStagedItems)),
        tallies_(reader_, tallies, t.boxes),
        members_(dma, reader_, work_, Gm(points, t.scans * t.points * kPointItems, t.point_type),
                 t.points, members, t.boxes),
        cycle_(members_),
        offsets_(Allocate<int32_t>(kStagedItems)),
        picked_(Allocate<int64_t>(height_)),
        coordinates_(Allocate<float>(height_ * kPointItems)) {
    const int64_t width = kPointItems + Least(channels_, kWidest);
    StridedTable(offsets_, As<int32_t>(work_), height_ * width, 0, sizeof(float))
        .Every(width, pitch_ * sizeof(float));
  }

  // What a box's rows cost. Only the first `samples_` members are listed, and a box without any
  // loads nothing.
  __aicore__ inline BoxCost operator()(const Population& box) const {
    const float listed = AsFloat(Least(box.members, samples_)) / AsFloat(Most(box.members, 1));
    const float load = kCopyCycles + 16 * kScalarCycles + AsFloat(channels_) * kItemCycles;
    const float row =
        (box.members > 0 ? load : kCallCycles) + AsFloat(channels_ + kPointItems) * 3 * kItemCycles;
    return {members_.Cycles(box) * listed + kCopyCycles, row * AsFloat(samples_), 0.0f};
  }

  __aicore__ inline void PoolShare(int64_t fewest_rows) {
    const Share share = ShareOfBoxes(tallies_, *this);
    const int64_t first = RowOf(share.begin, fewest_rows);
    const int64_t count = RowOf(share.end, fewest_rows) - first;
    for (int64_t index = 0; index * height_ < count; ++index) {
      const Range tile = TileOf(index, count, height_, flags_.Block());
      PickRows({first + tile.begin, first + tile.end});
      for (int64_t part = 0; part == 0 || part * kWidest < channels_; ++part) {
        const Range channels =
            channels_ > 0 ? TileOf(part, channels_, kWidest, kLead) : Range{0, 0};
        WriteRows(first + tile.begin, tile.Size(), channels);
      }
    }
  }

  __aicore__ inline void FlagShare() {
    const Range share = ShareOf(CeilDiv(box_count_, kLanes));
    for (int64_t index = share.begin; index < share.end; ++index) {
      const Range boxes = TileOf(index, box_count_, kLanes, flags_.Block());
      LocalTensor<int32_t> flags = As<int32_t>(writer_.Begin());
      Sync<HardEvent::V_S>();
      for (int64_t box = boxes.begin; box < boxes.end; ++box) {
        flags.SetValue(box - boxes.begin, tallies_.At(box).members == 0 ? 1 : 0);
      }
      Sync<HardEvent::S_MTE3>();
      writer_.Write(flags_, Runs(boxes.begin, boxes.Size()));
    }
  }

 private:
  static constexpr int64_t kStagedItems = 4096;
  // A block of the narrowest type.
  static constexpr int64_t kLead = kBlockBytes / 2;
  // More channels than this take a row at a time, in parts.
  static constexpr int64_t kWidest = kStagedItems - kLead;
  static constexpr int64_t kNoPoint = -1;

  __aicore__ inline int64_t RowOf(const Cut& cut, int64_t fewest_rows) const {
    const int64_t sample = Least(static_cast<int32_t>(cut.fraction * AsFloat(samples_)), samples_);
    return RoundCut(cut.box * samples_ + sample, box_count_ * samples_, fewest_rows);
  }

  // Notes the point of each row, counted over all scans, and its coordinates.
  __aicore__ inline void PickRows(const Range& rows) {
    for (int64_t row = 0; row < rows.Size(); ++row) {
      const int64_t box = (rows.begin + row) / samples_;
      const int64_t scan = box / boxes_per_scan_;
      if (box != box_) {
        box_ = box;
        empty_ = tallies_.At(box).members == 0;
        if (!empty_) cycle_.Start(box, scan, {(rows.begin + row) % samples_, samples_});
      }
      if (empty_) {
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
  int64_t box_count_;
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
  LocalTensor<float> work_;
  Tallies tallies_;
  MemberScan members_;
  MemberCycle cycle_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int64_t> picked_;
  LocalTensor<float> coordinates_;
  int64_t box_ = -1;
  bool empty_ = true;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_roipoint_pool3d(GM_ADDR points, GM_ADDR point_features,
                                                             GM_ADDR members, GM_ADDR tallies,
                                                             GM_ADDR pooled, GM_ADDR empty_flag,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  PointPooling pooling(dma, t, points, point_features, members, tallies, pooled, empty_flag);
  if (t.units == 0) return;
  pooling.PoolShare(t.fewest_rows);
  pooling.FlagShare();
}
