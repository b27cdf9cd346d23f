// One call of an op type as inference and tiling see it: shapes, types and attributes, by name.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "types.h"

namespace ms_ops {

using Shape = std::vector<int64_t>;

// How inference sees a size that is not known yet. Tiling never does.
constexpr int64_t kUnknown = -1;

inline void Require(bool condition, const std::string& cause) {
  if (!condition) throw std::invalid_argument(cause);
}

// The product of the sizes from axis `begin` up to `end`.
inline int64_t Product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX) {
  int64_t product = 1;
  for (size_t axis = begin; axis < end && axis < shape.size(); ++axis) product *= shape[axis];
  return product;
}

// A list as a tiling field, which has a fixed length. Zeros follow the items.
template <size_t kLength, typename T>
std::array<T, kLength> Padded(const std::vector<T>& items) {
  Require(items.size() <= kLength, "a list may have at most " + std::to_string(kLength) + " items");
  std::array<T, kLength> padded = {};
  std::copy(items.begin(), items.end(), padded.begin());
  return padded;
}

class Arguments {
 public:
  // A size that the spec's shapes name, such as "N".
  int64_t Size(const std::string& name) const { return Find(sizes_, name); }
  // The same for one that only some forms have.
  int64_t SizeOr(const std::string& name, int64_t otherwise) const {
    return sizes_.count(name) ? Size(name) : otherwise;
  }

  // Of an input or an output.
  const Shape& ShapeOf(const std::string& tensor) const { return Find(shapes_, tensor); }
  // An input's type, as a code of types.h.
  int32_t TypeOf(const std::string& input) const { return Find(types_, input); }
  int64_t ItemBytes(const std::string& input) const { return TypeOf(input) & kItemBytesMask; }

  // Attributes. One outside `low` to `high` is refused.
  int64_t Int(const std::string& attr, int64_t low = 0, int64_t high = INT32_MAX) const {
    return Within(attr, Ints(attr).at(0), low, high);
  }
  int32_t Flag(const std::string& attr) const { return Int(attr, 0, 1); }
  float Float(const std::string& attr, float low = -INFINITY, float high = INFINITY) const {
    return Within(attr, Floats(attr).at(0), low, high);
  }
  const std::vector<int64_t>& Ints(const std::string& attr) const { return Find(ints_, attr); }
  const std::vector<float>& Floats(const std::string& attr) const { return Find(floats_, attr); }

 protected:
  std::map<std::string, int64_t> sizes_;
  std::map<std::string, Shape> shapes_;
  std::map<std::string, int32_t> types_;
  std::map<std::string, std::vector<int64_t>> ints_;
  std::map<std::string, std::vector<float>> floats_;

 private:
  template <typename T>
  static const T& Find(const std::map<std::string, T>& named, const std::string& name) {
    const auto found = named.find(name);
    if (found == named.end()) throw std::invalid_argument("the call has nothing named " + name);
    return found->second;
  }

  template <typename T>
  static T Within(const std::string& attr, T value, T low, T high) {
    if (!(low <= value && value <= high)) throw std::invalid_argument(attr + " is out of range");
    return value;
  }
};

}  // namespace ms_ops
