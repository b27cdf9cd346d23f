// The simplest operators, each of which makes 16-bit elements. A core takes an even share in tiles.
#include "kernel_operator.h"

using namespace AscendC;

enum Job { kCopy, kCast, kAdd, kMul };

extern "C" __global__ __aicore__ void stream(GM_ADDR x, GM_ADDR y, GM_ADDR, GM_ADDR tiling) {
  GET_TILING_DATA(t, tiling);
  GlobalTensor<half> source, target;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(x));
  target.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(y));
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> through;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  TBuf<TPosition::VECCALC> scratch;
  if (t.job == kCopy) {
    pipe.InitBuffer(through, t.buffers, 2 * t.tile);
  } else {
    pipe.InitBuffer(in, t.buffers, 4 * t.tile);
    pipe.InitBuffer(out, t.buffers, 2 * t.tile);
    pipe.InitBuffer(scratch, 8 * t.tile);
  }
  const int64_t blocks = t.elements / 16, core = GetBlockIdx();
  const int64_t end = blocks * (core + 1) / GetBlockNum() * 16;
  for (int64_t at = blocks * core / GetBlockNum() * 16; at < end; at += t.tile) {
    const int64_t count = end - at < t.tile ? end - at : t.tile;
    if (t.job == kCopy) {
      LocalTensor<half> tile = through.AllocTensor<half>();
      DataCopy(tile, source[at], count);
      through.EnQue(tile);
      tile = through.DeQue<half>();
      DataCopy(target[at], tile, count);
      through.FreeTensor(tile);
      continue;
    }
    LocalTensor<half> tile = in.AllocTensor<half>();
    if (t.job == kCast) {
      DataCopy(tile, source[2 * at], 2 * count);
    } else {
      DataCopy(tile, source[at], count);
      DataCopy(tile[count], source[t.elements + at], count);
    }
    in.EnQue(tile);
    tile = in.DeQue<half>();
    LocalTensor<half> result = out.AllocTensor<half>();
    LocalTensor<float> wide = tile.ReinterpretCast<float>();
    if (t.job != kCast) {
      // As for bfloat16, in which 910B cannot compute.
      wide = scratch.Get<float>();
      PipeBarrier<PIPE_V>();
      Cast(wide, tile, RoundMode::CAST_NONE, 2 * count);
      PipeBarrier<PIPE_V>();
      t.job == kAdd ? Add(wide, wide, wide[count], count) : Mul(wide, wide, wide[count], count);
      PipeBarrier<PIPE_V>();
    }
    Cast(result, wide, RoundMode::CAST_NONE, count);
    in.FreeTensor(tile);
    out.EnQue(result);
    result = out.DeQue<half>();
    DataCopy(target[at], result, count);
    out.FreeTensor(result);
  }
}
