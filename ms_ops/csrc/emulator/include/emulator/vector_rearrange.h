// Vector calls that fill lanes or move them about.
#pragma once

#include "tensor.h"

namespace AscendC {

struct CopyRepeatParams {
  emu::Int dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

struct BrcbRepeatParams {
  BrcbRepeatParams() = default;
  BrcbRepeatParams(emu::Int block, emu::Int repeat) : dstBlkStride(block), dstRepStride(repeat) {}
  emu::Int dstBlkStride = 1, dstRepStride = 8;
};

struct GatherRepeatParams : BrcbRepeatParams {
  using BrcbRepeatParams::BrcbRepeatParams;
};

struct GatherMaskParams {
  GatherMaskParams() = default;
  GatherMaskParams(emu::Int block, emu::Int repeats, emu::Int src0_repeat, emu::Int src1_repeat)
      : src0BlockStride(block),
        repeatTimes(repeats),
        src0RepeatStride(src0_repeat),
        src1RepeatStride(src1_repeat) {}
  emu::Int src0BlockStride = 1, repeatTimes = 0, src0RepeatStride = 8, src1RepeatStride = 8;
};

struct TransDataTo5HDParams {
  TransDataTo5HDParams() = default;
  TransDataTo5HDParams(bool dst_high, bool src_high, emu::Int repeats, emu::Int dst_repeat,
                       emu::Int src_repeat)
      : dstHighHalf(dst_high),
        srcHighHalf(src_high),
        repeatTimes(repeats),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}
  bool dstHighHalf = false, srcHighHalf = false;
  emu::Int repeatTimes = 1, dstRepStride = 0, srcRepStride = 0;
};

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, emu::Int count, MS_OPS_SITE) {
  emu::Move("Duplicate", emu::Tensor(dst), emu::Scalar(scalar), emu::Extent(count), site);
}
template <typename T, bool set_mask = true>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, emu::Mask mask, emu::Int repeats,
               emu::Int block_stride, emu::Int repeat_stride, MS_OPS_SITE) {
  emu::Move("Duplicate", emu::Tensor(dst, block_stride, repeat_stride), emu::Scalar(scalar),
            {mask, repeats, set_mask}, site);
}

template <typename T, bool set_mask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Mask mask, emu::Int repeats,
          const CopyRepeatParams& params, MS_OPS_SITE) {
  emu::Move("Copy", emu::Tensor(dst, params.dstStride, params.dstRepeatSize),
            emu::Tensor(src, params.srcStride, params.srcRepeatSize), {mask, repeats, set_mask},
            site);
}

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, const T& first, emu::Int count, MS_OPS_SITE) {
  const T step = 1;
  emu::Progression("CreateVecIndex", emu::Tensor(dst), &first, &step, emu::Extent(count), site);
}
template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, const T& first, emu::Mask mask, emu::Int repeats,
                    emu::Int block_stride, emu::Int repeat_stride, MS_OPS_SITE) {
  const T step = 1;
  emu::Progression("CreateVecIndex", emu::Tensor(dst, block_stride, repeat_stride), &first, &step,
                   {mask, repeats}, site);
}
template <typename T>
void ArithProgression(const LocalTensor<T>& dst, T first, T step, emu::Int count, MS_OPS_SITE) {
  emu::Progression("ArithProgression", emu::Tensor(dst), &first, &step, emu::Extent(count), site);
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Int repeats,
          const BrcbRepeatParams& params, MS_OPS_SITE) {
  emu::BroadcastBlocks(emu::Tensor(dst, params.dstBlkStride, params.dstRepStride), src.place,
                       repeats, site);
}

// Repeats a row down a matrix (axis 0), or a column across it (axis 1).
template <typename T, int32_t rank, int32_t axis, bool reuse_source = false>
void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dst_shape,
               const uint32_t* src_shape, MS_OPS_SITE) {
  static_assert(rank == 2 && (axis == 0 || axis == 1), "the emulator broadcasts matrices only");
  emu::Assert(src_shape[axis] == 1 && src_shape[1 - axis] == dst_shape[1 - axis],
              "BroadCast's shapes agree", site);
  emu::BroadcastMatrix(emu::Tensor(dst), src.place, dst_shape[0], dst_shape[1], axis == 1, site);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, emu::Int base, emu::Int count, MS_OPS_SITE) {
  emu::GatherLanes(emu::Tensor(dst), src.place, offsets.place, base, emu::Extent(count), site);
}
template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, emu::Int base, emu::Mask mask, emu::Int repeats,
            emu::Int repeat_stride, MS_OPS_SITE) {
  emu::GatherLanes(emu::Tensor(dst, 1, repeat_stride), src.place, offsets.place, base,
                   {mask, repeats}, site);
}
template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, emu::Int repeats,
             const GatherRepeatParams& params, MS_OPS_SITE) {
  emu::GatherBlocks(emu::Tensor(dst, params.dstBlkStride, params.dstRepStride), src.place,
                    offsets.place, repeats, site);
}

template <typename T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, emu::Int base, emu::Int count, MS_OPS_SITE) {
  emu::ScatterLanes(dst.place, emu::Tensor(src), offsets.place, base, emu::Extent(count), site);
}
template <typename T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, emu::Int base, emu::Mask mask, emu::Int repeats,
             emu::Int repeat_stride, MS_OPS_SITE) {
  emu::ScatterLanes(dst.place, emu::Tensor(src, 1, repeat_stride), offsets.place, base,
                    {mask, repeats}, site);
}

template <typename T, typename Bits>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                const LocalTensor<Bits>& pattern, bool counter, emu::Int count,
                const GatherMaskParams& params, uint64_t& kept, MS_OPS_SITE) {
  kept = emu::Compact(dst.place, emu::Tensor(src, params.src0BlockStride, params.src0RepeatStride),
                      emu::Tensor(pattern, 1, params.src1RepeatStride), 0, counter, count,
                      params.repeatTimes, site);
}
template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Int pattern,
                bool counter, emu::Int count, const GatherMaskParams& params, uint64_t& kept,
                MS_OPS_SITE) {
  kept = emu::Compact(dst.place, emu::Tensor(src, params.src0BlockStride, params.src0RepeatStride),
                      {}, pattern, counter, count, params.repeatTimes, site);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, MS_OPS_SITE) {
  emu::TransposeSquare(dst.place, src.place, emu::kTypeOf<T>, site);
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& params, MS_OPS_SITE) {
  emu::Local targets[16], sources[16];
  for (int i = 0; i < 16; ++i) {
    targets[i] = dst[i].place;
    sources[i] = src[i].place;
  }
  emu::TransposeLists(targets, sources, emu::kTypeOf<T>, params.dstHighHalf, params.srcHighHalf,
                      params.repeatTimes, params.dstRepStride, params.srcRepStride, site);
}
template <typename T>
void TransDataTo5HD(const uint64_t dst[16], const uint64_t src[16],
                    const TransDataTo5HDParams& params, MS_OPS_SITE) {
  LocalTensor<T> targets[16], sources[16];
  for (int i = 0; i < 16; ++i) {
    targets[i].place = emu::LocalAt(dst[i], site);
    sources[i].place = emu::LocalAt(src[i], site);
  }
  TransDataTo5HD(targets, sources, params, site);
}

}  // namespace AscendC
