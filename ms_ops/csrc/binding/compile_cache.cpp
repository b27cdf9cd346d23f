#include "binding/compile_cache.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <stdexcept>

#include "binding/export.h"

namespace ms_ops {
namespace {

struct Choices {
  std::mutex mutex;
  std::string of_process;
  std::map<const void*, std::string> of_refused_node;
};

// Never destroyed, since MindSpore's threads may outlive static objects.
Choices& choices = *new Choices;
thread_local std::string choice_of_thread;

}  // namespace

// selection.py reports each change. An empty name withdraws the choice.
MS_OPS_EXPORT void ms_ops_note_backend(const char* name, int for_thread) {
  std::lock_guard<std::mutex> lock(choices.mutex);
  (for_thread ? choice_of_thread : choices.of_process) = name;
}

void NoteBackendAtSetUp(const void* node, const Attributes& attributes) {
  // Only a primitive that was built for the cache has this.
  const std::optional<std::string> by_default = attributes.Find("ms_ops_default_backend");
  std::lock_guard<std::mutex> lock(choices.mutex);
  choices.of_refused_node.erase(node);  // An earlier node may have had this address.
  if (!by_default) return;
  const char* variable = std::getenv("MS_OPS_BACKEND");
  for (const std::string& name :
       {choice_of_thread, choices.of_process, std::string(variable ? variable : ""), *by_default}) {
    if (name.empty()) continue;
    if (name != "cpu") choices.of_refused_node[node] = name;
    return;
  }
}

void RefuseOtherBackend(const void* node) {
  std::lock_guard<std::mutex> lock(choices.mutex);
  const auto refused = choices.of_refused_node.find(node);
  if (refused == choices.of_refused_node.end()) return;
  throw std::runtime_error("backend '" + refused->second +
                           "' was asked for, but the compile cache holds this graph for 'cpu'; "
                           "unset MS_COMPILER_CACHE_ENABLE");
}

}  // namespace ms_ops
