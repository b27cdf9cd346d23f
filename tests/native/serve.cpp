// Runs the CPU kernels for remote.py, in a process that can be built with sanitizers or for another
// processor. Every tensor gets an allocation of exactly its size.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "launch.h"

extern "C" void ms_ops_set_num_threads(int count);

namespace {

struct Buffer {
  std::string dtype;
  std::vector<int64_t> shape;
  size_t bytes;
  std::unique_ptr<char[]> data;
};

template <class T>
T Read() {
  T value{};
  std::cin >> value;
  return value;
}

bool ServeOne() {
  const auto kernel = Read<std::string>();
  if (!std::cin) return false;
  ms_ops_set_num_threads(Read<int>());
  const auto num_inputs = Read<int64_t>(), num_outputs = Read<int64_t>();
  std::vector<Buffer> buffers(num_inputs + num_outputs);
  std::vector<MsOpsTensor> tensors;
  for (Buffer& buffer : buffers) {
    buffer.dtype = Read<std::string>();
    buffer.bytes = Read<size_t>();
    buffer.shape.resize(Read<size_t>());
    for (int64_t& size : buffer.shape) size = Read<int64_t>();
    buffer.data.reset(new char[buffer.bytes]);
    tensors.push_back({buffer.data.get(), buffer.shape.data(), int64_t(buffer.shape.size()),
                       buffer.dtype.c_str()});
  }
  std::deque<std::string> names;
  std::vector<MsOpsAttr> attrs(Read<size_t>());
  for (MsOpsAttr& attr : attrs) {
    attr.name = names.emplace_back(Read<std::string>()).c_str();
    const auto value = Read<std::string>();
    attr.integer = std::strtoll(value.c_str(), nullptr, 10);
    attr.real = std::strtod(value.c_str(), nullptr);
  }
  std::cin.ignore();
  for (int64_t i = 0; i < num_inputs; ++i) std::cin.read(buffers[i].data.get(), buffers[i].bytes);

  const MsOpsCall call{
      kernel.c_str(), tensors.data(), num_inputs,           tensors.data() + num_inputs,
      num_outputs,    attrs.data(),   int64_t(attrs.size())};
  char message[512] = "";
  const bool failed = ms_ops_launch(&call, message, sizeof message);
  std::cout << message << '\n';
  for (size_t i = num_inputs; !failed && i < buffers.size(); ++i) {
    std::cout.write(buffers[i].data.get(), buffers[i].bytes);
  }
  return bool(std::cout.flush());
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  while (ServeOne()) {
  }
}
