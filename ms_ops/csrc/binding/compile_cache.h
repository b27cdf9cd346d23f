// MindSpore's compile cache gives a process the graph that an earlier one compiled, and runs none
// of our Python on the way. Only the CPU kernels may go into it (backends/base.py), so what is left
// to notice here is that this process asked for another backend.
#pragma once

#include "binding/launcher.h"

namespace ms_ops {

// MindSpore sets up each `node` of a graph on the thread that asked for the graph, and that is when
// the choice of backend counts. But only an error at the launch reaches the user with its message.
void NoteBackendAtSetUp(const void* node, const Attributes& attributes);
void RefuseOtherBackend(const void* node);

}  // namespace ms_ops
