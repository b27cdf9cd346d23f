// The probes' CPU kernels.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/kernel.h"

namespace ms_ops {
namespace {

using Values = Reals<double>;

// Writes the first values of a floating-point output, in its own type.
void Store(const std::vector<double>& values, const Tensor& output) {
  WithFloatType(output, [&](auto tag) {
    using T = decltype(tag);
    for (size_t i = 0; i < values.size(); ++i) output.as<T>()[i] = T(Wide<T>(values[i]));
  });
}

}  // namespace

MS_OPS_KERNEL(probe_select) {
  const Values values(call.Input(0));
  const int64_t columns = call.Input(0).dim(1);
  std::vector<double> rows;
  int32_t count = 0;
  for (int64_t n = 0; n < call.Input(0).dim(0); ++n) {
    if (!(values[n * columns] > call.Real("threshold"))) continue;
    rows.insert(rows.end(), values.data() + n * columns, values.data() + (n + 1) * columns);
    call.Output(2).as<int32_t>()[count++] = n;
  }
  *call.Output(0).as<int32_t>() = count;
  Store(rows, call.Output(1));
}

MS_OPS_KERNEL(probe_select_grad) {
  const Values grad(call.Input(3));
  const int64_t columns = call.Input(0).dim(1), count = *call.Input(1).as<int32_t>();
  std::vector<double> found(call.Output(0).size());
  for (int64_t i = 0; i < count * columns; ++i) {
    found.at(call.Input(2).as<int32_t>()[i / columns] * columns + i % columns) = grad[i];
  }
  Store(found, call.Output(0));
}

MS_OPS_KERNEL(probe_measure) {
  const Values values(call.Input(0)), bias(call.Input(1));
  const int64_t rows = call.Input(0).dim(0), width = call.Input(0).dim(1);
  std::vector<double> scaled(values.data(), values.data() + rows * width), length(rows);
  for (int64_t n = 0; n < rows; ++n) {
    length[n] = bias[n];
    for (int64_t w = 0; w < width; ++w) length[n] = std::hypot(length[n], values[n * width + w]);
    length[n] = std::abs(length[n]);
  }
  if (call.Int("use_scale")) {
    const Values scale(call.Input(2));
    for (int64_t i = 0; i < rows * width; ++i) scaled[i] *= scale[i % width];
  }
  Store(scaled, call.Output(0));
  Store(length, call.Output(1));
  Store({double(width)}, call.Output(2));
}

MS_OPS_KERNEL(probe_measure_grad) {
  const Values values(call.Input(0)), bias(call.Input(1)), length(call.Input(3));
  const Values grad_scaled(call.Input(4)), grad_length(call.Input(5));
  const int64_t rows = call.Input(0).dim(0), width = call.Input(0).dim(1);
  std::vector<double> scale(width, 1), to_values(rows * width), to_bias(rows), to_scale(width);
  if (call.Int("use_scale")) std::copy_n(Values(call.Input(2)).data(), width, scale.begin());
  for (int64_t n = 0; n < rows; ++n) {
    const double slope = grad_length[n] / length[n];
    to_bias[n] = bias[n] * slope;
    for (int64_t w = 0, i = n * width; w < width; ++w, ++i) {
      to_values[i] = grad_scaled[i] * scale[w] + values[i] * slope;
      to_scale[w] += grad_scaled[i] * values[i];
    }
  }
  Store(to_values, call.Output(0));
  Store(to_bias, call.Output(1));
  if (call.Int("use_scale")) Store(to_scale, call.Output(2));
}

MS_OPS_KERNEL(probe_many) {
  const std::vector<double> factors = call.RealList("factors");
  for (int j = 0; j < 5; ++j) {
    const Values a(call.Input(j)), b(call.Input(j + 4));
    std::vector<double> y(call.Output(j).size());
    for (size_t n = 0; n < y.size(); ++n) y[n] = factors.at(j) * a[n] * b[n];
    Store(y, call.Output(j));
  }
}

MS_OPS_KERNEL(probe_many_grad) {
  const std::vector<double> factors = call.RealList("factors");
  const int64_t size = call.Input(0).size();
  std::vector<std::vector<double>> found(9, std::vector<double>(size));
  for (int j = 0; j < 5; ++j) {
    const Values a(call.Input(j)), b(call.Input(j + 4)), grad(call.Input(9 + j));
    for (int64_t n = 0; n < size; ++n) {
      found[j][n] += factors.at(j) * grad[n] * b[n];
      found[j + 4][n] += factors.at(j) * grad[n] * a[n];
    }
  }
  for (int i = 0; i < 9; ++i) Store(found[i], call.Output(i));
}

MS_OPS_KERNEL(probe_ragged) {
  const Values base(call.Input(0)), values(call.Input(1));
  const Indices counts(call.Input(2), 0, INT32_MAX);
  const std::vector<int64_t> starts = call.IntList("starts");
  const int64_t width = call.Input(0).size();
  std::vector<double> sums;
  for (int64_t b = 0, first = 0; b < call.Input(2).size(); first += counts[b++]) {
    for (int64_t w = 0; w < width; ++w) {
      sums.push_back(base[w] + starts[b % starts.size()]);
      for (int64_t n = first; n < first + counts[b]; ++n) sums.back() += values[n * width + w];
    }
  }
  Store(sums, call.Output(0));
}

MS_OPS_KERNEL(probe_ragged_grad) {
  const Indices counts(call.Input(2), 0, INT32_MAX);
  const Values grad(call.Input(3));
  const int64_t width = call.Input(0).size();
  std::vector<double> found;
  for (int64_t b = 0; b < call.Input(2).size(); ++b) {
    for (int64_t n = 0; n < counts[b]; ++n) {
      found.insert(found.end(), grad.data() + b * width, grad.data() + (b + 1) * width);
    }
  }
  Store(found, call.Output(0));
}

}  // namespace ms_ops
