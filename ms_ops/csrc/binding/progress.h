// Lets Python sleep through a kernel that MindSpore runs on a thread of its own. MindSpore's own
// wait spins, which takes a core from the kernel's threads.
#pragma once

namespace ms_ops {

// Marks a kernel as running for its lifetime.
class Running {
 public:
  Running();
  ~Running();
};

}  // namespace ms_ops
