// Vector reductions: of everything, of each repeat, of each block and of each pair.
#pragma once

#include "tensor.h"

namespace AscendC {

#define MS_OPS_EXTREME(Name)                                                                      \
  template <typename T>                                                                           \
  void Reduce##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                         \
                    const LocalTensor<T>& work, emu::Int count, bool with_index = false,          \
                    MS_OPS_SITE) {                                                                \
    emu::ReduceAll("Reduce" #Name, emu::Reduction::k##Name, with_index, dst.place,                \
                   emu::Tensor(src), work.place, emu::Extent(count), site);                       \
  }                                                                                               \
  template <typename T>                                                                           \
  void Reduce##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                         \
                    const LocalTensor<T>& work, emu::Mask mask, emu::Int repeats,                 \
                    emu::Int repeat_stride, bool with_index = false, MS_OPS_SITE) {               \
    emu::ReduceAll("Reduce" #Name, emu::Reduction::k##Name, with_index, dst.place,                \
                   emu::Tensor(src, 1, repeat_stride), work.place, {mask, repeats}, site);        \
  }                                                                                               \
  template <typename T, bool set_mask = true>                                                     \
  void WholeReduce##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Mask mask,    \
                         emu::Int repeats, emu::Int dst_stride, emu::Int block_stride,            \
                         emu::Int repeat_stride,                                                  \
                         ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, MS_OPS_SITE) {       \
    emu::ReduceParts("WholeReduce" #Name, emu::Reduction::k##Name, emu::ReduceScope::kRepeat,     \
                     order, dst.place, dst_stride, emu::Tensor(src, block_stride, repeat_stride), \
                     {mask, repeats, set_mask}, site);                                            \
  }

// These take the repeats before the mask.
#define MS_OPS_PARTS(Name, reduction, scope)                                                    \
  template <typename T, bool set_mask = true>                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Int repeats,             \
            emu::Mask mask, emu::Int dst_stride, emu::Int block_stride, emu::Int repeat_stride, \
            MS_OPS_SITE) {                                                                      \
    emu::ReduceParts(#Name, emu::Reduction::reduction, emu::ReduceScope::scope,                 \
                     ReduceOrder::ORDER_ONLY_VALUE, dst.place, dst_stride,                      \
                     emu::Tensor(src, block_stride, repeat_stride), {mask, repeats, set_mask},  \
                     site);                                                                     \
  }

MS_OPS_EXTREME(Max)
MS_OPS_EXTREME(Min)
MS_OPS_PARTS(BlockReduceSum, kSum, kBlock)
MS_OPS_PARTS(BlockReduceMax, kMax, kBlock)
MS_OPS_PARTS(BlockReduceMin, kMin, kBlock)
MS_OPS_PARTS(PairReduceSum, kSum, kPair)
#undef MS_OPS_EXTREME
#undef MS_OPS_PARTS

template <typename T, bool set_mask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
               emu::Int count, MS_OPS_SITE) {
  emu::ReduceAll("ReduceSum", emu::Reduction::kSum, false, dst.place, emu::Tensor(src), work.place,
                 emu::Extent(count), site);
}
template <typename T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
               emu::Mask mask, emu::Int repeats, emu::Int repeat_stride, MS_OPS_SITE) {
  emu::ReduceAll("ReduceSum", emu::Reduction::kSum, false, dst.place,
                 emu::Tensor(src, 1, repeat_stride), work.place, {mask, repeats}, site);
}
template <typename T, bool set_mask = true>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Mask mask,
                    emu::Int repeats, emu::Int dst_stride, emu::Int block_stride,
                    emu::Int repeat_stride, MS_OPS_SITE) {
  emu::ReduceParts("WholeReduceSum", emu::Reduction::kSum, emu::ReduceScope::kRepeat,
                   ReduceOrder::ORDER_ONLY_VALUE, dst.place, dst_stride,
                   emu::Tensor(src, block_stride, repeat_stride), {mask, repeats, set_mask}, site);
}

}  // namespace AscendC
