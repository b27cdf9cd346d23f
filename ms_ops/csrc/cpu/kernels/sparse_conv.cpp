// A thread takes a tile of output rows, whose sums stay in its cache. For each offset it lists the
// tile's pairs, and multiplies their input rows, where they lie, by that offset's matrix. No other
// thread has those rows, so there are no atomics. The gradient to the features is the same, along
// the other table and with the matrices transposed.
//
// The weight's gradient is a sum over all pairs. The rows are cut into parts by their number alone,
// a thread sums one offset over one part, and the parts are added in order.
#include <algorithm>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/sparse/column_sums.h"
#include "cpu/sparse/products.h"
#include "cpu/tiles.h"

namespace ms_ops {
namespace {

constexpr int kMostTileRows = 512;
constexpr int64_t kTileBytes = 96 << 10;
constexpr double kMulAddNs = 0.01;

template <class W>
int64_t InWholeVectors(int64_t columns) {
  return CeilDiv(columns, simd::kLanes<W>) * simd::kLanes<W>;
}

template <class W>
MS_OPS_INLINE void PrefetchRow(const W* row, int64_t length) {
  for (int64_t i = 0; i < length; i += simd::kLineBytes / sizeof(W)) simd::Prefetch(row, i);
}

// A matrix `[depth][columns]` for each offset, cut into panels that each lie in one piece. Zeros
// pad the columns to whole vectors.
template <class W>
class Matrices {
 public:
  // From `weight[O][K][C]`, for rows of C values, or of O if `transposed`.
  Matrices(const Tensor& weight, bool transposed)
      : offsets(weight.size(1, weight.rank - 1)),
        depth(weight.dim(transposed ? 0 : -1)),
        columns(weight.dim(transposed ? -1 : 0)),
        width(InWholeVectors<W>(columns)),
        values_(offsets * depth * width) {
    const Reals<W> given(weight);
    const int64_t channels = weight.dim(-1);
    const int64_t row_step = transposed ? offsets * channels : 1;
    const int64_t column_step = transposed ? 1 : offsets * channels;
    ParallelFor(offsets, GrainFor(depth * width), [&](int64_t begin, int64_t end) {
      for (int64_t offset = begin; offset < end; ++offset) {
        W* target = values_.data() + offset * depth * width;
        for (int64_t first = 0; first < width; first += kPanelColumns<W>) {
          const int64_t last = std::min(width, first + kPanelColumns<W>);
          for (int64_t row = 0; row < depth; ++row) {
            const W* source = given.data() + offset * channels + row * row_step;
            for (int64_t j = first; j < last; ++j)
              *target++ = j < columns ? source[j * column_step] : 0;
          }
        }
      }
    });
  }

  const W* Panel(int64_t offset, int64_t first_column) const {
    return values_.data() + (offset * width + first_column) * depth;
  }

  const int64_t offsets, depth, columns, width;

 private:
  Tile<W> values_;
};

using TilePairs = Pairs<kMostTileRows>;

// Adds the products of kRows pairs, from pair `first`, to their rows of `sums`.
template <int kRows, class W>
MS_OPS_INLINE void AddPairs(const W* inputs, const Matrices<W>& matrices, int64_t offset,
                            const TilePairs& pairs, int first, W* sums) {
  const int64_t depth = matrices.depth, width = matrices.width;
  const W* rows[kRows];
  for (int r = 0; r < kRows; ++r) rows[r] = inputs + pairs.rows[first + r] * depth;
  const int32_t* outputs = pairs.columns + first;
  for (int64_t column = 0; column < width; column += kPanelColumns<W>) {
    const W* panel = matrices.Panel(offset, column);
    WithPanelVectors((width - column) / simd::kLanes<W>, [&](auto vectors) {
      constexpr int kVectors = decltype(vectors)::value;
      AddProducts<kRows, kVectors, W>(
          depth, [&](int r) { return sums + outputs[r] * width + column; },
          [&](int r, int64_t i) { return rows[r][i]; },
          [&](int64_t i) { return panel + i * kVectors * simd::kLanes<W>; });
    });
  }
}

// `sums` has one more row than the tile, which takes the pairs that fill up the last block.
template <int kRows, class W>
void AddOffset(const W* inputs, const Matrices<W>& matrices, int64_t offset, TilePairs& pairs,
               W* sums, int spare_row) {
  if (pairs.count == 0) return;
  std::fill_n(pairs.rows + pairs.count, 2 * kRows, pairs.rows[pairs.count - 1]);
  std::fill_n(pairs.columns + pairs.count, 2 * kRows, spare_row);
  int first = 0;
  for (; pairs.count - first > kRows / 2; first += kRows) {
    for (int r = kRows; r < 2 * kRows; ++r) {
      PrefetchRow(inputs + pairs.rows[first + r] * matrices.depth, matrices.depth);
    }
    AddPairs<kRows>(inputs, matrices, offset, pairs, first, sums);
  }
  if (first < pairs.count) AddPairs<kRows / 2>(inputs, matrices, offset, pairs, first, sums);
}

// `bias` may be null.
template <class W>
void Convolve(const W* inputs, const Matrices<W>& matrices, const W* bias, const Indices& table,
              bool mirrored, const Tensor& result) {
  const int64_t rows = result.dim(0), offsets = matrices.offsets;
  const int64_t columns = matrices.columns, width = matrices.width;
  std::vector<W> start(width);
  if (bias != nullptr) std::copy_n(bias, columns, start.begin());
  const int64_t fitting =
      std::min<int64_t>(kTileBytes / (width * sizeof(W)), rows / (8 * NumThreads()));
  const int tile_rows = std::clamp<int64_t>(fitting, 64, kMostTileRows) / 16 * 16;
  // A narrow panel needs more rows to keep the multipliers busy.
  const auto add_offset = width < kPanelColumns<W> ? AddOffset<8, W> : AddOffset<6, W>;
  const double tile_ns = tile_rows * offsets * (1 + kMulAddNs * matrices.depth * width);
  ParallelFor(CeilDiv(rows, tile_rows), GrainFor(tile_ns), [&](int64_t first, int64_t last) {
    const Tile<W> tile((tile_rows + 1) * width);
    W* sums = tile.data();
    TilePairs pairs;
    for (int64_t begin = first * tile_rows; begin < last * tile_rows; begin += tile_rows) {
      const int count = std::min<int64_t>(tile_rows, rows - begin);
      for (int row = 0; row <= count; ++row) {
        for (int64_t j = 0; j < width; j += simd::kLanes<W>) {
          simd::Store(sums + row * width + j, simd::Load(&start[j]));
        }
      }
      for (int64_t offset = 0; offset < offsets; ++offset) {
        pairs.Find(table.data() + (mirrored ? offsets - 1 - offset : offset) * rows + begin, count);
        add_offset(inputs, matrices, offset, pairs, sums, count);
      }
      const int rows_at_once = width == columns ? count : 1;
      for (int row = 0; row < count; row += rows_at_once) {
        WriteValues(sums + row * width, rows_at_once * columns, result, (begin + row) * columns);
      }
    }
  });
}

// Adds up `sums[channels][width]`, the outer products of pairs of an input row and a gradient's.
// The rows of a few pairs are copied side by side first, since each is then read many times.
template <class W>
class OuterProducts {
 public:
  OuterProducts(int64_t channels, int64_t columns)
      : channels_(channels),
        columns_(columns),
        width_(InWholeVectors<W>(columns)),
        inputs_(kMostPairs * channels),
        grads_(kMostPairs * width_) {
    std::fill_n(grads_.data(), kMostPairs * width_, 0);
  }

  void Add(const W* input, const W* grad, W* sums) {
    Copy(input, channels_, inputs_.data() + count_ * channels_);
    for (int64_t first = 0; first < columns_; first += kPanelColumns<W>) {
      const int64_t panel = std::min(kPanelColumns<W>, width_ - first);
      Copy(grad + first, std::min(panel, columns_ - first),
           grads_.data() + first * kMostPairs + count_ * panel);
    }
    if (++count_ == kMostPairs) Flush(sums);
  }

  void Flush(W* sums) {
    for (int64_t c = 0; c < channels_;) {
      // Blocks of six and four cover any even number of channels, and both keep the pipeline full.
      const int64_t left = channels_ - c;
      if (left >= 6 && left != 8) {
        c += AddChannels<6>(c, sums);
      } else {
        c += left >= 4 ? AddChannels<4>(c, sums) : AddChannels<1>(c, sums);
      }
    }
    count_ = 0;
  }

 private:
  static constexpr int kMostPairs = 48;

  MS_OPS_INLINE static void Copy(const W* source, int64_t count, W* target) {
    int64_t i = 0;
    for (; i + simd::kLanes<W> <= count; i += simd::kLanes<W>) {
      simd::Store(target + i, simd::Load(simd::Opaque(source) + i));
    }
    for (; i < count; ++i) target[i] = simd::Opaque(source)[i];
  }

  template <int kRows>
  int AddChannels(int64_t first, W* sums) const {
    const int64_t channels = channels_, width = width_;
    const W* inputs = inputs_.data() + first;
    for (int64_t column = 0; column < width; column += kPanelColumns<W>) {
      const W* panel = grads_.data() + column * kMostPairs;
      WithPanelVectors((width - column) / simd::kLanes<W>, [&](auto vectors) {
        constexpr int kVectors = decltype(vectors)::value;
        AddProducts<kRows, kVectors, W>(
            count_, [&](int r) { return sums + (first + r) * width + column; },
            [&](int r, int64_t i) { return inputs[i * channels + r]; },
            [&](int64_t i) { return panel + i * kVectors * simd::kLanes<W>; });
      });
    }
    return kRows;
  }

  const int64_t channels_, columns_, width_;
  int count_ = 0;
  Tile<W> inputs_, grads_;
};

template <class W>
void WeightGradient(const W* inputs, const W* grad, const Indices& sources, int64_t rows,
                    const Tensor& result) {
  constexpr int64_t kLeastPartRows = 4096, kMostParts = 16, kAhead = 6;
  const int64_t columns = result.dim(0), channels = result.dim(-1);
  const int64_t offsets = result.size(1, result.rank - 1), width = InWholeVectors<W>(columns);
  const int64_t parts = std::clamp<int64_t>(rows / kLeastPartRows, 1, kMostParts);
  const int64_t part_rows = CeilDiv(rows, parts), matrix = channels * width;
  BulkVector<W> all_sums(parts * offsets * matrix);
  const double unit_ns = part_rows * (1 + kMulAddNs * matrix);
  ParallelFor(parts * offsets, GrainFor(unit_ns), [&](int64_t first, int64_t last) {
    OuterProducts<W> products(channels, columns);
    const Tile<W> sums(matrix);
    TilePairs pairs;
    for (int64_t unit = first; unit < last; ++unit) {
      const int64_t part = unit / offsets, end = std::min(rows, (part + 1) * part_rows);
      std::fill_n(sums.data(), matrix, 0);
      for (int64_t begin = part * part_rows; begin < end; begin += kMostTileRows) {
        pairs.Find(sources.data() + unit % offsets * rows + begin,
                   std::min<int64_t>(kMostTileRows, end - begin));
        const auto input = [&](int i) { return inputs + pairs.rows[i] * channels; };
        const auto arriving = [&](int i) { return grad + (begin + pairs.columns[i]) * columns; };
        for (int i = 0; i < pairs.count; ++i) {
          if (i + kAhead < pairs.count) {
            PrefetchRow(input(i + kAhead), channels);
            PrefetchRow(arriving(i + kAhead), columns);
          }
          products.Add(input(i), arriving(i), sums.data());
        }
      }
      products.Flush(sums.data());
      std::copy_n(sums.data(), matrix, &all_sums[unit * matrix]);
    }
  });
  ParallelFor(offsets, GrainFor((0.3 * parts + 1) * matrix), [&](int64_t first, int64_t last) {
    std::vector<W> line(channels);
    for (int64_t offset = first; offset < last; ++offset) {
      W* sums = &all_sums[offset * matrix];
      for (int64_t part = 1; part < parts; ++part) {
        for (int64_t i = 0; i < matrix; ++i) sums[i] += sums[part * offsets * matrix + i];
      }
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t c = 0; c < channels; ++c) line[c] = sums[c * width + j];
        WriteValues(line.data(), channels, result, (j * offsets + offset) * channels);
      }
    }
  });
}

// What both kernels are given.
struct Layer {
  explicit Layer(const Call& call)
      : features(call.Input(0)),
        weight(call.Input(1)),
        bias(call.Input(2)),
        biased(call.Int("biased")),
        sources(call.Input(3), -1, features.dim(0)),
        targets(call.Input(4), -1, call.Input(3).dim(1)) {
    // Python has checked this, unless the shapes were dynamic.
    if (weight.size() == 0) Fail("weight must have at least one input and one output channel");
  }

  Tensor features, weight, bias;
  bool biased;
  Indices sources, targets;
};

}  // namespace

MS_OPS_KERNEL(sparse_conv) {
  const Layer layer(call);
  WithRealType({layer.features, layer.weight}, [&](auto real) {
    using W = decltype(real);
    const Reals<W> features(layer.features);
    const Matrices<W> matrices(layer.weight, false);
    std::vector<W> buffer(matrices.columns);
    const W* bias =
        layer.biased ? ReadValues(layer.bias, 0, buffer.size(), buffer.data()) : nullptr;
    Convolve(features.data(), matrices, bias, layer.sources, false, call.Output(0));
  });
}

MS_OPS_KERNEL(sparse_conv_grad) {
  const Layer layer(call);
  const Tensor arriving = call.Input(5);
  WithRealType({layer.features, layer.weight}, [&](auto real) {
    using W = decltype(real);
    const Reals<W> features(layer.features), grad(arriving);
    Convolve<W>(grad.data(), Matrices<W>(layer.weight, true), nullptr, layer.targets,
                call.Int("mirrored"), call.Output(0));
    WeightGradient(features.data(), grad.data(), layer.sources, arriving.dim(0), call.Output(1));
    if (layer.biased) {
      WriteValues(SumColumns<W>(arriving).data(), arriving.dim(1), call.Output(2), 0);
    } else {
      FillBytes(call.Output(2), 0);
    }
  });
}

}  // namespace ms_ops
