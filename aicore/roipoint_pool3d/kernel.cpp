// roipoint_pool3d: the first points of each box, in a cycle, as rows of [x, y, z, features].
//
// A core takes some of a box's distinct rows (common/box_share.h), builds them once, a batch at a
// time, and stores each batch at every place where the cycle has it. A batch's features arrive by
// DMA in slots of whole blocks, and one Gather closes the gaps and puts the coordinates in front.
#include "../common/box_members.h"
#include "../common/box_share.h"
#include "../common/lanes.h"

namespace ms_ops {

class PointPooling {
 public:
  template <typename Tiling>
  __aicore__ inline PointPooling(Dma& dma, const Tiling& t, GM_ADDR points, GM_ADDR features,
                                 GM_ADDR members, GM_ADDR box_counts, GM_ADDR pooled,
                                 GM_ADDR empty_flag)
      : dma_(dma),
        point_count_(t.points),
        boxes_per_scan_(t.boxes / Most(t.scans, 1)),
        channels_(t.channels),
        width_(kPointItems + t.channels),
        samples_(t.samples),
        features_(features, t.scans * t.points * channels_, t.feature_type),
        pooled_(pooled, t.boxes * samples_ * width_, t.feature_type),
        flags_(empty_flag, t.boxes, kInt32),
        pitch_(RoundUp(Least(channels_, kWidest), features_.Block())),
        height_(Least(kStagedItems / (kPointItems + pitch_), Least(samples_, MemberScan::kMost))),
        reader_(dma, kStagedItems * sizeof(float)),
        writer_(dma, kStagedItems * sizeof(float)),
        staged_(Allocate<float>(kStagedItems + MemberScan::kBatchItems)),
        scratch_(Allocate<float>(kPlanes * kPointTile)),
        packed_(Allocate<float>(kStagedItems)),
        offsets_(Allocate<int32_t>(kStagedItems)),
        pool_(scratch_, kPointTile),
        counts_(dma, box_counts, t.boxes),
        members_(dma, reader_, scratch_, Gm(points, t.scans * t.points * kPointItems, t.point_type),
                 t.points, members, t.boxes) {}

  __aicore__ inline void PoolShare(int64_t fewest_rows) {
    FindOffsets();
    const float row_cycles = AsFloat(width_) * 0.2f;
    const BoxShare share(counts_, {kBoxCycles + AsFloat(samples_) * row_cycles,
                                   kMemberCycles + 3.0f * row_cycles, AsFloat(samples_)});
    for (int64_t box = share.Boxes().begin; box < share.Boxes().end; ++box) {
      const int64_t distinct = Least(counts_.Members(box), samples_);
      const Range rows = PartOf(share, box, distinct > 0 ? distinct : samples_, fewest_rows);
      if (distinct > 0) {
        PoolRows(box, rows, distinct);
      } else {
        const int64_t first = box * samples_;
        writer_.Fill(pooled_, {(first + rows.begin) * width_, (first + rows.end) * width_}, 0);
      }
    }
  }

  __aicore__ inline void FlagShare() {
    const Range share = ShareOf(CeilDiv(counts_.boxes, kLanes));
    for (int64_t index = share.begin; index < share.end; ++index) {
      const Range boxes = TileOf(index, counts_.boxes, kLanes, flags_.Block());
      LocalTensor<int32_t> flags = As<int32_t>(writer_.Begin());
      Sync<HardEvent::V_S>();
      for (int64_t box = boxes.begin; box < boxes.end; ++box) {
        flags.SetValue(box - boxes.begin, counts_.At(box).GetValue(kCountOfMembers) > 0 ? 0 : 1);
      }
      Sync<HardEvent::S_MTE3>();
      writer_.Write(flags_, Runs(boxes.begin, boxes.Size()));
    }
  }

 private:
  static constexpr int64_t kStagedItems = 4096;
  // More channels than this take a row at a time, in parts.
  static constexpr int64_t kWidest = kStagedItems - kBlockBytes;
  static constexpr int64_t kPlanes = 8;
  static constexpr float kBoxCycles = 3000.0f;
  static constexpr float kMemberCycles = 25.0f;
  static_assert(MemberScan::kScratchItems <= kPlanes * kPointTile);
  static_assert(MemberScan::kReadBytes <= kStagedItems * sizeof(float));

  // This core's part of a box's rows. Unless it is empty or the whole, it has `fewest` or more.
  __aicore__ inline static Range PartOf(const BoxShare& share, int64_t box, int64_t rows,
                                        int64_t fewest) {
    const int64_t steps = Most(rows / fewest, 1);
    int64_t ends[2];
    for (int64_t side = 0; side < 2; ++side) {
      const float step = share.CutOf(box, side) * AsFloat(steps) + 0.5f;
      ends[side] = step >= AsFloat(steps) ? rows : static_cast<int32_t>(step) * fewest;
    }
    return {ends[0], ends[1]};
  }

  struct Places {
    Vec row, column;
  };

  // Of the pool's count of elements from `first` on, in a matrix of `width` columns.
  __aicore__ inline Places PlacesOf(int64_t first, int64_t width) {
    Places places = {Vec(pool_), Vec(pool_)};
    IntToFloat(places.column.data, pool_.Numbers(), pool_.Count());
    places.column += AsFloat(first);
    Quotient(places.row.data, places.column.data, AsFloat(width), pool_.Count());
    places.column += places.row * -AsFloat(width);
    return places;
  }

  // Where each element of a batch's rows is staged. The members' planes follow the slots.
  __aicore__ inline void FindOffsets() {
    const int64_t width = kPointItems + Least(channels_, kWidest);
    for (int64_t first = 0; first < height_ * width; first += kPointTile) {
      pool_.Use(Least(height_ * width - first, kPointTile));
      const Places at = PlacesOf(first, width);
      const Vec coordinate =
          at.column * AsFloat(MemberScan::kMost) + at.row + AsFloat(kStagedItems);
      const Vec feature = at.row * AsFloat(pitch_) + at.column - AsFloat(kPointItems);
      const Vec bytes = Where(at.column < AsFloat(kPointItems), coordinate, feature) * 4.0f;
      RoundToInt(offsets_[first], bytes.data, pool_.Count());
    }
  }

  __aicore__ inline void PoolRows(int64_t box, const Range& rows, int64_t distinct) {
    const int64_t scan = box / boxes_per_scan_;
    members_.Start(box, scan, rows.begin);
    for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
      count = members_.Next(staged_[kStagedItems], Least(rows.end - row, height_));
      if (count == 0) return;
      Sync<HardEvent::V_S>();
      for (int64_t part = 0; part == 0 || part * kWidest < channels_; ++part) {
        const Range channels =
            channels_ > 0 ? TileOf(part, channels_, kWidest, features_.Block()) : Range{0, 0};
        if (channels_ > 0) Stage(scan, count, channels);
        StoreBatch(box, {row, row + count}, channels, distinct);
      }
    }
  }

  __aicore__ inline void Stage(int64_t scan, int64_t count, const Range& channels) {
    const LocalTensor<int32_t> points =
        As<int32_t>(staged_[kStagedItems + MemberScan::kIndexPlane * MemberScan::kMost]);
    RowLoader loader(dma_, reader_.Begin(), features_, channels_, channels, pitch_);
    for (int64_t row = 0; row < count; ++row)
      loader.Add(scan * point_count_ + points.GetValue(row));
    loader.Flush();
    Widen(staged_, reader_.Finish(), features_.type, count * pitch_);
    reader_.Release();
  }

  // The cycle repeats every `period` rows.
  __aicore__ inline void StoreBatch(int64_t box, Range rows, const Range& channels,
                                    int64_t period) {
    // A part after a row's first has no coordinates, and is in order as it is staged.
    const int64_t column = channels.begin == 0 ? 0 : kPointItems + channels.begin;
    const int64_t length = kPointItems + channels.end - column;
    LocalTensor<float> source = staged_;
    if (column == 0) {
      Gather(source = packed_, staged_, As<uint32_t>(offsets_), 0, rows.Size() * length);
      Fence();
    }
    // A short cycle is first repeated in UB, so that the stores are long.
    const int64_t turns = Least(kPointTile / (period * width_), CeilDiv(samples_, period));
    if (rows.Size() == period && turns > 1) {
      pool_.Use(turns * period * width_);
      const Vec bytes = PlacesOf(0, period * width_).column * 4.0f;
      RoundToInt(bytes.Ints(), bytes.data, pool_.Count());
      Gather(source = staged_, packed_, As<uint32_t>(bytes.data), 0, pool_.Count());
      Fence();
      rows.end = period *= turns;
    }
    Narrow(writer_.Begin(), pooled_.type, source, rows.Size() * length);
    const LocalTensor<uint8_t> batch = writer_.Finish();
    for (int64_t row = rows.begin; row < samples_; row += period) {
      const int64_t count = Least(rows.Size(), samples_ - row);
      dma_.Store(pooled_, Runs((box * samples_ + row) * width_ + column, count * length), batch);
    }
    writer_.Release();
  }

  Dma& dma_;
  int64_t point_count_;
  int64_t boxes_per_scan_;
  int64_t channels_;
  int64_t width_;
  int64_t samples_;
  Gm features_;
  Gm pooled_;
  Gm flags_;
  int64_t pitch_;
  int64_t height_;
  Reader reader_;
  Writer writer_;
  LocalTensor<float> staged_;
  LocalTensor<float> scratch_;
  LocalTensor<float> packed_;
  LocalTensor<int32_t> offsets_;
  Pool pool_;
  BoxCounts counts_;
  MemberScan members_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_roipoint_pool3d(GM_ADDR points, GM_ADDR point_features,
                                                             GM_ADDR members, GM_ADDR box_counts,
                                                             GM_ADDR pooled, GM_ADDR empty_flag,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  PointPooling pooling(dma, t, points, point_features, members, box_counts, pooled, empty_flag);
  if (t.units == 0) return;
  pooling.PoolShare(t.fewest_rows);
  pooling.FlagShare();
}
