// A core's life from entry to exit, and the ordering of its pipes.
#include <string.h>

#include "launch_state.h"

namespace ms_ops::emu {

std::string Describe(const ApiCall& call) {
  const char* file = call.site.file;
  if (!file) return call.name;
  // Clang puts "./" before a relative path, and GCC does not.
  return Text("%s at %s:%d", call.name, strncmp(file, "./", 2) ? file : file + 2, call.site.line);
}

Core::Core(Launch& launch, CoreMemory& memory, int index)
    : launch(launch),
      memory(memory),
      chip(*launch.chip),
      index(index),
      timeline(launch.detail, &call) {}

Core& Issue(const char* name, Site site) {
  Core& core = Enter(name, site);
  core.now = ++core.launch.clock;
  if (core.now == UINT32_MAX)
    Fail(Rule::kLaunch, "the launch makes more calls than the emulator counts");
  core.memory.history[core.now % CoreMemory::kHistory] = core.call;
  core.scratch_used = 0;
  return core;
}

void Core::Require(const Support& support, Type type) const {
  const Types types = support.on[chip.arch];
  if (types == kNoTypes) Fail(Rule::kUnsupported, "%s does not have this call", chip.name);
  if (!(types & SetOf(type))) {
    Fail(Rule::kUnsupported, "%s does not have this call for %s", chip.name, kTypeNames[type]);
  }
}

// What a flag set on `from` tells its waiter: that pipe's own past, and all that it had waited for.
static void Snapshot(const Core& core, Pipe from, Tick (&carries)[4]) {
  memcpy(carries, core.known[from], sizeof(carries));
  carries[from] = core.launch.clock;
}

// The scalar unit issues every call, so whatever it has waited for precedes all later calls.
static void Learn(Core& core, Pipe to, const Tick (&carries)[4]) {
  for (int pipe = 0; pipe < 4; ++pipe) {
    if (pipe != to && to != kScalar) continue;
    for (int other = 0; other < 4; ++other) {
      if (carries[other] > core.known[pipe][other]) core.known[pipe][other] = carries[other];
    }
  }
}

void Core::Order(Route route) {
  Tick carries[4];
  Snapshot(*this, route.from, carries);
  Learn(*this, route.to, carries);
  if (route.from == route.to) return timeline.Barrier(route.to);
  timeline.Order(route.from, route.to);
}

void Core::OrderAll() {
  for (auto& row : known) {
    for (Tick& tick : row) tick = launch.clock;
  }
}

void Core::Hazard(Pipe pipe, Pipe other, Tick tick, const char* what, bool other_wrote) {
  const bool automatic =
      pipe == kScalar || other == kScalar || (pipe == kVector && other == kVector);
  if (launch.auto_sync && automatic) {
    Order({other, pipe});
    known[pipe][other] = now - 1;
    return;
  }
  const std::string earlier = now - tick < CoreMemory::kHistory
                                  ? Describe(memory.history[tick % CoreMemory::kHistory])
                                  : "a much earlier call";
  const std::string remedy = pipe == other
                                 ? Text("PipeBarrier<PIPE_%s>", kPipeNames[pipe])
                                 : Text("%s_%s event", kPipeNames[other], kPipeNames[pipe]);
  Fail(Rule::kHazard, "%s may still be %s by %s; there is no %s between them", what,
       other_wrote ? "being written" : "being read", earlier.c_str(), remedy.c_str());
}

static std::string EventName(Route route, Int id) {
  return Text("%s_%s event %ld", kPipeNames[route.from], kPipeNames[route.to], id);
}

static Event& EventOf(Core& core, Route route, Int id) {
  if (route.from == kAllPipes || route.to == kAllPipes)
    Fail(Rule::kParameter, "an event joins two single pipes");
  InRange("the event ID", id, 0, 7);
  return core.events[route.from][route.to][id];
}

static Event& KernelEvent(Core& core, Route route, Int id) {
  Event& event = EventOf(core, route, id);
  if (event.owner == Event::kQueue) {
    Fail(Rule::kEvent, "%s belongs to a queue since %s:%d; take an ID from the TPipe",
         EventName(route, id).c_str(), event.site.file, event.site.line);
  }
  return event;
}

// The vendor's manual keeps IDs 6 and 7 from a kernel that picks its own: 7 serves the compiler's
// sync. Its TPipe hands out the lowest free ID of all eight, and those that it gives are allowed.
static Event& FlagEvent(Core& core, Route route, Int id) {
  constexpr Int kFirstReserved = 6;
  Event& event = KernelEvent(core, route, id);
  if (id >= kFirstReserved && !event.handed_out) {
    Fail(Rule::kEvent, "%s is reserved for the system; use 0 to 5, or take an ID from the TPipe",
         EventName(route, id).c_str());
  }
  return event;
}

static int Unowned(Core& core, Route route) {
  for (int id = 0; id < 8; ++id) {
    if (core.events[route.from][route.to][id].owner == Event::kNobody) return id;
  }
  Fail(Rule::kResources, "all 8 %s_%s event IDs are taken", kPipeNames[route.from],
       kPipeNames[route.to]);
}

static void Raise(Core& core, Event& event, Route route, Int id) {
  if (event.set) {
    Fail(Rule::kEvent, "%s is set again, with no wait since %s:%d", EventName(route, id).c_str(),
         event.site.file, event.site.line);
  }
  event.set = true;
  event.site = core.call.site;
  Snapshot(core, route.from, event.carries);
  event.flag = core.timeline.Set(route.from);
}

static void Await(Core& core, Event& event, Route route, Int id) {
  if (!event.set)
    Fail(Rule::kEvent, "%s was not set, so the wait never ends", EventName(route, id).c_str());
  event.set = false;
  Learn(core, route.to, event.carries);
  core.timeline.Wait(route.to, event.flag);
}

int RaiseQueueEvent(Core& core, Route route) {
  const int id = Unowned(core, route);
  Event& event = EventOf(core, route, id);
  Raise(core, event, route, id);
  event.owner = Event::kQueue;
  return id;
}

void AwaitQueueEvent(Core& core, Route route, int id) {
  Event& event = EventOf(core, route, id);
  Await(core, event, route, id);
  event.owner = Event::kNobody;
}

int TakeEvent(Route route, bool reserve, Site site) {
  Core& core = Enter(reserve ? "AllocEventID" : "FetchEventID", site);
  const int id = Unowned(core, route);
  Event& event = EventOf(core, route, id);
  event.handed_out = true;
  if (reserve) event.owner = Event::kKernel;
  return id;
}

void ReleaseEvent(Route route, Int id, Site site) {
  Event& event = KernelEvent(Enter("ReleaseEventID", site), route, id);
  if (event.owner != Event::kKernel)
    Fail(Rule::kEvent, "%s was not allocated", EventName(route, id).c_str());
  event.owner = Event::kNobody;
}

void SetFlag(Route route, Int id, Site site) {
  Core& core = Enter("SetFlag", site);
  Raise(core, FlagEvent(core, route, id), route, id);
}

void WaitFlag(Route route, Int id, Site site) {
  Core& core = Enter("WaitFlag", site);
  Await(core, FlagEvent(core, route, id), route, id);
}

void Barrier(Pipe pipe, Site site) {
  Core& core = Enter("PipeBarrier", site);
  if (pipe == kScalar) Fail(Rule::kUnsupported, "a barrier on PIPE_S is a hardware error");
  core.timeline.Barrier(pipe);
  if (pipe == kAllPipes) return core.OrderAll();
  core.known[pipe][pipe] = core.launch.clock;
}

void Core::Finish() {
  ReleaseBuffers();
  for (int from = 0; from < 4; ++from) {
    for (int to = 0; to < 4; ++to) {
      for (int id = 0; id < 8; ++id) {
        if (!events[from][to][id].set) continue;
        call = {"SetFlag", events[from][to][id].site};
        Fail(Rule::kEvent, "%s is still set at exit, which would release a wait in the next kernel",
             EventName({Pipe(from), Pipe(to)}, id).c_str());
      }
    }
  }
  if (atomic != Atomic::kNone) {
    call = {"SetAtomic", atomic_site};
    Fail(Rule::kLaunch, "atomic mode is still on at exit; call SetAtomicNone");
  }
  // The mask's value may stay changed, since each call sets its own. It does not set the mode.
  if (counter_mode) {
    call = {"SetMaskCount", mask_mode_site};
    Fail(Rule::kLaunch,
         "the mask is still in counter mode at exit, where the next kernel would misread its "
         "masks; call SetMaskNorm");
  }
  launch.timelines[index] = std::move(timeline);
}

Int BlockIndex() { return current_core->index; }
Int BlockCount() { return current_core->launch.block_dim; }

bool TilingKeyIs(uint64_t key) {
  Launch& launch = current_core->launch;
  launch.key_tested = true;
  launch.key_matched |= key == launch.key;
  return key == launch.key;
}

void ReadTiling(void* target, size_t bytes, Site site) {
  const Launch& launch = Enter("GET_TILING_DATA", site).launch;
  if (bytes > launch.tiling_bytes) {
    Fail(Rule::kLaunch, "the struct has %zu bytes, but the host's SetDataSize gave %zu", bytes,
         launch.tiling_bytes);
  }
  memcpy(target, launch.tiling, bytes);
}

uint8_t* UserWorkspace() {
  return reinterpret_cast<uint8_t*>(Launch::AddressOf(current_core->launch.tensors.size() - 1));
}

void Assert(bool holds, const char* text, Site site) {
  Enter("ASSERT", site);
  if (!holds) Fail(Rule::kLaunch, "%s failed", text);
}

}  // namespace ms_ops::emu
