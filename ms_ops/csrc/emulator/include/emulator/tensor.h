// LocalTensor and GlobalTensor: typed handles on UB and GM. Neither holds a host pointer.
#pragma once

#include "language.h"

namespace AscendC {

template <typename T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(const emu::Local& place) : place(place) {}

  void operator=(const emu::Expression& expression) const {
    emu::Assign({&place, emu::kTypeOf<T>}, expression);
  }

  LocalTensor operator[](emu::Int offset) const {
    const emu::Int skipped = offset * static_cast<emu::Int>(sizeof(T));
    return LocalTensor({place.address + skipped, place.bytes - skipped, place.buffer, place.lease});
  }
  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(place);
  }

  T GetValue(emu::Int index, MS_OPS_SITE) const {
    T value;
    emu::GetLocal(place, index, sizeof(T), &value, site);
    return value;
  }
  template <typename U>
  void SetValue(emu::Int index, U value, MS_OPS_SITE) const {
    const T element = static_cast<T>(value);
    emu::SetLocal(place, index, sizeof(T), &element, site);
  }
  // Read only: on the device this is a reference, whose stores could not be checked.
  const T operator()(emu::Int index, MS_OPS_SITE) const { return GetValue(index, site); }

  uint32_t GetSize() const { return place.bytes / sizeof(T); }
  void SetSize(emu::Int count) { place.bytes = count * sizeof(T); }
  uint64_t GetPhyAddr(emu::Int offset = 0) const { return place.address + offset * sizeof(T); }

  emu::Local place;
};

template <typename T>
class GlobalTensor {
 public:
  using PrimType = T;

  // The count only feeds GetSize, as on the device. Accesses are held to the real tensor.
  void SetGlobalBuffer(__gm__ T* buffer, uint64_t count = 0) {
    address = reinterpret_cast<uint64_t>(buffer);
    count_ = count;
  }
  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest;
    rest.address = address + offset * sizeof(T);
    rest.count_ = count_ > offset ? count_ - offset : 0;
    return rest;
  }

  T GetValue(emu::Int index, MS_OPS_SITE) const {
    T value;
    emu::GetGlobal(address, index, sizeof(T), &value, site);
    return value;
  }
  void SetValue(emu::Int index, T value, MS_OPS_SITE) const {
    emu::SetGlobal(address, index, sizeof(T), &value, site);
  }
  const T operator()(emu::Int index, MS_OPS_SITE) const { return GetValue(index, site); }

  uint64_t GetSize() const { return count_; }
  const __gm__ T* GetPhyAddr() const { return reinterpret_cast<__gm__ T*>(address); }
  __gm__ T* GetPhyAddr(uint64_t offset) const {
    return reinterpret_cast<__gm__ T*>(address) + offset;
  }

  uint64_t address = 0;

 private:
  uint64_t count_ = 0;
};

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_OUT = 2 };

template <typename T, CacheLine extent, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, MS_OPS_SITE) {
  emu::FlushCache(tensor.address, extent == CacheLine::ENTIRE_DATA_CACHE, site);
}

}  // namespace AscendC

namespace ms_ops::emu {

template <typename T>
Operand Tensor(const AscendC::LocalTensor<T>& tensor, Int block_stride = 1, Int repeat_stride = 8) {
  return {&tensor.place, kTypeOf<T>, block_stride, repeat_stride, nullptr};
}

template <typename T>
Operand Scalar(const T& value) {
  return {nullptr, kTypeOf<T>, 0, 0, &value};
}

}  // namespace ms_ops::emu
