// Each CASE makes a call or two, whose results test_calls.py holds to NumPy.
//
// x is three buffers of 4096 bytes: `a`, `b` and the first contents of `d`. y is all three again
// after the case. The options are the element type and whatever the case needs, `p` and `q`.
// clang-format off
#include "kernel_operator.h"

using namespace AscendC;

constexpr int kBytes = 4096;

template <typename T, typename U>
__aicore__ inline LocalTensor<T> As(const LocalTensor<U>& tensor) { return tensor.template ReinterpretCast<T>(); }

__aicore__ inline void Drain() { PipeBarrier<PIPE_ALL>(); }

#define CASE(name) if (data.line == __LINE__)

template <typename T>
__aicore__ inline void Run(const ProbeTiling& data, const LocalTensor<uint8_t>& ub, GM_ADDR input, GM_ADDR workspace) {
  const LocalTensor<T> a = As<T>(ub), b = As<T>(ub[kBytes]), d = As<T>(ub[2 * kBytes]), work = As<T>(ub[3 * kBytes]);
  const int p = data.options[1], q = data.options[2], n = 200;
  const T s = static_cast<T>(data.scalar);
  uint64_t some[2] = {0x8000000000F000A1, 0};

  CASE(add) Add(d, a, b, n);
  CASE(sub) Sub(d, a, b, n);
  CASE(mul) Mul(d, a, b, n);
  CASE(div) Div(d, a, b, n);
  CASE(max) Max(d, a, b, n);
  CASE(min) Min(d, a, b, n);
  CASE(and) And(d, a, b, n);
  CASE(or) Or(d, a, b, n);
  CASE(not) Not(d, a, n);
  CASE(adds) Adds(d, a, s, n);
  CASE(muls) Muls(d, a, s, n);
  CASE(maxs) Maxs(d, a, s, n);
  CASE(mins) Mins(d, a, s, n);
  CASE(shift_left) ShiftLeft(d, a, s, n);
  CASE(shift_right) ShiftRight(d, a, s, n);
  CASE(abs) Abs(d, a, n);
  CASE(relu) Relu(d, a, n);
  CASE(leaky_relu) LeakyRelu(d, a, s, n);
  CASE(sqrt) Sqrt(d, a, n);
  CASE(rsqrt) Rsqrt(d, a, n);
  CASE(reciprocal) Reciprocal(d, a, n);
  CASE(exp) Exp(d, a, n);
  CASE(ln) Ln(d, a, n);
  CASE(sin) Sin(d, a, n);
  CASE(cos) Cos(d, a, As<uint8_t>(work), n);
  CASE(floor) Floor(d, a, n);
  CASE(ceil) Ceil(d, a, n);
  CASE(round) Round(d, a, n);
  CASE(trunc) Trunc(d, a, n);
  CASE(axpy) Axpy(d, a, s, n);
  CASE(mul_add_dst) MulAddDst(d, a, b, n);
  CASE(fused_mul_add) FusedMulAdd(d, a, b, n);
  CASE(duplicate) Duplicate(d, s, n);
  CASE(vec_index) CreateVecIndex(d, s, n);
  CASE(progression) ArithProgression(d, s, static_cast<T>(3), n);
  CASE(whole_tensors) { LocalTensor<T> part = d; part.SetSize(n); part = a - b; }
  CASE(counter_mode) { SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(n); Add<T, false>(d, a, b, MASK_PLACEHOLDER, 1, {}); SetMaskNorm(); }
  CASE(leading_mask) Sub(d, a, b, p, 3, {2, 1, 0, 16, 9, 1});
  CASE(bit_mask) Sub(d, a, b, some, 3, {2, 1, 0, 16, 9, 1});
  CASE(register_mask) { SetVectorMask<T>(some[1], some[0]); Sub<T, false>(d, a, b, MASK_PLACEHOLDER, 3, {2, 1, 0, 16, 9, 1}); }
  CASE(fold) Add(d, a, d, 64, 5, {1, 1, 1, 0, 8, 0});
  CASE(copy) Copy(d, a, 64, 2, {1, 0, 8, 1});
  CASE(compare) Compare(As<uint8_t>(d), a, b, static_cast<CMPMODE>(p), 256);
  CASE(compare_scalar) CompareScalar(As<uint8_t>(d), a, s, static_cast<CMPMODE>(p), 256);
  CASE(select) Select(d, As<uint8_t>(b), a, d, static_cast<SELMODE>(p), n);
  CASE(select_scalar) Select(d, As<uint8_t>(b), a, s, SELMODE::VSEL_TENSOR_SCALAR_MODE, n);
  CASE(gather) Gather(d, a, As<uint32_t>(b), 8 * sizeof(T), n);
  CASE(gather_repeats) Gather(d, a, As<uint32_t>(b), 0, 10, 2, 16);
  CASE(scatter) Scatter(d, a, As<uint32_t>(b), 8 * sizeof(T), n);
  CASE(gather_blocks) Gatherb(d, a, As<uint32_t>(b), 2, {1, 8});
  CASE(brcb) Brcb(d, a, 3, {1, 8});
  CASE(broadcast) { const uint32_t full[] = {16, 32}, row[] = {1, 32}, column[] = {16, 1}; p ? BroadCast<T, 2, 1>(d, a, full, column) : BroadCast<T, 2, 0>(d, a, full, row); }
  CASE(transpose) Transpose(d, a);
  CASE(transpose_lists) {
    uint64_t to[16], from[16];
    for (int i = 0; i < 16; ++i) to[i] = As<uint8_t>(d)[32 * i].GetPhyAddr(), from[i] = ub[64 * i].GetPhyAddr();
    TransDataTo5HD<T>(to, from, {false, true, 2, 16, 1});
  }
  CASE(compact) {
    uint64_t kept = 0;
    using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    p ? GatherMask(d, a, p, false, 0, {1, 2, 8, 0}, kept) : GatherMask(d, a, As<Bits>(b), true, 70, {1, 2, 16, 1}, kept);
    As<uint64_t>(d).SetValue(511, kept);
  }
  CASE(reduce_sum) ReduceSum(d, a, work, n);
  CASE(reduce_max) ReduceMax(d, a, work, n, true);
  CASE(reduce_min) ReduceMin(d, a, work, n, true);
  CASE(whole_sum) WholeReduceSum(d, a, 50, 3, 2, 1, 8);
  CASE(whole_max) WholeReduceMax(d, a, 50, 3, 1, 1, 8, static_cast<ReduceOrder>(p));
  CASE(block_min) BlockReduceMin(d, a, 3, 256 / sizeof(T), 1, 1, 8);
  CASE(block_sum) BlockReduceSum(d, a, 3, 256 / sizeof(T), 1, 1, 8);
  CASE(pair_sum) PairReduceSum(d, a, 3, 256 / sizeof(T), 1, 1, 8);
  CASE(sort32) {
    Sort32(work, a, As<uint32_t>(b), 3);
    Drain();
    Extract(d, As<uint32_t>(d[2048 / sizeof(T)]), work, 3);
  }
  CASE(sort32_records) Sort32(d, a, As<uint32_t>(b), 3);
  // Lists start every 41 records, and `p` is validBit. With `q` the merge suspends, and d ends with its counts.
  constexpr int kRecord = 8 / sizeof(T);
  CASE(merge) {
    const uint16_t lengths[] = {40, 7, static_cast<uint16_t>(q), 33};
    MrgSort(work, {a, a[41 * kRecord], a[82 * kRecord], a[123 * kRecord]}, {lengths, q > 0, p, 1});
    uint16_t taken[] = {40, 7, 0, static_cast<uint16_t>(p == 15 ? 33 : 0)};
    if (q > 0) GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    Drain();
    Adds(As<int32_t>(d), As<int32_t>(work), 0, 2 * (taken[0] + taken[1] + taken[2] + taken[3]));
    for (int i = 0; i < 4 && q > 0; ++i) As<uint16_t>(d).SetValue(2044 + i, taken[i]);
  }
  CASE(merge_repeats) { const uint16_t lengths[] = {5, 5, 5, 5}; MrgSort(d, {a, a[5 * kRecord], a[10 * kRecord], a[15 * kRecord]}, {lengths, false, 15, 3}); }

  const RoundMode mode = static_cast<RoundMode>(p);
  CASE(cast) {
    if (q == 0) Cast(As<float>(d), a, mode, 512);
    if (q == 1) Cast(As<half>(d), a, mode, 512);
    if (q == 2) Cast(As<int32_t>(d), a, mode, 512);
    if (q == 3) Cast(As<int16_t>(d), a, mode, 512);
    if (q == 4) Cast(As<uint8_t>(d), a, mode, 512);
    if (q == 5) Cast(As<int64_t>(d), a, mode, 512);
#if __CCE_AICORE__ != 200
    if (q == 6) Cast(As<bfloat16_t>(d), a, mode, 512);
#endif
  }

  GlobalTensor<T> x, w;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(input));
  w.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(workspace));
  CASE(rows_in) DataCopy(d, x[1], DataCopyParams{3, 2, 1, 3});
  CASE(rows_within) DataCopy(d, a[32 / sizeof(T)], DataCopyParams{3, 2, 1, 3});
  CASE(padded_rows_in) DataCopyPad(d, x[1], {2, 3 * sizeof(T), 2 * sizeof(T), 1, 0}, DataCopyPadExtParams<T>{true, p, q, s});
  CASE(rows_out) {
    DataCopy(w, d, 128);
    Drain();
    if (p == 1) SetAtomicAdd<T>();
    if (p == 2) SetAtomicMax<T>();
    if (p == 3) SetAtomicMin<T>();
    DataCopyPad(w[1], a, DataCopyExtParams{2, 3 * sizeof(T), 1, 2 * sizeof(T), 0});
    SetAtomicNone();
    Drain();
    DataCopy(d, w, 128);
  }
}

extern "C" __global__ __aicore__ void calls(GM_ADDR input, GM_ADDR output, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 4 * kBytes);
  const LocalTensor<uint8_t> ub = buffer.Get<uint8_t>();
  GlobalTensor<uint8_t> x, y;
  x.SetGlobalBuffer(input);
  y.SetGlobalBuffer(output);
  DataCopy(ub, x, 3 * kBytes);
  Drain();
  const int type = data.options[0];
  if (type == 0) Run<float>(data, ub, input, workspace);
  if (type == 1) Run<half>(data, ub, input, workspace);
  if (type == 2) Run<int32_t>(data, ub, input, workspace);
  if (type == 3) Run<int16_t>(data, ub, input, workspace);
  if (type == 4) Run<uint8_t>(data, ub, input, workspace);
  if (type == 5) Run<int64_t>(data, ub, input, workspace);
  CASE(scalars) {
    const LocalTensor<int64_t> results = As<int64_t>(ub[2 * kBytes]);
    results.SetValue(0, ScalarGetSFFValue<1>(0x50));
    results.SetValue(1, ScalarGetSFFValue<0>(~0ULL));
    results.SetValue(2, ScalarGetCountOfValue<0>(0x50));
    results.SetValue(3, ScalarCountLeadingZero(0x50));
    results.SetValue(4, ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(data.scalar));
    results.SetValue(5, ScalarCast<float, int32_t, RoundMode::CAST_RINT>(data.scalar));
  }
  CASE(divide) ub.SetValue(0, 100 / data.options[1]);
  Drain();
  DataCopy(y, ub, 3 * kBytes);
}
