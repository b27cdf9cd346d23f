// One AI core: its UB with shadows, its buffers, queues and events, and what each pipe knows.
//
// Calls run at once and in program order, so ordering faults are found by bookkeeping. Each call
// takes the next tick of the launch's clock and stamps the bytes that it touches. known[p][q] is
// the last tick of pipe q that is certain to have finished before pipe p's next call; events and
// barriers raise it. Touching bytes that carry a later stamp is a hazard.
#pragma once

#include <stdlib.h>

#include <vector>

#include "chip.h"
#include "fault.h"
#include "timeline.h"

namespace ms_ops::emu {

using Tick = uint32_t;
using ByteMask = uint32_t;  // the bytes of one block

constexpr const char* kPipeNames[] = {"S", "V", "MTE2", "MTE3"};

// The last access of one kind to a block: `bytes` at `tick`, and the rest no later than `older`.
struct Stamp {
  Tick Latest(ByteMask among) const { return bytes & among ? tick : older; }
  // Accesses later than `settled` are pooled, so that calls on separate lanes do not conflict.
  void Set(Tick now, ByteMask touched, Tick settled) {
    const bool pooled = tick > settled;
    *this = {now, pooled ? older : tick, pooled ? bytes | touched : touched};
  }

  Tick tick, older;
  ByteMask bytes;
};

// The kinds of access to UB that outlast their issue. A scalar read does not.
enum Track { kScalarWrite, kVectorWrite, kLoadWrite, kVectorRead, kStoreRead, kTracks };

struct Buffer {
  enum State { kPlain, kFree, kHeld, kQueued };

  Int begin = 0, end = 0;
  Int written_end = 0;        // nothing from here on is defined
  Tick latest[kTracks] = {};  // over all its blocks, so that most calls need look at none
  uint32_t lease = 0;
  State state = kPlain;
  int queue = 0;
  Route route = {};  // of the event that the queue has set for it, if `event` is not negative
  int event = -1;
  Site taken{"", 0};
};

struct Queue {
  int position;
  Route route;
  Int depth;
  int first_buffer, buffers;
  int next = 0;
  std::vector<int> queued;
};

struct Event {
  enum Owner { kNobody, kKernel, kQueue };

  Owner owner = kNobody;
  bool handed_out = false;  // ever, by AllocEventID or FetchEventID
  bool set = false;
  Tick carries[4] = {};
  Int flag = 0;  // on the timeline
  Site site{"", 0};
};

// Zeroed memory that costs nothing until it is touched.
template <typename T>
class Zeroed {
 public:
  Zeroed() = default;
  explicit Zeroed(size_t count) { Allocate(count); }
  Zeroed(const Zeroed&) = delete;
  ~Zeroed() { free(items_); }
  void Allocate(size_t count) {
    items_ = static_cast<T*>(calloc(count + 1, sizeof(T)));
    if (!items_) Fail(Rule::kLaunch, "the emulator cannot allocate %zu bytes", count * sizeof(T));
  }
  operator T*() const { return items_; }

 private:
  T* items_ = nullptr;
};

// What outlives a core's run, and is handed to the next core on the same thread. Between runs
// `defined` is all zero and every stamp is in the past.
struct CoreMemory {
  static constexpr Int kBlocks = kLargestUb / kBlockBytes;
  static constexpr Int kScratchBytes = 128 * kLargestUb;
  static constexpr Tick kHistory = 1 << 14;

  Zeroed<uint8_t> data{kLargestUb};
  Zeroed<uint8_t> defined{kLargestUb};  // bit for bit: 1 where `data` holds a written value
  Zeroed<Stamp> stamps{kTracks * kBlocks};
  Zeroed<ByteMask> marks{kBlocks};  // zero between calls
  Zeroed<uint8_t> scratch{kScratchBytes};
  Zeroed<ApiCall> history{kHistory};
  Tick last_tick = 0;
};

// What GetMrgSortResult knows of the last MrgSort: how many records each list gave.
struct MergeResult {
  bool suspended = false, defined = false;
  uint16_t taken[4] = {};
};

struct Launch;

struct Core {
  Core(Launch& launch, CoreMemory& memory, int index);

  void Require(const Support& support, Type type) const;
  template <typename T>
  T* Scratch(Int count) {
    T* items = reinterpret_cast<T*>(memory.scratch + scratch_used);
    scratch_used += RoundUp(count * sizeof(T), kRepeatBytes);
    return items;
  }

  // Makes everything issued so far on `route.from` precede what is issued next on `route.to`.
  void Order(Route route);
  void OrderAll();
  // Reports that this call on `pipe` is not ordered after the call at `tick` on `other`.
  void Hazard(Pipe pipe, Pipe other, Tick tick, const char* what, bool other_wrote);

  Buffer& BufferOf(const Local& tensor, const char* role);
  void Forget(Buffer& buffer);
  void ReleaseBuffers();
  void Finish();

  Launch& launch;
  CoreMemory& memory;
  const Chip& chip;
  const int index;

  ApiCall call;
  Tick now = 0, started = 0;
  Tick known[4][4] = {};
  Int scratch_used = 0;
  Timeline timeline;

  void* pipe = nullptr;
  std::vector<Buffer> buffers;
  std::vector<Queue> queues;
  uint32_t leases = 0;
  Event events[4][4][8];

  Atomic atomic = Atomic::kNone;
  Type atomic_type = kOther;
  Site atomic_site{"", 0};
  bool counter_mode = false;
  Site mask_mode_site{"", 0};
  Mask mask{Mask::kBits, ~0ULL, ~0ULL};
  MergeResult last_merge;
};

// The core that this thread runs.
inline thread_local Core* current_core = nullptr;

// Starts a call that touches no memory.
inline Core& Enter(const char* name, Site site) {
  Core& core = *current_core;
  core.call = {name, site};
  return core;
}

// Starts a call that does, and gives it a tick.
Core& Issue(const char* name, Site site);

inline void InRange(const char* name, Int value, Int low, Int high) {
  if (value < low || value > high) {
    Fail(Rule::kParameter, "%s is %ld, outside %ld..%ld", name, value, low, high);
  }
}

// The events that queues use on the kernel's behalf.
int RaiseQueueEvent(Core& core, Route route);
void AwaitQueueEvent(Core& core, Route route, int id);

}  // namespace ms_ops::emu
