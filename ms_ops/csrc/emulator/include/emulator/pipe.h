// TPipe with its buffers and queues, and the events and barriers that order the pipes.
#pragma once

#include "tensor.h"

namespace AscendC {

enum class TPosition { GM, VECIN, VECOUT, VECCALC, LCM = VECCALC };
using QuePosition = TPosition;
using TEventID = int8_t;

// Each value is four times the setting pipe plus the waiting pipe.
enum class HardEvent {
  S_V = 1,
  S_MTE2,
  S_MTE3,
  V_S,
  V_V,
  V_MTE2,
  V_MTE3,
  MTE2_S,
  MTE2_V,
  MTE2_MTE3 = 11,
  MTE3_S,
  MTE3_V,
  MTE3_MTE2
};

}  // namespace AscendC

namespace ms_ops::emu {

constexpr Route RouteOf(AscendC::HardEvent event) {
  return {static_cast<Pipe>(static_cast<int>(event) / 4),
          static_cast<Pipe>(static_cast<int>(event) % 4)};
}

// Data that stays in UB from end to end passes from the copy in straight to the copy out.
constexpr Route RouteOf(AscendC::TPosition from, AscendC::TPosition to) {
  if (from == AscendC::TPosition::GM) return {kLoad, kVector};
  if (to == AscendC::TPosition::GM) return {kVector, kStore};
  return {kLoad, kStore};
}

}  // namespace ms_ops::emu

inline void pipe_barrier(pipe_t pipe, MS_OPS_SITE) {
  ms_ops::emu::Barrier(static_cast<ms_ops::emu::Pipe>(pipe), site);
}
inline void set_flag(pipe_t from, pipe_t to, int64_t id, MS_OPS_SITE) {
  using ms_ops::emu::Pipe;
  ms_ops::emu::SetFlag({static_cast<Pipe>(from), static_cast<Pipe>(to)}, id, site);
}
inline void wait_flag(pipe_t from, pipe_t to, int64_t id, MS_OPS_SITE) {
  using ms_ops::emu::Pipe;
  ms_ops::emu::WaitFlag({static_cast<Pipe>(from), static_cast<Pipe>(to)}, id, site);
}

namespace AscendC {

template <HardEvent event>
void SetFlag(emu::Int id, MS_OPS_SITE) {
  emu::SetFlag(emu::RouteOf(event), id, site);
}
template <HardEvent event>
void WaitFlag(emu::Int id, MS_OPS_SITE) {
  emu::WaitFlag(emu::RouteOf(event), id, site);
}
template <pipe_t pipe>
void PipeBarrier(MS_OPS_SITE) {
  pipe_barrier(pipe, site);
}

template <bool vector_cores_only = true>
void SyncAll(MS_OPS_SITE) {
  emu::SyncCores(site);
}
template <bool vector_cores_only = true>
void SyncAll(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& scratch,
             emu::Int cores = 0, MS_OPS_SITE) {
  emu::SyncCoresThrough(flags.address, scratch.place, cores, site);
}

template <TPosition from, TPosition to, int32_t depth, auto options = 0>
class TQueBind {
 public:
  template <typename T>
  LocalTensor<T> AllocTensor(MS_OPS_SITE) {
    return LocalTensor<T>(emu::AllocTensor(id_, site));
  }
  template <typename T>
  void FreeTensor(const LocalTensor<T>& tensor, MS_OPS_SITE) {
    emu::FreeTensor(id_, tensor.place, site);
  }
  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor, MS_OPS_SITE) {
    emu::EnQue(id_, tensor.place, nullptr, site);
    return true;
  }
  template <TPosition leg_from, TPosition leg_to, typename T>
  bool EnQue(const LocalTensor<T>& tensor, MS_OPS_SITE) {
    const emu::Route route = emu::RouteOf(leg_from, leg_to);
    emu::EnQue(id_, tensor.place, &route, site);
    return true;
  }
  template <typename T>
  LocalTensor<T> DeQue(MS_OPS_SITE) {
    return LocalTensor<T>(emu::DeQue(id_, site));
  }
  template <TPosition leg_from, TPosition leg_to, typename T>
  LocalTensor<T> DeQue(MS_OPS_SITE) {
    return DeQue<T>(site);
  }

  int32_t GetTensorCountInQue(MS_OPS_SITE) { return emu::InspectQueue(id_, site).queued; }
  bool HasTensorInQue(MS_OPS_SITE) { return emu::InspectQueue(id_, site).queued > 0; }
  bool VacantInQue(MS_OPS_SITE) { return emu::InspectQueue(id_, site).vacant > 0; }
  bool HasIdleBuffer(MS_OPS_SITE) { return emu::InspectQueue(id_, site).idle > 0; }
  void FreeAllEvent(MS_OPS_SITE) { emu::FreeAllEvents(id_, site); }

 private:
  friend class TPipe;
  int id_ = 0;
};

template <TPosition position, int32_t depth, auto options = 0>
class TQue
    : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                      position == TPosition::VECOUT ? TPosition::GM : position, depth, options> {};

template <TPosition position = TPosition::VECCALC>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> Get() const {
    return LocalTensor<T>(place_);
  }
  template <typename T>
  LocalTensor<T> Get(emu::Int count, MS_OPS_SITE) const {
    return GetWithOffset<T>(count, 0, site);
  }
  template <typename T>
  LocalTensor<T> GetWithOffset(emu::Int count, emu::Int offset_bytes, MS_OPS_SITE) const {
    return LocalTensor<T>(emu::SliceBuffer(place_, offset_bytes, count * sizeof(T), site));
  }
  template <typename T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }
  template <typename T>
  void FreeTensor(const LocalTensor<T>&) const {}

 private:
  friend class TPipe;
  emu::Local place_;
};

class TPipe {
 public:
  TPipe(MS_OPS_SITE) : site_(site) { emu::OpenPipe(this, site); }
  TPipe(const TPipe&) = delete;
  ~TPipe() { Destroy(site_); }

  template <TPosition from, TPosition to, int32_t depth, auto options>
  bool InitBuffer(TQueBind<from, to, depth, options>& queue, emu::Int buffers, emu::Int bytes,
                  MS_OPS_SITE) {
    const int position = static_cast<int>(from == TPosition::GM ? to : from);
    queue.id_ = emu::InitQueue(position, emu::RouteOf(from, to), depth, buffers, bytes, site);
    return true;
  }
  template <TPosition position>
  bool InitBuffer(TBuf<position>& buffer, emu::Int bytes, MS_OPS_SITE) {
    buffer.place_ = emu::InitBuffer(bytes, site);
    return true;
  }

  template <HardEvent event>
  TEventID AllocEventID(MS_OPS_SITE) {
    return emu::TakeEvent(emu::RouteOf(event), true, site);
  }
  template <HardEvent event>
  void ReleaseEventID(emu::Int id, MS_OPS_SITE) {
    emu::ReleaseEvent(emu::RouteOf(event), id, site);
  }
  template <HardEvent event>
  TEventID FetchEventID(MS_OPS_SITE) {
    return FetchEventID(event, site);
  }
  TEventID FetchEventID(HardEvent event, MS_OPS_SITE) {
    return emu::TakeEvent(emu::RouteOf(event), false, site);
  }

  void Reset(MS_OPS_SITE) { emu::ResetPipe(false, site); }
  void Destroy(MS_OPS_SITE) {
    if (open_) emu::ResetPipe(true, site);
    open_ = false;
  }

 private:
  emu::Site site_;
  bool open_ = true;
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(MS_OPS_SITE) {
  return static_cast<AscendC::TPipe*>(ms_ops::emu::CurrentPipe(site));
}
