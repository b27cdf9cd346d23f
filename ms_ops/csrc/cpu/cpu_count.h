#pragma once

namespace ms_ops {

// The CPUs that this process may use, divided among the workers that msrun started beside it.
int DefaultThreadCount();

}  // namespace ms_ops
