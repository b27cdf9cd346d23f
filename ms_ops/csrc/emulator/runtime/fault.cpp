#include "fault.h"

#include <stdarg.h>
#include <stdio.h>

#include "../include/emulator/calls.h"

namespace ms_ops::emu {

static std::string Formatted(const char* format, va_list arguments) {
  char text[1024];
  vsnprintf(text, sizeof(text), format, arguments);
  return text;
}

std::string Text(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = Formatted(format, arguments);
  va_end(arguments);
  return text;
}

void Fail(Rule rule, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Fault fault{rule, Formatted(format, arguments)};
  va_end(arguments);
  throw fault;
}

std::string Describe(const std::string& where, const Fault& fault) {
  static constexpr const char* kNames[] = {
      "unsupported", "ub-access", "resources", "gm-access", "parameter", "offset", "overlap",
      "undefined",   "hazard",    "event",     "queue",     "cores",     "launch"};
  return where + ": " + fault.text + " [" + kNames[static_cast<int>(fault.rule)] + "]";
}

void Print(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  fflush(stdout);
}

}  // namespace ms_ops::emu
