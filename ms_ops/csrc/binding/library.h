// Finds a kernel library, and for the CPU the build that suits this processor.
#pragma once

#include <string>

#include "launch.h"

namespace ms_ops {

using LaunchFunction = decltype(&ms_ops_launch);

// The entry of the library at `path`, or of the CPU kernels if `path` is empty. It stays loaded.
LaunchFunction FindLaunch(const std::string& path);

}  // namespace ms_ops
