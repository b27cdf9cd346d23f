#include "binding/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <stdexcept>

#include "binding/export.h"
#include "binding/rule.h"

// The builds that this processor can run, fastest first. The features are those of setup.py's
// flags; every processor with AVX2 has F16C too.
MS_OPS_EXPORT const char* ms_ops_instruction_sets() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return !avx2 ? "baseline" : avx512 ? "avx512 avx2 baseline" : "avx2 baseline";
#elif defined(__aarch64__)
  return "neon";
#else
  return "baseline";
#endif
}

// The build to use, settled at the first call. A forced one may not be runnable.
MS_OPS_EXPORT const char* ms_ops_instruction_set() {
  static const std::string* const chosen = [] {
    const char* forced = std::getenv("MS_OPS_CPU_ISA");
    return new std::string(forced && *forced ? forced
                                             : ms_ops::Split(ms_ops_instruction_sets(), ' ')[0]);
  }();
  return chosen->c_str();
}

namespace ms_ops {
namespace {

std::string CpuLibraryPath() {
  const std::string isa = ms_ops_instruction_set();
  const std::vector<std::string> runnable = Split(ms_ops_instruction_sets(), ' ');
  if (std::find(runnable.begin(), runnable.end(), isa) == runnable.end()) {
    throw std::runtime_error("this machine cannot run MS_OPS_CPU_ISA=" + isa);
  }
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&CpuLibraryPath), &self);
  const std::string path = self.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "libms_ops_cpu_" + isa + ".so";
}

LaunchFunction Open(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "ms_ops_launch") : nullptr;
  if (entry == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<LaunchFunction>(entry);
}

}  // namespace

LaunchFunction FindLaunch(const std::string& path) {
  if (!path.empty()) {
    // No library is ever closed, and opening one again compares it with every one that is loaded.
    thread_local std::map<std::string, LaunchFunction> opened;
    LaunchFunction& entry = opened[path];
    return entry ? entry : entry = Open(path);
  }
  static const LaunchFunction cpu = Open(CpuLibraryPath());
  return cpu;
}

}  // namespace ms_ops
