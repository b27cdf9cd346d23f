// A broken rule ends the launch with an exception, which ms_ops_launch turns into its message.
#pragma once

#include <string>

namespace ms_ops::emu {

enum class Rule {
  kUnsupported,
  kUbAccess,
  kResources,
  kGmAccess,
  kParameter,
  kOffset,
  kOverlap,
  kUndefined,
  kHazard,
  kEvent,
  kQueue,
  kCores,
  kLaunch
};

struct Fault {
  Rule rule;
  std::string text;
};

__attribute__((format(printf, 1, 2))) std::string Text(const char* format, ...);
[[noreturn]] __attribute__((cold, format(printf, 2, 3))) void Fail(Rule rule, const char* format,
                                                                   ...);

// "<where>: <text> [<rule>]"
std::string Describe(const std::string& where, const Fault& fault);

}  // namespace ms_ops::emu
