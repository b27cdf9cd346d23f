// Each output row walks its window, and each input row the windows that hold it. So threads take
// ranges of rows, and only read each other's.
#include <algorithm>
#include <limits>
#include <vector>

#include "cpu/tiles.h"

namespace ms_ops {
namespace {

struct Windows {
  explicit Windows(const Call& call)
      : offsets(call.Input(1).dim(0)),
        inputs(call.Input(0).dim(0)),
        outputs(call.Input(1).dim(1)),
        channels(call.Input(0).dim(1)),
        sources(call.Input(1), -1, inputs),
        targets(call.Input(2), -1, outputs) {}

  int64_t grain() const { return GrainFor(offsets * (1 + 0.1 * channels)); }

  int64_t offsets, inputs, outputs, channels;
  Indices sources, targets;
};

}  // namespace

MS_OPS_KERNEL(sparse_max_pool) {
  const Windows windows(call);
  const int64_t channels = windows.channels;
  WithRealType({call.Input(0)}, [&](auto real) {
    using W = decltype(real);
    const Reals<W> features(call.Input(0));
    ParallelFor(windows.outputs, windows.grain(), [&, channels](int64_t begin, int64_t end) {
      std::vector<W> maxima(channels);
      for (int64_t output = begin; output < end; ++output) {
        W* __restrict best = maxima.data();
        // Unsigned, so that -1 stands after every row.
        uint32_t* __restrict winners = call.Output(1).as<uint32_t>() + output * channels;
        std::fill_n(best, channels, -std::numeric_limits<W>::infinity());
        std::fill_n(winners, channels, -1);
        for (int64_t offset = 0; offset < windows.offsets; ++offset) {
          const int32_t row = windows.sources[offset * windows.outputs + output];
          if (row < 0) continue;
          const W* values = features.data() + row * channels;
          for (int64_t c = 0; c < channels; ++c) {
            const W value = values[c];
            const bool wins =
                (value > best[c]) | ((value == best[c]) & (uint32_t(row) < winners[c]));
            best[c] = wins ? value : best[c];
            winners[c] = wins ? row : winners[c];
          }
        }
        WriteValues(best, channels, call.Output(0), output * channels);
      }
    });
  });
}

MS_OPS_KERNEL(sparse_max_pool_grad) {
  const Windows windows(call);
  const int64_t channels = windows.channels;
  const int32_t* all_winners = call.Input(3).as<int32_t>();
  const Tensor result = call.Output(0);
  WithRealType({result}, [&](auto real) {
    using W = decltype(real);
    const Reals<W> grad(call.Input(4));
    ParallelFor(windows.inputs, windows.grain(), [&, channels](int64_t begin, int64_t end) {
      std::vector<W> sums(channels);
      for (int32_t row = begin; row < end; ++row) {
        std::fill(sums.begin(), sums.end(), 0);
        for (int64_t offset = 0; offset < windows.offsets; ++offset) {
          const int32_t output = windows.targets[offset * windows.inputs + row];
          if (output < 0) continue;
          const int32_t* winners = all_winners + output * channels;
          const W* arriving = grad.data() + output * channels;
          for (int64_t c = 0; c < channels; ++c) {
            const W share = arriving[c];
            sums[c] += winners[c] == row ? share : 0;
          }
        }
        WriteValues(sums.data(), channels, result, row * channels);
      }
    });
  });
}

}  // namespace ms_ops
