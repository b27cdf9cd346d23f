// site_coors: the coordinates of a list's distinct keys, then rows of -1, and their count. A unit
// is a tile of places. It counts the distinct keys before its tile, to know where its own go, and
// puts a row of -1 for each of its other places, from the output's end backwards.
#include "../common/compact.h"
#include "../common/masks.h"
#include "../common/site_list.h"
#include "divide.h"

namespace ms_ops {

template <typename Tiling>
class SiteDecoder {
 public:
  static constexpr int64_t kStep = 1024;

  __aicore__ inline SiteDecoder(Dma& dma, const Tiling& t, GM_ADDR list, Writer& writer)
      : t_(t),
        list_(list, t.rows, t.digits),
        writer_(writer),
        reader_(dma, kCountStep * 4),
        packer_(kCountStep),
        scratch_(Allocate<int32_t>(kCountStep)),
        coors_(Allocate<int32_t>(kMostSiteAxes * kStep)),
        interleaving_(Allocate<int32_t>(kMostSiteAxes * kStep)),
        bits_(Allocate<uint8_t>(kCountStep / 8)) {
    StridedTable(interleaving_, scratch_, t.axes * kStep, 0, kStep * 4).Every(t.axes, 4);
  }

  __aicore__ inline int64_t DistinctBefore(int64_t end) {
    int64_t distinct = 0;
    if (end > 0) reader_.Request(list_.words, Marks(0, end));
    for (int64_t first = 0; first < end; first += kCountStep) {
      const int64_t count = Marks(first, end).count;
      const LocalTensor<float> marks = As<float>(reader_.Take());
      if (first + count < end) reader_.Request(list_.words, Marks(first + count, end));
      MarkWhere(bits_, marks, CMPMODE::GT, 0.0f, count);
      distinct += packer_.Pack(As<float>(scratch_), marks, bits_, count);
      reader_.Release();
    }
    return distinct;
  }

  // Stores the distinct keys of up to `kStep` places from `row` on, and returns how many they are.
  __aicore__ inline int64_t Store(const Gm& sites, int64_t row, int64_t first, int64_t count) {
    const auto planes = As<int32_t>(reader_.Read(list_.words, list_.At(first, count, kStep)));
    MarkWhere(bits_, As<float>(planes[list_.MarkPlane() * kStep]), CMPMODE::GT, 0.0f, count);
    int64_t found = 0;
    for (int64_t axis = t_.axes - 1; axis >= 0; --axis) {
      const int64_t digit = t_.digit_of[axis];
      if (axis + 1 == t_.axes || t_.digit_of[axis + 1] != digit) {
        found = packer_.Pack(Coors(axis), planes[digit * kStep], bits_, count);
      }
      if (found > 0 && axis > 0 && t_.digit_of[axis - 1] == digit) {
        Divide(Coors(axis - 1), Coors(axis), scratch_, t_.sides[axis], found);
      }
    }
    reader_.Release();
    if (found == 0) return 0;
    GatherAll(As<int32_t>(writer_.Begin()), coors_, interleaving_, found * t_.axes);
    writer_.Write(sites, Runs(row * t_.axes, found * t_.axes));
    return found;
  }

 private:
  static constexpr int64_t kCountStep = 8192;

  __aicore__ inline Runs Marks(int64_t first, int64_t end) const {
    return Runs(list_.MarkPlane() * list_.size + first, Least(end - first, kCountStep));
  }
  __aicore__ inline LocalTensor<int32_t> Coors(int64_t axis) const { return coors_[axis * kStep]; }

  const Tiling& t_;
  SiteList list_;
  Writer& writer_;
  Reader reader_;
  Packer packer_;
  LocalTensor<int32_t> scratch_;
  LocalTensor<int32_t> coors_;  // A plane for each axis.
  LocalTensor<int32_t> interleaving_;
  Bits bits_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_site_coors(GM_ADDR indices_list, GM_ADDR sites,
                                                        GM_ADDR count, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  using Decoder = SiteDecoder<decltype(t)>;
  Dma dma;
  Writer writer(dma, kMostSiteAxes * Decoder::kStep * 4);
  Decoder decoder(dma, t, indices_list, writer);
  if (t.units == 0) return;

  const Gm target(sites, t.rows * t.axes, kInt32);
  const Range tile = TileWithin(GetBlockIdx(), t.rows, t.places_tile);
  int64_t row = decoder.DistinctBefore(tile.begin);
  const int64_t spare_end = t.rows - (tile.begin - row);
  for (int64_t first = tile.begin; first < tile.end; first += Decoder::kStep) {
    row += decoder.Store(target, row, first, Least(tile.end - first, Decoder::kStep));
  }
  const int64_t spare_begin = t.rows - (tile.end - row);
  writer.Fill(target, {spare_begin * t.axes, spare_end * t.axes}, -1);
  if (tile.end == t.rows) writer.Fill(Gm(count, 1, kInt32), {0, 1}, row);
}
