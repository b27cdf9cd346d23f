// The one way into a kernel. Kernels trust their buffers, so each is first held against the
// signature, whoever made it: Python, a dynamic-shape graph, or a graph loaded from a file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binding/rule.h"
#include "launch.h"

namespace ms_ops {

// The `ms_ops_*` attributes that describe a call (backends/aot.py).
class Attributes {
 public:
  virtual ~Attributes() = default;
  virtual std::optional<std::string> Find(const char* name) const = 0;
  std::string Get(const char* name) const;
};

Rule ReadRule(const Attributes& attributes);

// Runs the kernel on the inputs and then the outputs, or throws.
void Launch(const Attributes& attributes, const std::vector<MsOpsTensor>& tensors);

}  // namespace ms_ops
