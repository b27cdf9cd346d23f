// Each point gets the key of its cell. Hash tables, sized by the points, then chain each point to
// the next of its cell; the keys are dealt among several, so that each is one thread's and fits its
// cache. The chains' first points, in order, are the voxels. Threads last follow the chains of a
// few voxels at a time, so that the output is written once, in order.
#include <algorithm>
#include <cinttypes>
#include <numeric>
#include <utility>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"
#include "cpu/tiles.h"
#include "cpu/writer.h"

namespace ms_ops {
namespace {

constexpr int32_t kNone = -1;

// The cells of up to kBlock points, along x, y and z. Off the grid, all three are kNone.
struct Cells {
  void WriteZyx(int count, int32_t* coors) const {
    for (int i = 0; i < count; ++i) {
      for (int axis = 0; axis < 3; ++axis) coors[3 * i + axis] = along[2 - axis][i];
    }
  }

  int32_t along[3][kBlock];
};

class Grid {
 public:
  explicit Grid(const Call& call) : points_(call.Input(0)) {
    // Python has checked this, unless the shapes were dynamic.
    if (points_.dim(1) < 3) {
      Fail("points must have shape (N, C) with C from 3 to %d, got (%" PRId64 ", %" PRId64 ")",
           INT32_MAX, points_.dim(0), points_.dim(1));
    }
    std::copy_n(call.RealList("voxel_size").begin(), 3, size_);
    std::copy_n(call.RealList("origin").begin(), 3, origin_);
    std::copy_n(call.IntList("grid_size").begin(), 3, sides_);
  }

  uint64_t volume() const { return uint64_t(sides_[0]) * sides_[1] * sides_[2]; }
  int32_t side(int axis) const { return sides_[axis]; }

  // The cells of the points `row(0)` to `row(count - 1)`.
  template <class Row>
  Cells Locate(int count, const Row& row) const {
    float xyz[3][kBlock];
    WithFloatType(points_, [&](auto tag) {
      const int64_t channels = points_.dim(1);
      for (int i = 0; i < count; ++i) {
        const auto* point = points_.as<decltype(tag)>() + row(i) * channels;
        for (int axis = 0; axis < 3; ++axis) xyz[axis][i] = static_cast<float>(point[axis]);
      }
    });
    for (float* values : xyz) std::fill_n(values + count, -count & (kLanes - 1), 0);
    Cells cells;
    for (int i = 0; i < count; i += kLanes) {
      const Ints x = Along(0, xyz[0] + i), y = Along(1, xyz[1] + i), z = Along(2, xyz[2] + i);
      const Ints outside = (x | y | z) < 0;
      simd::Store(cells.along[0] + i, x | outside);
      simd::Store(cells.along[1] + i, y | outside);
      simd::Store(cells.along[2] + i, z | outside);
    }
    return cells;
  }

  // Calls `body(first, count, cells)` on blocks that cover the points, in parallel.
  template <class Body>
  void ForEachBlock(const Body& body) const {
    ParallelFor(points_.dim(0), GrainFor(2), [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kBlock) {
        const int count = std::min<int64_t>(kBlock, end - first);
        body(first, count, Locate(count, [=](int i) { return first + i; }));
      }
    });
  }

 private:
  using Ints = simd::Ints<float>;
  static constexpr int kLanes = simd::kLanes<float>;

  // The cells of a vector of values along one axis, or kNone.
  MS_OPS_INLINE Ints Along(int axis, const float* values) const {
    const auto place = (simd::Load(values) - origin_[axis]) / size_[axis];
    // NaN fails both tests. A side may have no exact float, so it is compared as an integer.
    const Ints fits = (place >= 0) & (place < 0x1p31f);
    const Ints cell = simd::Convert<int32_t>(simd::KeepIf(fits, place));
    return cell | ~(fits & (cell < sides_[axis]));
  }

  Tensor points_;
  float size_[3], origin_[3];
  int32_t sides_[3];
};

// Spreads neighbouring cells over all the bits. Each step can be undone, so keys stay distinct.
template <class Key>
constexpr Key Scrambled(Key index) {
  constexpr int kBits = 8 * sizeof(Key);
  constexpr Key kOdd = Key(0x9e3779b97f4a7c15 >> (64 - kBits));
  index *= kOdd;
  return (index ^ index >> kBits / 2) * kOdd;
}

// No cell has the largest index.
template <class Key>
constexpr Key kNoKey = Scrambled(~Key{0});

// Each point's key, and then a vector of kNoKey.
template <class Key>
BulkVector<Key> KeysOf(const Grid& grid, int64_t points) {
  BulkVector<Key> keys(points + simd::kLanes<Key>);
  std::fill(keys.begin() + points, keys.end(), kNoKey<Key>);
  grid.ForEachBlock([&](int64_t first, int count, const Cells& cells) {
    Key* const block = &keys[first];
    const Key width = grid.side(0), height = grid.side(1);
    for (int i = 0; i < count; ++i) {
      const Key x = cells.along[0][i], y = cells.along[1][i], z = cells.along[2][i];
      const Key outside = cells.along[0][i] < 0 ? ~Key{0} : 0;
      block[i] = Scrambled<Key>(((z * height + y) * width + x) | outside);
    }
  });
  return keys;
}

// From keys to integers, by open addressing on the keys' high bits. It is at most half full.
template <class Key>
class HashTable {
 public:
  HashTable(int64_t most_keys, int32_t absent)
      : entries_(2 * most_keys + 1, Entry{kNoKey<Key>, absent}) {}

  void Prefetch(Key key) const { simd::Prefetch(entries_.data(), Home(key)); }

  // Stores the key's value, and returns the one that it had, or `absent`.
  int32_t Exchange(Key key, int32_t value) {
    uint64_t slot = Home(key);
    // One branch for a match and for a free entry, since which it will be cannot be predicted.
    while (std::min<Key>(entries_[slot].key ^ key, entries_[slot].key ^ kNoKey<Key>) != 0) {
      if (++slot == entries_.size()) slot = 0;
    }
    return std::exchange(entries_[slot], Entry{key, value}).value;
  }

 private:
  struct Entry {
    Key key;
    int32_t value;
  };

  uint64_t Home(Key key) const { return (key >> (8 * sizeof(Key) - 32)) * entries_.size() >> 32; }

  BulkVector<Entry> entries_;
};

// Voxel v holds the points `firsts[v]`, `next[firsts[v]]` and so on, up to a kNone.
struct Chains {
  BulkVector<int32_t> firsts, next;
};

// Lists the points on the grid whose keys' low bits, `mask`, are `part`. Returns their number.
template <class Key>
int32_t ListPart(const Key* keys, int64_t points, Key mask, Key part, int32_t* members) {
  int32_t* end = members;
  for (int64_t first = 0; first < points; first += simd::kLanes<Key>) {
    const auto some = simd::Load(keys + first);
    end = simd::AppendSetBits(end, simd::Bits(((some & mask) == part) & (some != kNoKey<Key>)),
                              first);
  }
  return end - members;
}

// Sets `next` and `is_first` for `count` points in rising order, which a kNone follows.
template <class Key>
void ChainPart(const Key* keys, const int32_t* members, int32_t count, int32_t* next,
               int8_t* is_first) {
  constexpr int kAhead = 12;
  // Going backwards, the table holds each cell's earliest member so far, by its place in the list.
  HashTable<Key> earliest(count, count);
  std::vector<int8_t> leads(int64_t{count} + 1, true);
  int8_t* const leading = leads.data();
  for (int32_t i = count - 1; i >= 0; --i) {
    earliest.Prefetch(keys[members[std::max(i - kAhead, 0)]]);
    const int32_t later = earliest.Exchange(keys[members[i]], i);
    next[members[i]] = members[later];
    leading[later] = false;
  }
  for (int32_t i = 0; i < count; ++i) is_first[members[i]] = leading[i];
}

template <class Key>
Chains ChainPoints(const Grid& grid, int64_t points, int64_t max_voxels) {
  constexpr int kLanes = simd::kLanes<int32_t>;
  // Each part reads all the keys, which bounds how many are worth having.
  constexpr int64_t kPartPoints = 1 << 14, kMostParts = 16;
  int64_t parts = 1;
  while (parts < kMostParts && parts * kPartPoints < points) parts *= 2;

  const BulkVector<Key> keys = KeysOf<Key>(grid, points);
  Chains chains;
  chains.next.resize(points);
  std::vector<int8_t> is_first(points + kLanes);
  ParallelFor(parts, 1, [&](int64_t begin, int64_t end) {
    const auto members = Scratch<int32_t>(points + simd::kAppendSlack);
    for (int64_t part = begin; part < end; ++part) {
      const int32_t count = ListPart<Key>(keys.data(), points, parts - 1, part, members.get());
      members[count] = kNone;
      ChainPart(keys.data(), members.get(), count, chains.next.data(), is_first.data());
    }
  });

  chains.firsts.resize(std::min(points, max_voxels) + simd::kAppendSlack);
  int32_t *const firsts = chains.firsts.data(), *end = firsts;
  for (int64_t first = 0; first < points && end - firsts < max_voxels; first += kLanes) {
    const auto flags = simd::Convert<int32_t>(simd::Load<int8_t, kLanes>(&is_first[first]));
    end = simd::AppendSetBits(end, simd::Bits(flags != 0), first);
  }
  chains.firsts.resize(std::min<int64_t>(end - firsts, max_voxels));
  return chains;
}

// Fills `count` voxels from `first`, at most kBlock. They advance together, a slot at a time, so
// that no load waits for another and no branch depends on a chain's length.
void FillVoxels(const Tensor& points, const Chains& chains, int64_t first, int count,
                int64_t max_points, char* voxels, int32_t* num_points) {
  const int64_t point_bytes = points.dim(1) * points.item_bytes;
  const int64_t voxel_bytes = max_points * point_bytes;
  const char* source = points.as<char>();
  const int32_t* nexts = chains.next.data();
  std::memset(voxels, 0, count * voxel_bytes);
  int32_t open_voxels[kBlock], their_points[kBlock];
  std::iota(open_voxels, open_voxels + count, 0);
  std::copy_n(&chains.firsts[first], count, their_points);
  for (int64_t slot = 0; slot < max_points && count > 0; ++slot) {
    int still_open = 0;
    for (int i = 0; i < count; ++i) {
      const int32_t voxel = open_voxels[i], point = their_points[i], next = nexts[point];
      CopyShort(voxels + voxel * voxel_bytes + slot * point_bytes, source + point * point_bytes,
                point_bytes);
      simd::Prefetch(source, next * point_bytes);
      simd::Prefetch(nexts, next);
      num_points[voxel] = slot + 1;
      open_voxels[still_open] = voxel;
      their_points[still_open] = next;
      still_open += next != kNone;
    }
    count = still_open;
  }
}

void WriteVoxels(const Grid& grid, const Tensor& points, const Chains& chains, const Tensor& voxels,
                 int32_t* coors, int32_t* num_points) {
  constexpr int64_t kStagedBytes = 24 << 10;
  const int64_t voxel_bytes = voxels.size(1, 3) * voxels.item_bytes;
  const int64_t step = std::clamp<int64_t>(kStagedBytes / voxel_bytes, 1, kBlock);
  ParallelFor(voxels.dim(0), GrainFor(10 + 0.05 * voxel_bytes), [&](int64_t begin, int64_t end) {
    const Writer writer(voxels);
    const bool stages = writer.streams() && voxel_bytes <= kStagedBytes;
    const Tile<char> staged(stages ? kStagedBytes : 0);
    for (int64_t first = begin; first < end; first += step) {
      const int count = std::min(step, end - first);
      grid.Locate(count, [&](int i) { return chains.firsts[first + i]; })
          .WriteZyx(count, coors + 3 * first);
      char* target = voxels.as<char>() + first * voxel_bytes;
      FillVoxels(points, chains, first, count, voxels.dim(1), stages ? staged.data() : target,
                 num_points + first);
      if (stages) writer.Copy(target, staged.data(), count * voxel_bytes);
    }
  });
}

// Calls `body` with the rows [begin, end) of an output, as a tensor.
template <class Body>
void WithRows(Tensor tensor, int64_t begin, int64_t end, const Body& body) {
  std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.rank);
  shape[0] = end - begin;
  tensor.data = tensor.as<char>() + begin * tensor.size(1, tensor.rank) * tensor.item_bytes;
  tensor.shape = shape.data();
  body(tensor);
}

}  // namespace

MS_OPS_KERNEL(dynamic_voxelization) {
  int32_t* coors = call.Output(0).as<int32_t>();
  Grid(call).ForEachBlock([=](int64_t first, int count, const Cells& cells) {
    cells.WriteZyx(count, coors + 3 * first);
  });
}

MS_OPS_KERNEL(voxelization) {
  const Grid grid(call);
  const Tensor points = call.Input(0);
  const Tensor voxels = call.Output(0), coors = call.Output(1), num_points = call.Output(2);
  const auto chain = grid.volume() <= UINT32_MAX ? ChainPoints<uint32_t> : ChainPoints<uint64_t>;
  const Chains chains = chain(grid, points.dim(0), call.Int("max_voxels"));
  const int64_t count = chains.firsts.size();
  *call.Output(3).as<int32_t>() = count;
  WithRows(voxels, 0, count, [&](const Tensor& used) {
    WriteVoxels(grid, points, chains, used, coors.as<int32_t>(), num_points.as<int32_t>());
  });
  if (!call.Int("padded")) return;
  for (const auto& [output, byte] : {std::pair{voxels, 0}, {coors, 0xff}, {num_points, 0}}) {
    WithRows(output, count, output.dim(0),
             [byte = byte](const Tensor& spare) { FillBytes(spare, byte); });
  }
}

}  // namespace ms_ops
