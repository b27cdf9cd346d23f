// TPipe's buffers and queues. Queues take their events from the same pool as the kernel.
#include <string.h>

#include "launch_state.h"

namespace ms_ops::emu {

constexpr size_t kMaxBuffers = 64;
constexpr Int kMaxBuffersPerPosition = 8;

Buffer& Core::BufferOf(const Local& tensor, const char* role) {
  if (tensor.buffer < 0) Fail(Rule::kUbAccess, "%s has no buffer: it was never allocated", role);
  if (static_cast<size_t>(tensor.buffer) >= buffers.size() ||
      buffers[tensor.buffer].lease != tensor.lease) {
    Fail(Rule::kQueue, "%s was already freed", role);
  }
  return buffers[tensor.buffer];
}

void Core::Forget(Buffer& buffer) {
  memset(memory.defined + buffer.begin, 0, buffer.written_end - buffer.begin);
  buffer.written_end = buffer.begin;
}

static void AwaitBuffer(Core& core, Buffer& buffer) {
  if (buffer.event >= 0) AwaitQueueEvent(core, buffer.route, buffer.event);
  buffer.event = -1;
}

static void RaiseBuffer(Core& core, Buffer& buffer, Route route) {
  buffer.route = route;
  buffer.event = RaiseQueueEvent(core, route);
}

void Core::ReleaseBuffers() {
  for (Buffer& buffer : buffers) {
    if (buffer.state == Buffer::kHeld || buffer.state == Buffer::kQueued) {
      call = {"AllocTensor", buffer.taken};
      Fail(Rule::kQueue, "this tensor is never %s",
           buffer.state == Buffer::kHeld ? "freed" : "dequeued");
    }
    AwaitBuffer(*this, buffer);
    Forget(buffer);
  }
  buffers.clear();
  // Queues keep their numbers, so that one from before a Reset is told from a new one.
  for (Queue& queue : queues) queue.buffers = 0;
}

void OpenPipe(void* pipe, Site site) {
  Core& core = Enter("TPipe", site);
  if (core.pipe) Fail(Rule::kResources, "a kernel may have only one TPipe at a time");
  core.pipe = pipe;
}

void ResetPipe(bool close, Site site) {
  Core& core = Enter(close ? "the end of the TPipe" : "Reset", site);
  core.ReleaseBuffers();
  for (auto& from : core.events) {
    for (auto& ids : from) {
      for (Event& event : ids) event.owner = Event::kNobody;
    }
  }
  if (!close) return;
  core.OrderAll();
  core.timeline.Barrier(kAllPipes);
  core.pipe = nullptr;
}

void* CurrentPipe(Site site) {
  Core& core = Enter("GetTPipePtr", site);
  if (!core.pipe) Fail(Rule::kResources, "there is no TPipe");
  return core.pipe;
}

static Local Handle(const Core& core, const Buffer& buffer) {
  return {buffer.begin, buffer.end - buffer.begin,
          static_cast<int32_t>(&buffer - core.buffers.data()), buffer.lease};
}

static Buffer& Carve(Core& core, Int bytes) {
  InRange("the length", bytes, 1, UINT32_MAX);
  if (core.buffers.size() == kMaxBuffers)
    Fail(Rule::kResources, "a kernel may have at most %zu buffers", kMaxBuffers);
  Buffer buffer;
  buffer.begin = buffer.written_end = core.buffers.empty() ? 0 : core.buffers.back().end;
  buffer.end = buffer.begin + RoundUp(bytes, kBlockBytes);
  if (buffer.end > core.chip.usable_ub) {
    Fail(Rule::kResources, "the buffers need %ld bytes of UB, and %s has %ld to give", buffer.end,
         core.chip.name, core.chip.usable_ub);
  }
  buffer.lease = ++core.leases;
  // After a Reset, earlier calls may still be using these bytes.
  for (Tick& tick : buffer.latest) tick = core.launch.clock;
  core.launch.counts.ub_bytes = Most(core.launch.counts.ub_bytes, buffer.end);
  return core.buffers.emplace_back(buffer);
}

Local InitBuffer(Int bytes, Site site) {
  Core& core = Enter("InitBuffer", site);
  return Handle(core, Carve(core, bytes));
}

Local SliceBuffer(const Local& whole, Int offset, Int bytes, Site site) {
  Enter("Get", site).BufferOf(whole, "the TBuf");
  if (offset % kBlockBytes)
    Fail(Rule::kUbAccess, "the offset %ld is not aligned to 32 bytes", offset);
  if (offset < 0 || bytes < 0 || bytes > whole.bytes - offset) {
    Fail(Rule::kUbAccess, "bytes %ld..%ld are outside the buffer of %ld", offset, offset + bytes,
         whole.bytes);
  }
  return {whole.address + offset, bytes, whole.buffer, whole.lease};
}

Local LocalAt(uint64_t address, Site site) {
  Core& core = Enter("TransDataTo5HD", site);
  for (const Buffer& buffer : core.buffers) {
    if (address >= static_cast<uint64_t>(buffer.end)) continue;
    if (buffer.state == Buffer::kFree)
      Fail(Rule::kQueue, "UB address %lu is in a freed buffer", address);
    Local place = Handle(core, buffer);
    place.address = address;
    return place;
  }
  Fail(Rule::kUbAccess, "UB address %lu is in no buffer", address);
}

int InitQueue(int position, Route route, Int depth, Int buffers, Int bytes, Site site) {
  Core& core = Enter("InitBuffer", site);
  InRange("the queue's depth", depth, 1, kMaxBuffers);
  InRange("the buffer count", buffers, 1, 255);
  Int total = buffers;
  for (const Queue& queue : core.queues) total += queue.position == position ? queue.buffers : 0;
  if (total > kMaxBuffersPerPosition) {
    Fail(Rule::kResources,
         "the queues of one position have %ld buffers, and there are events for %ld", total,
         kMaxBuffersPerPosition);
  }
  core.queues.push_back({position,
                         route,
                         depth,
                         static_cast<int>(core.buffers.size()),
                         static_cast<int>(buffers),
                         0,
                         {}});
  for (Int i = 0; i < buffers; ++i) {
    Buffer& buffer = Carve(core, bytes);
    buffer.state = Buffer::kFree;
    buffer.queue = core.queues.size();
  }
  return core.queues.size();
}

static Queue& QueueOf(Core& core, int id) {
  if (id < 1 || static_cast<size_t>(id) > core.queues.size() || core.queues[id - 1].buffers == 0) {
    Fail(Rule::kQueue, "the queue has no buffers; call InitBuffer first");
  }
  return core.queues[id - 1];
}

static Buffer& HeldBuffer(Core& core, int id, const Local& tensor) {
  Buffer& buffer = core.BufferOf(tensor, "the tensor");
  if (buffer.queue != id) Fail(Rule::kQueue, "the tensor is not from this queue");
  if (buffer.state == Buffer::kQueued) Fail(Rule::kQueue, "the tensor is still in the queue");
  return buffer;
}

static Core& EnterQueueCall(const char* name, Site site) {
  Core& core = Enter(name, site);
  core.timeline.Work(kScalar, kQueueCycles);
  return core;
}

Local AllocTensor(int id, Site site) {
  Core& core = EnterQueueCall("AllocTensor", site);
  Queue& queue = QueueOf(core, id);
  for (int tried = 0; tried < queue.buffers; ++tried) {
    Buffer& buffer = core.buffers[queue.first_buffer + queue.next];
    queue.next = (queue.next + 1) % queue.buffers;
    if (buffer.state != Buffer::kFree) continue;
    AwaitBuffer(core, buffer);
    core.Forget(buffer);
    buffer.state = Buffer::kHeld;
    buffer.taken = site;
    return Handle(core, buffer);
  }
  Fail(Rule::kQueue, "none of the queue's %d buffers is free", queue.buffers);
}

void FreeTensor(int id, const Local& tensor, Site site) {
  Core& core = EnterQueueCall("FreeTensor", site);
  const Route route = QueueOf(core, id).route;
  Buffer& buffer = HeldBuffer(core, id, tensor);
  buffer.state = Buffer::kFree;
  buffer.lease = ++core.leases;
  RaiseBuffer(core, buffer, {route.to, route.from});
}

void EnQue(int id, const Local& tensor, const Route* route, Site site) {
  Core& core = EnterQueueCall("EnQue", site);
  Queue& queue = QueueOf(core, id);
  Buffer& buffer = HeldBuffer(core, id, tensor);
  if (static_cast<Int>(queue.queued.size()) == queue.depth)
    Fail(Rule::kQueue, "the queue is full at its depth of %ld", queue.depth);
  buffer.state = Buffer::kQueued;
  queue.queued.push_back(tensor.buffer);
  RaiseBuffer(core, buffer, route ? *route : queue.route);
}

Local DeQue(int id, Site site) {
  Core& core = EnterQueueCall("DeQue", site);
  Queue& queue = QueueOf(core, id);
  if (queue.queued.empty()) Fail(Rule::kQueue, "the queue is empty");
  Buffer& buffer = core.buffers[queue.queued.front()];
  queue.queued.erase(queue.queued.begin());
  buffer.state = Buffer::kHeld;
  AwaitBuffer(core, buffer);
  return Handle(core, buffer);
}

QueueState InspectQueue(int id, Site site) {
  Core& core = Enter("a question to a queue", site);
  const Queue& queue = QueueOf(core, id);
  const int queued = queue.queued.size();
  int idle = 0;
  for (int i = 0; i < queue.buffers; ++i)
    idle += core.buffers[queue.first_buffer + i].state == Buffer::kFree;
  return {queued, static_cast<int>(queue.depth) - queued, idle};
}

void FreeAllEvents(int id, Site site) {
  Core& core = Enter("FreeAllEvent", site);
  const Queue& queue = QueueOf(core, id);
  for (int i = 0; i < queue.buffers; ++i) {
    Buffer& buffer = core.buffers[queue.first_buffer + i];
    if (buffer.state == Buffer::kFree) AwaitBuffer(core, buffer);
  }
}

}  // namespace ms_ops::emu
