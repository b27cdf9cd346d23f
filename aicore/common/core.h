// What every kernel needs: arithmetic on sizes, its share of the work, and ordering of the pipes.
#pragma once

#include "kernel_operator.h"
#include "types.h"

#if __CCE_AICORE__ == 200
#define MS_OPS_VECTOR_TASK() KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AICORE)
#else
#define MS_OPS_VECTOR_TASK() KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY)
#endif

namespace ms_ops {

using namespace AscendC;

// Not `Min` and `Max`, which are vector instructions.
__aicore__ inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
__aicore__ inline int64_t Most(int64_t a, int64_t b) { return a < b ? b : a; }
__aicore__ inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
__aicore__ inline int64_t RoundUp(int64_t a, int64_t multiple) {
  return CeilDiv(a, multiple) * multiple;
}

struct Range {
  __aicore__ inline int64_t Size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// This core's units. Shares are consecutive and differ by at most one.
__aicore__ inline Range ShareOf(int64_t units) {
  const int64_t core = GetBlockIdx();
  const int64_t cores = GetBlockNum();
  const int64_t begin = units / cores * core + Least(core, units % cores);
  return {begin, begin + units / cores + (core < units % cores ? 1 : 0)};
}

// Tile `index` of an axis. Where tiles are at least twice `shortest`, a last tile shorter than that
// borrows from the one before, so that on 310P both can be stored by DMA.
__aicore__ inline Range TileOf(int64_t index, int64_t size, int64_t tile, int64_t shortest = 0) {
  const int64_t last = (size - 1) / tile;
  const bool borrows = last > 0 && size - last * tile < shortest && tile >= 2 * shortest;
  const int64_t last_begin = last * tile - (borrows ? shortest : 0);
  if (index == last) return {last_begin, size};
  return {index * tile, Least((index + 1) * tile, last_begin)};
}

// Takes one axis's tile out of a unit's number: call it for each axis, the fastest first.
__aicore__ inline Range NextAxis(int64_t& unit, int64_t size, int64_t tile, int64_t shortest = 0) {
  const int64_t tiles = CeilDiv(size, tile);
  const int64_t index = unit % tiles;
  unit /= tiles;
  return TileOf(index, size, tile, shortest);
}

// An int32 or int64 input, read by the scalar unit.
class GmIntegers {
 public:
  __aicore__ inline GmIntegers(GM_ADDR address, int32_t type) : type_(type) {
    narrow_.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(address));
    wide_.SetGlobalBuffer(reinterpret_cast<__gm__ int64_t*>(address));
  }

  __aicore__ inline int64_t At(int64_t index) const {
    return type_ == kInt64 ? wide_.GetValue(index) : narrow_.GetValue(index);
  }

 private:
  GlobalTensor<int32_t> narrow_;
  GlobalTensor<int64_t> wide_;
  int32_t type_;
};

// Makes the event's second pipe wait for all that its first has been given so far.
template <HardEvent kEvent>
__aicore__ inline void Sync() {
  const event_t id = static_cast<event_t>(GetTPipePtr()->FetchEventID(kEvent));
  SetFlag<kEvent>(id);
  WaitFlag<kEvent>(id);
}

// Goes between two vector calls that touch the same bytes.
__aicore__ inline void Fence() { PipeBarrier<PIPE_V>(); }

// A UB buffer for the rest of the launch. Nothing orders the pipes that use it.
template <typename T>
__aicore__ inline LocalTensor<T> Allocate(int64_t count) {
  TBuf<TPosition::VECCALC> buffer;
  GetTPipePtr()->InitBuffer(buffer, RoundUp(Most(count, 1) * sizeof(T), kBlockBytes));
  return buffer.Get<T>();
}

template <typename To, typename From>
__aicore__ inline LocalTensor<To> As(const LocalTensor<From>& tensor) {
  return tensor.template ReinterpretCast<To>();
}

}  // namespace ms_ops
