// Vector calls that work lane by lane. Each has a count form and a mask-and-repeat form.
#pragma once

#include "tensor.h"

namespace AscendC {

struct UnaryRepeatParams {
  UnaryRepeatParams() = default;
  UnaryRepeatParams(emu::Int dst_block, emu::Int src_block, emu::Int dst_repeat,
                    emu::Int src_repeat)
      : dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}
  emu::Int dstBlkStride = 1, srcBlkStride = 1, dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
  BinaryRepeatParams() = default;
  BinaryRepeatParams(emu::Int dst_block, emu::Int src0_block, emu::Int src1_block,
                     emu::Int dst_repeat, emu::Int src0_repeat, emu::Int src1_repeat)
      : dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat) {}
  emu::Int dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  emu::Int dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

enum class MaskMode { NORMAL, COUNTER };

inline void SetMaskCount(MS_OPS_SITE) { emu::SetMaskMode(true, site); }
inline void SetMaskNorm(MS_OPS_SITE) { emu::SetMaskMode(false, site); }
inline void ResetMask() { emu::SetMask({emu::Mask::kBits, ~0ULL, ~0ULL}); }
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  emu::SetMask({emu::Mask::kBits, low, high});
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(emu::Int length) {
  emu::SetMask(length);
}

// The operand `name` with its strides from the repeat parameters `params`.
#define MS_OPS_STRIDED(name) emu::Tensor(name, params.name##BlkStride, params.name##RepStride)

#define MS_OPS_BINARY(Name)                                                                    \
  template <typename T>                                                                        \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            emu::Int count, MS_OPS_SITE) {                                                     \
    emu::Elementwise(#Name, emu::Op::k##Name, emu::Tensor(dst), emu::Tensor(src0),             \
                     emu::Tensor(src1), emu::Extent(count), site);                             \
  }                                                                                            \
  template <typename T, bool set_mask = true>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            emu::Mask mask, emu::Int repeats, const BinaryRepeatParams& params, MS_OPS_SITE) { \
    emu::Elementwise(#Name, emu::Op::k##Name, MS_OPS_STRIDED(dst), MS_OPS_STRIDED(src0),       \
                     MS_OPS_STRIDED(src1), {mask, repeats, set_mask}, site);                   \
  }

#define MS_OPS_WITH_SCALAR(Name, op)                                                               \
  template <typename T, bool set_mask = true>                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, emu::Int count, \
            MS_OPS_SITE) {                                                                         \
    emu::Elementwise(#Name, emu::Op::op, emu::Tensor(dst), emu::Tensor(src), emu::Scalar(scalar),  \
                     emu::Extent(count), site);                                                    \
  }                                                                                                \
  template <typename T, bool set_mask = true>                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, emu::Mask mask, \
            emu::Int repeats, const UnaryRepeatParams& params, MS_OPS_SITE) {                      \
    emu::Elementwise(#Name, emu::Op::op, MS_OPS_STRIDED(dst), MS_OPS_STRIDED(src),                 \
                     emu::Scalar(scalar), {mask, repeats, set_mask}, site);                        \
  }

#define MS_OPS_UNARY(Name)                                                                       \
  template <typename T>                                                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Int count, MS_OPS_SITE) { \
    emu::Elementwise(#Name, emu::Op::k##Name, emu::Tensor(dst), emu::Tensor(src), {},            \
                     emu::Extent(count), site);                                                  \
  }                                                                                              \
  template <typename T, bool set_mask = true>                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Mask mask,                \
            emu::Int repeats, const UnaryRepeatParams& params, MS_OPS_SITE) {                    \
    emu::Elementwise(#Name, emu::Op::k##Name, MS_OPS_STRIDED(dst), MS_OPS_STRIDED(src), {},      \
                     {mask, repeats, set_mask}, site);                                           \
  }

#define MS_OPS_ROUTINE(Name)                                                                     \
  template <typename T, bool reuse_source = false>                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                \
            const LocalTensor<uint8_t>& scratch, emu::Int count, MS_OPS_SITE) {                  \
    emu::Routine(#Name, emu::Op::k##Name, emu::Tensor(dst), emu::Tensor(src), &scratch.place,    \
                 count, site);                                                                   \
  }                                                                                              \
  template <typename T, bool reuse_source = false>                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Int count, MS_OPS_SITE) { \
    emu::Routine(#Name, emu::Op::k##Name, emu::Tensor(dst), emu::Tensor(src), nullptr, count,    \
                 site);                                                                          \
  }                                                                                              \
  template <typename T, bool reuse_source = false>                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, MS_OPS_SITE) {                 \
    Name(dst, src, src.GetSize(), site);                                                         \
  }

MS_OPS_BINARY(Add)
MS_OPS_BINARY(Sub)
MS_OPS_BINARY(Mul)
MS_OPS_BINARY(Div)
MS_OPS_BINARY(Max)
MS_OPS_BINARY(Min)
MS_OPS_BINARY(And)
MS_OPS_BINARY(Or)
MS_OPS_BINARY(MulAddDst)
MS_OPS_BINARY(FusedMulAdd)
MS_OPS_WITH_SCALAR(Adds, kAdd)
MS_OPS_WITH_SCALAR(Muls, kMul)
MS_OPS_WITH_SCALAR(Maxs, kMax)
MS_OPS_WITH_SCALAR(Mins, kMin)
MS_OPS_WITH_SCALAR(ShiftLeft, kShiftLeft)
MS_OPS_WITH_SCALAR(ShiftRight, kShiftRight)
MS_OPS_WITH_SCALAR(LeakyRelu, kLeakyRelu)
MS_OPS_WITH_SCALAR(Axpy, kMulAddDst)
MS_OPS_UNARY(Abs)
MS_OPS_UNARY(Relu)
MS_OPS_UNARY(Not)
MS_OPS_UNARY(Sqrt)
MS_OPS_UNARY(Rsqrt)
MS_OPS_UNARY(Reciprocal)
MS_OPS_UNARY(Exp)
MS_OPS_UNARY(Ln)
MS_OPS_ROUTINE(Sin)
MS_OPS_ROUTINE(Cos)
MS_OPS_ROUTINE(Floor)
MS_OPS_ROUTINE(Ceil)
MS_OPS_ROUTINE(Round)
MS_OPS_ROUTINE(Trunc)

template <typename To, typename From>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, emu::Int count,
          MS_OPS_SITE) {
  emu::Convert(emu::Tensor(dst), emu::Tensor(src), mode, emu::Extent(count), site);
}
template <typename To, typename From, bool set_mask = true>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, emu::Mask mask,
          emu::Int repeats, const UnaryRepeatParams& params, MS_OPS_SITE) {
  emu::Convert(MS_OPS_STRIDED(dst), MS_OPS_STRIDED(src), mode, {mask, repeats, set_mask}, site);
}

template <typename T, typename Bits>
void Compare(const LocalTensor<Bits>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, emu::Int count, MS_OPS_SITE) {
  emu::CompareLanes(dst.place, emu::Tensor(src0), emu::Tensor(src1), mode, emu::Extent(count),
                    site);
}
template <typename T, typename Bits, bool set_mask = true>
void Compare(const LocalTensor<Bits>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, emu::Mask mask, emu::Int repeats, const BinaryRepeatParams& params,
             MS_OPS_SITE) {
  emu::CompareLanes(dst.place, MS_OPS_STRIDED(src0), MS_OPS_STRIDED(src1), mode,
                    {mask, repeats, set_mask}, site);
}
template <typename T, typename Bits>
void CompareScalar(const LocalTensor<Bits>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode,
                   emu::Int count, MS_OPS_SITE) {
  emu::CompareLanes(dst.place, emu::Tensor(src), emu::Scalar(scalar), mode, emu::Extent(count),
                    site);
}
template <typename T, typename Bits, bool set_mask = true>
void CompareScalar(const LocalTensor<Bits>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode,
                   emu::Mask mask, emu::Int repeats, const UnaryRepeatParams& params, MS_OPS_SITE) {
  emu::CompareLanes(dst.place, MS_OPS_STRIDED(src), emu::Scalar(scalar), mode,
                    {mask, repeats, set_mask}, site);
}

template <typename T, typename Bits>
void Select(const LocalTensor<T>& dst, const LocalTensor<Bits>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, emu::Int count, MS_OPS_SITE) {
  emu::SelectLanes(emu::Tensor(dst), bits.place, emu::Tensor(src0), emu::Tensor(src1), mode,
                   emu::Extent(count), site);
}
template <typename T, typename Bits>
void Select(const LocalTensor<T>& dst, const LocalTensor<Bits>& bits, const LocalTensor<T>& src0,
            T scalar, SELMODE mode, emu::Int count, MS_OPS_SITE) {
  emu::SelectLanes(emu::Tensor(dst), bits.place, emu::Tensor(src0), emu::Scalar(scalar), mode,
                   emu::Extent(count), site);
}
template <typename T, typename Bits, bool set_mask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<Bits>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, emu::Mask mask, emu::Int repeats,
            const BinaryRepeatParams& params, MS_OPS_SITE) {
  emu::SelectLanes(MS_OPS_STRIDED(dst), bits.place, MS_OPS_STRIDED(src0), MS_OPS_STRIDED(src1),
                   mode, {mask, repeats, set_mask}, site);
}
template <typename T, typename Bits, bool set_mask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<Bits>& bits, const LocalTensor<T>& src0,
            T scalar, SELMODE mode, emu::Mask mask, emu::Int repeats,
            const BinaryRepeatParams& params, MS_OPS_SITE) {
  emu::SelectLanes(MS_OPS_STRIDED(dst), bits.place, MS_OPS_STRIDED(src0), emu::Scalar(scalar), mode,
                   {mask, repeats, set_mask}, site);
}

#undef MS_OPS_STRIDED
#undef MS_OPS_BINARY
#undef MS_OPS_WITH_SCALAR
#undef MS_OPS_UNARY
#undef MS_OPS_ROUTINE

}  // namespace AscendC
