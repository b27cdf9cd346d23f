// DMA between GM and UB, copies within UB, and the atomic modes of copies out.
#pragma once

#include "tensor.h"

namespace AscendC {

struct DataCopyParams {
  DataCopyParams() = default;
  DataCopyParams(emu::Int count, emu::Int length, emu::Int source_gap, emu::Int target_gap)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(target_gap) {}
  emu::Int blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;
};

struct DataCopyExtParams {
  DataCopyExtParams() = default;
  DataCopyExtParams(emu::Int count, emu::Int length, emu::Int source_gap, emu::Int target_gap,
                    emu::Int reserved)
      : blockCount(count),
        blockLen(length),
        srcStride(source_gap),
        dstStride(target_gap),
        rsv(reserved) {}
  emu::Int blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  DataCopyPadExtParams(bool fill, emu::Int left, emu::Int right, T value)
      : isPad(fill), leftPadding(left), rightPadding(right), paddingValue(value) {}
  bool isPad = false;
  emu::Int leftPadding = 0, rightPadding = 0;
  T paddingValue = T();
};

struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

}  // namespace AscendC

namespace ms_ops::emu {

inline Rows RowsOf(Int count) { return {Rows::kElements, 1, count, 0, 0}; }

template <typename Params>
Rows RowsOf(Rows::Form form, const Params& params) {
  return {form, params.blockCount, params.blockLen, params.srcStride, params.dstStride};
}

template <typename T>
Padding PaddingOf(const AscendC::DataCopyPadExtParams<T>& params) {
  Padding padding{params.isPad, params.leftPadding, params.rightPadding, 0};
  __builtin_memcpy(&padding.value, &params.paddingValue, sizeof(T));
  return padding;
}

}  // namespace ms_ops::emu

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, emu::Int count, MS_OPS_SITE) {
  emu::CopyIn(dst.place, src.address, emu::kTypeOf<T>, emu::RowsOf(count), {}, site);
}
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, emu::Int count, MS_OPS_SITE) {
  emu::CopyOut(dst.address, src.place, emu::kTypeOf<T>, emu::RowsOf(count), site);
}
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, emu::Int count, MS_OPS_SITE) {
  emu::CopyLocal(dst.place, src.place, emu::kTypeOf<T>, emu::RowsOf(count), site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
              MS_OPS_SITE) {
  emu::CopyIn(dst.place, src.address, emu::kTypeOf<T>, emu::RowsOf(emu::Rows::kBlocks, params), {},
              site);
}
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
              MS_OPS_SITE) {
  emu::CopyOut(dst.address, src.place, emu::kTypeOf<T>, emu::RowsOf(emu::Rows::kBlocks, params),
               site);
}
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
              MS_OPS_SITE) {
  emu::CopyLocal(dst.place, src.place, emu::kTypeOf<T>, emu::RowsOf(emu::Rows::kBlocks, params),
                 site);
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& padding,
                 MS_OPS_SITE) {
  emu::CopyIn(dst.place, src.address, emu::kTypeOf<T>, emu::RowsOf(emu::Rows::kPaddedExt, params),
              emu::PaddingOf(padding), site);
}
template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyParams& params, const DataCopyPadParams& padding, MS_OPS_SITE) {
  emu::CopyIn(dst.place, src.address, emu::kTypeOf<T>, emu::RowsOf(emu::Rows::kPadded, params),
              emu::PaddingOf(padding), site);
}
template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params, MS_OPS_SITE) {
  emu::CopyOut(dst.address, src.place, emu::kTypeOf<T>, emu::RowsOf(emu::Rows::kPaddedExt, params),
               site);
}
template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyParams& params, MS_OPS_SITE) {
  emu::CopyOut(dst.address, src.place, emu::kTypeOf<T>, emu::RowsOf(emu::Rows::kPadded, params),
               site);
}

template <typename T>
void SetAtomicAdd(MS_OPS_SITE) {
  emu::SetAtomic(emu::Atomic::kAdd, emu::kTypeOf<T>, site);
}
template <typename T>
void SetAtomicMax(MS_OPS_SITE) {
  emu::SetAtomic(emu::Atomic::kMax, emu::kTypeOf<T>, site);
}
template <typename T>
void SetAtomicMin(MS_OPS_SITE) {
  emu::SetAtomic(emu::Atomic::kMin, emu::kTypeOf<T>, site);
}
inline void SetAtomicNone(MS_OPS_SITE) { emu::SetAtomic(emu::Atomic::kNone, emu::kOther, site); }

}  // namespace AscendC
