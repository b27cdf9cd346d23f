// Sums over the rows run in double, and the variance is taken about the mean, in a second pass. One
// more pass normalises, adds the residual and applies the ReLU. The gradient has two passes: the
// sums, which are also the gradients to beta and gamma, and then the rows.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/sparse/column_sums.h"

namespace ms_ops {
namespace {

template <class W>
std::vector<W> ValuesOf(const Tensor& tensor) {
  const Reals<W> values(tensor);
  return std::vector<W>(values.data(), values.data() + tensor.size());
}

void Write(const std::vector<double>& values, const Tensor& tensor, int64_t offset = 0) {
  WriteValues(values.data(), values.size(), tensor, offset);
}

// Calls `make_body()(begin, count, room)` on every block of rows, with room for a block's values.
template <class W, class MakeBody>
void ForEachBlock(int64_t rows, int64_t channels, const MakeBody& make_body) {
  const int64_t block = BlockRows(channels);
  ParallelFor(rows, GrainFor(0.3 * channels + 2), [&](int64_t begin, int64_t end) {
    const auto body = make_body();
    const auto room = Scratch<W>(block * channels);
    for (int64_t row = begin; row < end; row += block) {
      body(row, std::min(block, end - row), room.get());
    }
  });
}

// Reads blocks of the gradient as it is behind the ReLU.
template <class W>
class PassedGradient {
 public:
  explicit PassedGradient(const Call& call)
      : channels_(call.Input(0).dim(1)),
        relu_(call.Int("relu")),
        normed_(call.Input(6), channels_),
        grad_(call.Input(8), channels_),
        buffer_(Scratch<W>(BlockRows(channels_) * channels_)) {}

  const W* operator()(int64_t begin, int64_t count) const {
    const W* grad = grad_(begin, count);
    if (!relu_) return grad;
    const W* normed = normed_(begin, count);
    W* __restrict passed = buffer_.get();
    for (int64_t i = 0; i < count * channels_; ++i) {
      const W arriving = grad[i];
      passed[i] = normed[i] > 0 ? arriving : 0;
    }
    return passed;
  }

 private:
  int64_t channels_;
  bool relu_;
  RowReader<W> normed_, grad_;
  std::unique_ptr<W[]> buffer_;
};

template <class W>
void Normalise(const Call& call) {
  const Tensor features = call.Input(0), normed = call.Output(0);
  const int64_t rows = features.dim(0), channels = features.dim(1);
  std::vector<double> running_mean = ValuesOf<double>(call.Input(3)), mean = running_mean;
  std::vector<double> running_variance = ValuesOf<double>(call.Input(4)),
                      variance = running_variance;
  if (call.Int("training") && rows > 0) {
    mean = SumColumns<W>(features);
    for (double& each : mean) each /= rows;
    const std::vector<double> squares =
        SumColumns<W>(features, [centres = mean.data()](double value, int64_t c) {
          return (value - centres[c]) * (value - centres[c]);
        });
    const double kept = call.Real("momentum");
    for (int64_t c = 0; c < channels; ++c) {
      variance[c] = squares[c] / rows;
      const double unbiased = squares[c] / std::max<int64_t>(rows - 1, 1);
      running_mean[c] = kept * running_mean[c] + (1 - kept) * mean[c];
      running_variance[c] = kept * running_variance[c] + (1 - kept) * unbiased;
    }
  }
  const double eps = call.Real("eps");
  std::vector<double> scale(channels);
  std::vector<W> factor = ValuesOf<W>(call.Input(1));
  for (int64_t c = 0; c < channels; ++c) {
    scale[c] = 1 / std::sqrt(variance[c] + eps);
    factor[c] *= scale[c];
  }
  Write(running_mean, call.Output(1));
  Write(running_variance, call.Output(2));
  Write(mean, call.Output(3));
  Write(scale, call.Output(3), channels);

  const std::vector<W> centre(mean.begin(), mean.end()), beta = ValuesOf<W>(call.Input(2));
  const bool added = call.Int("added"), relu = call.Int("relu");
  ForEachBlock<W>(rows, channels, [&] {
    return [&, channels, read = RowReader<W>(features, channels),
            read_residual = RowReader<W>(call.Input(5), channels)](int64_t begin, int64_t count,
                                                                   W* __restrict result) {
      const W* values = read(begin, count);
      const int64_t size = count * channels;
      for (int64_t at = 0; at < size; at += channels) {
        for (int64_t c = 0; c < channels; ++c) {
          result[at + c] = (values[at + c] - centre[c]) * factor[c] + beta[c];
        }
      }
      if (added) {
        const W* residual = read_residual(begin, count);
        for (int64_t i = 0; i < size; ++i) result[i] += residual[i];
      }
      if (relu) {
        for (int64_t i = 0; i < size; ++i) result[i] = result[i] < 0 ? 0 : result[i];
      }
      WriteValues(result, size, normed, begin * channels);
    };
  });
}

template <class W>
void Differentiate(const Call& call) {
  const Tensor features = call.Input(0);
  const int64_t rows = features.dim(0), channels = features.dim(1);
  const std::vector<W> statistics = ValuesOf<W>(call.Input(7));
  const W *centre = statistics.data(), *scale = centre + channels;

  // The sums of the gradient, and then those of its products with the standardised values.
  const std::vector<double> sums = SumOverRows(rows, channels, 2 * channels, [&] {
    return [=, read = RowReader<W>(features, channels), read_grad = PassedGradient<W>(call)](
               int64_t begin, int64_t count, double* __restrict sums) {
      const W *values = read(begin, count), *grad = read_grad(begin, count);
      for (int64_t at = 0; at < count * channels; at += channels) {
        for (int64_t c = 0; c < channels; ++c) sums[c] += grad[at + c];
        for (int64_t c = 0; c < channels; ++c) {
          sums[channels + c] += grad[at + c] * ((values[at + c] - centre[c]) * scale[c]);
        }
      }
    };
  });
  WriteValues(sums.data() + channels, channels, call.Output(1), 0);
  WriteValues(sums.data(), channels, call.Output(2), 0);

  const bool training = call.Int("training"), added = call.Int("added");
  if (!added) FillBytes(call.Output(3), 0);
  std::vector<W> factor = ValuesOf<W>(call.Input(1)), means(2 * channels);
  for (int64_t c = 0; c < channels; ++c) factor[c] *= scale[c];
  for (int64_t i = 0; i < 2 * channels; ++i) means[i] = sums[i] / std::max<int64_t>(rows, 1);
  const Tensor to_features = call.Output(0), to_residual = call.Output(3);
  ForEachBlock<W>(rows, channels, [&] {
    return
        [&, channels, read = RowReader<W>(features, channels), read_grad = PassedGradient<W>(call)](
            int64_t begin, int64_t count, W* __restrict result) {
          const W *values = read(begin, count), *grad = read_grad(begin, count);
          const int64_t size = count * channels;
          for (int64_t at = 0; at < size; at += channels) {
            for (int64_t c = 0; c < channels; ++c) {
              // In training, a row also moves the mean and the variance.
              const W standard = (values[at + c] - centre[c]) * scale[c];
              const W indirect = means[c] + standard * means[channels + c];
              result[at + c] = (grad[at + c] - (training ? indirect : 0)) * factor[c];
            }
          }
          WriteValues(result, size, to_features, begin * channels);
          if (added) WriteValues(grad, size, to_residual, begin * channels);
        };
  });
}

}  // namespace

MS_OPS_KERNEL(sparse_batch_norm) {
  WithRealType({call.Output(3)}, [&](auto real) { Normalise<decltype(real)>(call); });
}

MS_OPS_KERNEL(sparse_batch_norm_grad) {
  WithRealType({call.Input(7)}, [&](auto real) { Differentiate<decltype(real)>(call); });
}

}  // namespace ms_ops
