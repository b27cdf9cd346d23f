// The probes' Ascend C kernels, all on one core's scalar unit. Each writes every output byte.
#include "../../../aicore/common/core.h"

namespace ms_ops {

// A tensor in GM, an element at a time.
class Scalars {
 public:
  __aicore__ inline Scalars(GM_ADDR address, int32_t type) : address_(address), type_(type) {}

  __aicore__ inline int64_t Int(int64_t i) const {
    return type_ == kInt64 ? Typed<int64_t>().GetValue(i) : Typed<int32_t>().GetValue(i);
  }

  __aicore__ inline float operator[](int64_t i) const {
    if (type_ == kFloat16) return static_cast<float>(Typed<half>().GetValue(i));
    if (type_ == kBfloat16) return ToFloat(Typed<bfloat16_t>().GetValue(i));
    return Typed<float>().GetValue(i);
  }

  __aicore__ inline void Set(int64_t i, float value) const {
    if (type_ == kInt32) Store(i, static_cast<int32_t>(value));
    if (type_ == kFloat16) Store(i, static_cast<half>(value));
    if (type_ == kBfloat16) Store(i, ToBfloat16(value));
    if (type_ == kFloat32) Store(i, value);
  }

  __aicore__ inline void Clear(int64_t count) const {
    for (int64_t i = 0; i < count; ++i) Set(i, 0.0f);
  }

 private:
  template <typename T>
  __aicore__ inline GlobalTensor<T> Typed() const {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address_));
    return tensor;
  }

  template <typename T>
  __aicore__ inline void Store(int64_t i, T value) const {
    GlobalTensor<T> tensor = Typed<T>();
    tensor.SetValue(i, value);
    DataCacheCleanAndInvalid<T, CacheLine::ENTIRE_DATA_CACHE>(tensor);
  }

  GM_ADDR address_;
  int32_t type_;
};

__aicore__ inline float AsFloat(int64_t number) {
  return static_cast<float>(static_cast<int32_t>(number));
}

// The rows of the scan that starts at `first`. Nothing has checked the counts.
__aicore__ inline Range ScanAt(int64_t first, int64_t count, int64_t rows) {
  return {first, first + Least(Most(count, 0), rows - first)};
}

}  // namespace ms_ops

using namespace ms_ops;

extern "C" __global__ __aicore__ void ms_ops_probe_select(GM_ADDR values, GM_ADDR count,
                                                          GM_ADDR rows, GM_ADDR sources,
                                                          GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  const Scalars given(values, t.type), kept(rows, t.type), origins(sources, kInt32);
  kept.Clear(t.rows * t.columns);
  origins.Clear(t.rows);
  int64_t found = 0;
  for (int64_t n = 0; n < t.rows; ++n) {
    if (!(given[n * t.columns] > t.threshold)) continue;
    for (int64_t c = 0; c < t.columns; ++c)
      kept.Set(found * t.columns + c, given[n * t.columns + c]);
    origins.Set(found++, AsFloat(n));
  }
  Scalars(count, kInt32).Set(0, AsFloat(found));
}

extern "C" __global__ __aicore__ void ms_ops_probe_select_grad(GM_ADDR values, GM_ADDR count,
                                                               GM_ADDR sources, GM_ADDR grad,
                                                               GM_ADDR grad_values,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  const Scalars origins(sources, kInt32), arriving(grad, t.type);
  const Scalars result(grad_values, t.type);
  result.Clear(t.rows * t.columns);
  const int64_t found = Scalars(count, kInt32).Int(0);
  for (int64_t i = 0; i < found * t.columns; ++i) {
    result.Set(origins.Int(i / t.columns) * t.columns + i % t.columns, arriving[i]);
  }
}

extern "C" __global__ __aicore__ void ms_ops_probe_measure(GM_ADDR values, GM_ADDR bias,
                                                           GM_ADDR scale, GM_ADDR scaled,
                                                           GM_ADDR length, GM_ADDR width,
                                                           GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  const Scalars given(values, t.type), biases(bias, t.bias_type), scales(scale, t.scale_type);
  for (int64_t n = 0; n < t.rows; ++n) {
    float square = biases[n] * biases[n];
    for (int64_t w = 0, i = n * t.width; w < t.width; ++w, ++i) {
      square += given[i] * given[i];
      Scalars(scaled, t.type).Set(i, t.use_scale ? given[i] * scales[w] : given[i]);
    }
    Scalars(length, kFloat32).Set(n, sqrt(square));
  }
  Scalars(width, kFloat32).Set(0, AsFloat(t.width));
}

extern "C" __global__ __aicore__ void ms_ops_probe_measure_grad(
    GM_ADDR values, GM_ADDR bias, GM_ADDR scale, GM_ADDR length, GM_ADDR grad_scaled,
    GM_ADDR grad_length, GM_ADDR grad_values, GM_ADDR grad_bias, GM_ADDR grad_scale,
    GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  const Scalars given(values, t.type), scales(scale, t.scale_type), arriving(grad_scaled, t.type);
  for (int64_t n = 0; n < t.rows; ++n) {
    const float slope = Scalars(grad_length, kFloat32)[n] / Scalars(length, kFloat32)[n];
    Scalars(grad_bias, t.bias_type).Set(n, Scalars(bias, t.bias_type)[n] * slope);
    for (int64_t w = 0, i = n * t.width; w < t.width; ++w, ++i) {
      const float factor = t.use_scale ? scales[w] : 1.0f;
      Scalars(grad_values, t.type).Set(i, arriving[i] * factor + given[i] * slope);
    }
  }
  const Scalars to_scale(grad_scale, t.scale_type);
  if (!t.use_scale) return to_scale.Clear(1);
  for (int64_t w = 0; w < t.width; ++w) {
    float sum = 0.0f;
    for (int64_t i = w; i < t.rows * t.width; i += t.width) sum += arriving[i] * given[i];
    to_scale.Set(w, sum);
  }
}

extern "C" __global__ __aicore__ void ms_ops_probe_many(GM_ADDR x0, GM_ADDR x1, GM_ADDR x2,
                                                        GM_ADDR x3, GM_ADDR x4, GM_ADDR x5,
                                                        GM_ADDR x6, GM_ADDR x7, GM_ADDR x8,
                                                        GM_ADDR y0, GM_ADDR y1, GM_ADDR y2,
                                                        GM_ADDR y3, GM_ADDR y4, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  GM_ADDR x[] = {x0, x1, x2, x3, x4, x5, x6, x7, x8};
  GM_ADDR y[] = {y0, y1, y2, y3, y4};
  for (int64_t j = 0; j < 5; ++j) {
    const Scalars a(x[j], t.type), b(x[j + 4], t.type), product(y[j], t.type);
    for (int64_t n = 0; n < t.rows; ++n) product.Set(n, t.factors[j] * a[n] * b[n]);
  }
}

extern "C" __global__ __aicore__ void ms_ops_probe_many_grad(
    GM_ADDR x0, GM_ADDR x1, GM_ADDR x2, GM_ADDR x3, GM_ADDR x4, GM_ADDR x5, GM_ADDR x6, GM_ADDR x7,
    GM_ADDR x8, GM_ADDR dy0, GM_ADDR dy1, GM_ADDR dy2, GM_ADDR dy3, GM_ADDR dy4, GM_ADDR dx0,
    GM_ADDR dx1, GM_ADDR dx2, GM_ADDR dx3, GM_ADDR dx4, GM_ADDR dx5, GM_ADDR dx6, GM_ADDR dx7,
    GM_ADDR dx8, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  GM_ADDR x[] = {x0, x1, x2, x3, x4, x5, x6, x7, x8};
  GM_ADDR dy[] = {dy0, dy1, dy2, dy3, dy4};
  GM_ADDR dx[] = {dx0, dx1, dx2, dx3, dx4, dx5, dx6, dx7, dx8};
  for (int64_t n = 0; n < t.rows; ++n) {
    float sums[9] = {};
    for (int64_t j = 0; j < 5; ++j) {
      const float slope = t.factors[j] * Scalars(dy[j], t.type)[n];
      sums[j] += slope * Scalars(x[j + 4], t.type)[n];
      sums[j + 4] += slope * Scalars(x[j], t.type)[n];
    }
    for (int64_t i = 0; i < 9; ++i) Scalars(dx[i], t.type).Set(n, sums[i]);
  }
}

extern "C" __global__ __aicore__ void ms_ops_probe_ragged(GM_ADDR base, GM_ADDR values,
                                                          GM_ADDR counts, GM_ADDR sums,
                                                          GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  const Scalars given(values, t.type);
  Range scan = {0, 0};
  for (int64_t b = 0; b < t.scans; ++b) {
    scan = ScanAt(scan.end, Scalars(counts, t.count_type).Int(b), t.rows);
    for (int64_t w = 0; w < t.width; ++w) {
      float sum = Scalars(base, t.base_type)[w] + AsFloat(t.starts[b % t.start_count]);
      for (int64_t n = scan.begin; n < scan.end; ++n) sum += given[n * t.width + w];
      Scalars(sums, t.type).Set(b * t.width + w, sum);
    }
  }
}

extern "C" __global__ __aicore__ void ms_ops_probe_ragged_grad(GM_ADDR base, GM_ADDR values,
                                                               GM_ADDR counts, GM_ADDR grad,
                                                               GM_ADDR grad_values,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  const Scalars arriving(grad, t.type), result(grad_values, t.type);
  result.Clear(t.rows * t.width);
  Range scan = {0, 0};
  for (int64_t b = 0; b < t.scans; ++b) {
    scan = ScanAt(scan.end, Scalars(counts, t.count_type).Int(b), t.rows);
    for (int64_t i = scan.begin * t.width; i < scan.end * t.width; ++i) {
      result.Set(i, arriving[b * t.width + i % t.width]);
    }
  }
}
