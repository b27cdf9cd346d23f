// y = 2 x, in double-buffered tiles that the cores take in turn. Under tiling key 2 every core
// adds all of 2 x to a cleared y instead.
#include "kernel_operator.h"

using namespace AscendC;

constexpr int64_t kTile = 128;

template <bool kAccumulate>
__aicore__ inline void Double(GM_ADDR x, GM_ADDR y, int64_t elements) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, 2, kTile * sizeof(DTYPE_X));
  pipe.InitBuffer(out, 2, kTile * sizeof(DTYPE_Y));
  GlobalTensor<DTYPE_X> source;
  GlobalTensor<DTYPE_Y> target;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(x));
  target.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_Y*>(y));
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
    Double<false>(x, y, data.elements);
  } else if (TILING_KEY_IS(2)) {
    Double<true>(x, y, data.elements);
  }
}
