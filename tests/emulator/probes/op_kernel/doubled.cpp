// y = 2 x, in double-buffered tiles that the cores take in turn. Under tiling key 2 the host asks
// for a cleared y, and every core adds all of 2 x to it. Unless `bad`, core 0 first clears it.
#include "kernel_operator.h"

using namespace AscendC;

constexpr int64_t kTile = 128;

// What a bad kernel does with the y that it believes cleared, by `line`.
enum Misuse { kAddsToIt, kReadsIt, kLeavesIt };

__aicore__ inline void Clear(TPipe& pipe, const GlobalTensor<DTYPE_Y>& target, int64_t elements) {
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, kTile * sizeof(DTYPE_Y));
  Duplicate(buffer.Get<DTYPE_Y>(), static_cast<DTYPE_Y>(0.0f), kTile);
  PipeBarrier<PIPE_ALL>();
  for (int64_t at = 0; GetBlockIdx() == 0 && at < elements; at += kTile) {
    DataCopy(target[at], buffer.Get<DTYPE_Y>(), kTile);
  }
  PipeBarrier<PIPE_ALL>();
  SyncAll();
}

template <bool kAccumulate, typename Tiling>
__aicore__ inline void Double(GM_ADDR x, GM_ADDR y, const Tiling& t) {
  const int64_t elements = t.elements;
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, 2, kTile * sizeof(DTYPE_X));
  pipe.InitBuffer(out, 2, kTile * sizeof(DTYPE_Y));
  GlobalTensor<DTYPE_X> source;
  GlobalTensor<DTYPE_Y> target;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(x));
  target.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_Y*>(y));
  if (kAccumulate && !t.bad) Clear(pipe, target, elements);
  if (t.line == kReadsIt) target.GetValue(0);
  if (t.line != kAddsToIt) return;
  if (kAccumulate) SetAtomicAdd<DTYPE_Y>();
  const int64_t step = kAccumulate ? kTile : GetBlockNum() * kTile;
  for (int64_t at = kAccumulate ? 0 : GetBlockIdx() * kTile; at < elements; at += step) {
    LocalTensor<DTYPE_X> tile = in.AllocTensor<DTYPE_X>();
    DataCopy(tile, source[at], kTile);
    in.EnQue(tile);
    tile = in.DeQue<DTYPE_X>();
    LocalTensor<DTYPE_Y> sum = out.AllocTensor<DTYPE_Y>();
    Add(sum, tile, tile, kTile);
    in.FreeTensor(tile);
    out.EnQue(sum);
    sum = out.DeQue<DTYPE_Y>();
    DataCopy(target[at], sum, kTile);
    out.FreeTensor(sum);
  }
  SetAtomicNone();
}

extern "C" __global__ __aicore__ void doubled(GM_ADDR x, GM_ADDR y, GM_ADDR, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    Double<false>(x, y, data);
  } else if (TILING_KEY_IS(2)) {
    Double<true>(x, y, data);
  }
}
