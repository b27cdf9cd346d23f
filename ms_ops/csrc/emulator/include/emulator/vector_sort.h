// Vector calls that sort records of 8 bytes: a score, and in the upper four bytes an index.
#pragma once

#include "tensor.h"

namespace AscendC {

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
  __aicore__ MrgSort4Info() {}
  __aicore__ MrgSort4Info(const uint16_t lengths[MRG_SORT_ELEMENT_LEN], bool suspends,
                          emu::Int valid, emu::Int repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(suspends),
        validBit(valid),
        repeatTimes(repeats) {}

  emu::Int elementLengths[MRG_SORT_ELEMENT_LEN] = {};
  bool ifExhaustedSuspension = false;
  emu::Int validBit = 0, repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
  __aicore__ MrgSortSrcList() {}
  __aicore__ MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second,
                            const LocalTensor<T>& third, const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}

  LocalTensor<T> src1, src2, src3, src4;
};

template <typename T>
__aicore__ void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
                       const LocalTensor<uint32_t>& indices, emu::Int repeats, MS_OPS_SITE) {
  emu::SortGroups(dst.place, scores.place, indices.place, emu::kTypeOf<T>, repeats, site);
}

template <typename T>
__aicore__ void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src,
                        const MrgSort4Info& params, MS_OPS_SITE) {
  const emu::Local lists[] = {src.src1.place, src.src2.place, src.src3.place, src.src4.place};
  emu::MergeLists(dst.place, lists, params.elementLengths, emu::kTypeOf<T>, params.validBit,
                  params.ifExhaustedSuspension, params.repeatTimes, site);
}

__aicore__ inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third,
                                        uint16_t& fourth, MS_OPS_SITE) {
  uint16_t taken[MRG_SORT_ELEMENT_LEN];
  emu::MergedCounts(taken, site);
  first = taken[0];
  second = taken[1];
  third = taken[2];
  fourth = taken[3];
}

// Splits 32 records a repeat into their scores and their indices, as two calls of GatherMask.
template <typename T>
__aicore__ void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
                        const LocalTensor<T>& records, emu::Int repeats, MS_OPS_SITE) {
  emu::SplitRecords(scores.place, indices.place, records.place, emu::kTypeOf<T>, repeats, site);
}

}  // namespace AscendC
