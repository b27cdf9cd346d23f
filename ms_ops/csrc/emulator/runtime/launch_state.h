// What the cores of one launch share: GM with its shadows, the clock and the counts.
#pragma once

#include <deque>
#include <unordered_map>

#include "core.h"

namespace ms_ops::emu {

// Who touched a block of GM in one way since the last SyncAll. Cores run one after another, so a
// tick also tells which core it was.
struct GmStamp {
  Stamp dma;  // the running core's copies
  Tick tick;
  ByteMask mine, others;  // by the core that ran at `tick`, and by the cores before it
};

// A 64-byte line that some core's scalar unit has cached. Each mask has a bit per core.
struct CacheLineState {
  uint64_t cached = 0, stale = 0;
  int storer = -1;
  bool dirty = false;
  Int first_dirty = 0;  // in the tensor, while the line is dirty
  Tick stored = 0;
};

struct GmTensor {
  enum Role { kInput, kOutput, kWorkspace };
  enum Use { kWrites, kAtomics, kReads, kUses };

  std::string name;
  Role role = kInput;
  uint8_t* data = nullptr;
  Int bytes = 0;
  // An input has no shadow, since nothing may write it. The stamps appear with their first use.
  Zeroed<uint8_t> defined;
  Zeroed<GmStamp> stamps[kUses];
  std::unordered_map<Int, CacheLineState> lines;
  // For an output: which call left undefined bytes in a block.
  std::unordered_map<Int, std::pair<int, ApiCall>> spoiled;
};

struct Counts {
  Int gm_bytes = 0, scalar_gm_accesses = 0, vector_calls = 0, ub_bytes = 0;
};

class Scheduler;

struct Launch {
  // Kernels get addresses that map to nothing and are far apart. So any offset still names the
  // tensor that it started from, and a raw dereference traps.
  static constexpr uint64_t kFirstAddress = 1ULL << 55, kSpacing = 1ULL << 46;
  static uint64_t AddressOf(size_t tensor) {
    return kFirstAddress + tensor * kSpacing + kSpacing / 2;
  }

  GmTensor& AddTensor(const std::string& name, GmTensor::Role role, void* data, Int bytes);
  void CheckOutputs() const;

  const Chip* chip = nullptr;
  std::string title;  // the kernel and the chip, for messages
  bool auto_sync = false;
  Int block_dim = 0;
  std::deque<GmTensor> tensors;  // inputs, outputs, workspace
  std::string init_values;       // the outputs that the host asked to have cleared, for messages
  const uint8_t* tiling = nullptr;
  size_t tiling_bytes = 0;
  uint64_t key = 0;
  bool key_tested = false, key_matched = false;

  Tick clock = 0;
  Tick phase_start = 0;                     // the last SyncAll
  std::vector<std::pair<Tick, int>> turns;  // since then: when each core began to run
  Scheduler* scheduler = nullptr;
  Counts counts;
  Timeline::Detail detail = Timeline::kNothing;
  std::vector<Timeline> timelines;  // of the cores that have exited
};

// Runs `entry` on every core. Throws the finished message, as a std::string, at the first fault.
void RunCores(Launch& launch, void (*entry)(uint8_t** arguments));

// A checked range of GM.
struct GmRange {
  GmTensor* tensor;
  Int offset;
};

GmRange Locate(Core& core, uint64_t address, Int bytes, int alignment, bool write);
void LoadGm(Core& core, GmRange source, Int bytes, uint8_t* data, uint8_t* defined);
void StoreGm(Core& core, GmRange target, Int bytes, const uint8_t* data, const uint8_t* defined);

}  // namespace ms_ops::emu
