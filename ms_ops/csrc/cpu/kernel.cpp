#include "cpu/kernel.h"

#include <algorithm>
#include <cfenv>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>

namespace ms_ops {
namespace {

const Registration* registrations = nullptr;

struct TypeInfo {
  const char* name;
  DType dtype;
  int bytes;
};

constexpr TypeInfo kTypes[] = {
    {"float32", DType::kFloat32, 4},   {"int32", DType::kInt32, 4},
    {"int64", DType::kInt64, 8},       {"float16", DType::kFloat16, 2},
    {"bfloat16", DType::kBFloat16, 2}, {"float64", DType::kFloat64, 8},
    {"bool", DType::kOther, 1},        {"int8", DType::kOther, 1},
    {"uint8", DType::kOther, 1},       {"int16", DType::kOther, 2},
    {"uint16", DType::kOther, 2},      {"uint32", DType::kOther, 4},
    {"uint64", DType::kOther, 8},      {"complex64", DType::kOther, 8},
};

[[noreturn]] void FailOnIndex(const Tensor& tensor, int64_t flat, int64_t value, int64_t low,
                              int64_t high, IndexNames names) {
  std::string position;
  for (int axis = tensor.rank - 1; axis >= 0; flat /= tensor.shape[axis--]) {
    position = (axis ? ", " : "") + std::to_string(flat % tensor.shape[axis]) + position;
  }
  Fail("%s[%s] is %" PRId64 ", out of range for %" PRId64 " %s%s", names.tensor, position.c_str(),
       value, high, names.items, low < 0 ? " (-1 is padding)" : "");
}

template <class Index>
bool AllWithin(const Index* values, int64_t count, int64_t low, int64_t high) {
  using Unsigned = std::make_unsigned_t<Index>;
  Unsigned furthest = 0;  // A value below `low` wraps round to beyond any other.
  for (int64_t i = 0; i < count; ++i) {
    furthest = std::max<Unsigned>(furthest, Unsigned(values[i]) - Unsigned(low));
  }
  const uint64_t limit = std::min<uint64_t>(high, uint64_t{std::numeric_limits<Index>::max()} + 1);
  return count == 0 || furthest < limit - low;
}

template <class Index>
void CheckIndices(const Tensor& tensor, int64_t low, int64_t high, IndexNames names,
                  int32_t* narrowed) {
  const Index* values = tensor.as<Index>();
  ParallelFor(tensor.size(), GrainFor(0.2), [&](int64_t begin, int64_t end) {
    if (!AllWithin(values + begin, end - begin, low, high)) {
      const Index* bad = std::find_if(values + begin, values + end,
                                      [&](Index value) { return value < low || value >= high; });
      FailOnIndex(tensor, bad - values, *bad, low, high, names);
    }
    if (narrowed != nullptr) std::copy(values + begin, values + end, narrowed + begin);
  });
}

// A caller's thread may flush subnormals to zero, and results must not depend on the thread.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

void Launch(const MsOpsCall& call) {
  const Registration* kernel = registrations;
  while (kernel != nullptr && std::strcmp(kernel->name, call.kernel) != 0) kernel = kernel->next;
  if (kernel == nullptr) Fail("this build has no CPU kernel '%s'", call.kernel);
  const DefaultFloatEnvironment environment;
  kernel->function(Call(call));
}

}  // namespace

void Fail(const char* format, ...) {
  char message[512];
  va_list args;
  va_start(args, format);
  std::vsnprintf(message, sizeof message, format, args);
  va_end(args);
  throw std::runtime_error(message);
}

Tensor::Tensor(const MsOpsTensor& tensor)
    : data(tensor.data), shape(tensor.shape), rank(static_cast<int>(tensor.rank)) {
  for (const TypeInfo& type : kTypes) {
    if (std::strcmp(type.name, tensor.dtype) != 0) continue;
    dtype = type.dtype;
    item_bytes = type.bytes;
    return;
  }
  Fail("unsupported type '%s'", tensor.dtype);
}

const MsOpsAttr& Call::Attr(const char* name) const {
  for (int64_t i = 0; i < call_.num_attrs; ++i) {
    if (std::strcmp(call_.attrs[i].name, name) == 0) return call_.attrs[i];
  }
  Fail("missing attribute '%s'", name);
}

template <class Real>
Reals<Real>::Reals(const Tensor& tensor) {
  WithFloatType(tensor, [&](auto tag) {
    using T = decltype(tag);
    const T* values = tensor.as<T>();
    if constexpr (std::is_same_v<T, Real>) {
      data_ = values;
    } else {
      converted_ = Scratch<Real>(tensor.size());
      Real* converted = converted_.get();
      ParallelFor(tensor.size(), GrainFor(0.5), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) converted[i] = static_cast<Real>(values[i]);
      });
      data_ = converted;
    }
  });
}

template class Reals<float>;
template class Reals<double>;

Indices::Indices(const Tensor& tensor, int64_t low, int64_t high, bool check_in_runs,
                 IndexNames names)
    : tensor_(tensor),
      low_(low),
      high_(high),
      checked_(!check_in_runs || tensor.dtype != DType::kInt32),
      names_(names) {
  if (tensor.dtype == DType::kInt32) {
    if (checked_) CheckIndices<int32_t>(tensor, low, high, names, nullptr);
    data_ = tensor.as<int32_t>();
  } else {
    converted_ = Scratch<int32_t>(tensor.size());
    CheckIndices<int64_t>(tensor, low, high, names, converted_.get());
    data_ = converted_.get();
  }
}

const int32_t* Indices::Run(int64_t begin, int64_t count) const {
  // The error names the tensor's first bad index, which may be in another run.
  if (!checked_ && !AllWithin(data_ + begin, count, low_, high_)) {
    CheckIndices<int32_t>(tensor_, low_, high_, names_, nullptr);
  }
  return data_ + begin;
}

void FillBytes(const Tensor& tensor, int byte) {
  constexpr int64_t kGrainBytes = 1 << 19;
  ParallelFor(tensor.size() * tensor.item_bytes, kGrainBytes, [&](int64_t begin, int64_t end) {
    std::memset(tensor.as<char>() + begin, byte, end - begin);
  });
}

Registration::Registration(const char* name, void (*function)(const Call&))
    : name(name), function(function), next(registrations) {
  registrations = this;
}

}  // namespace ms_ops

int ms_ops_launch(const MsOpsCall* call, char* message, size_t capacity) {
  try {
    ms_ops::Launch(*call);
    return 0;
  } catch (const std::bad_alloc&) {
    std::snprintf(message, capacity, "out of memory");
  } catch (const std::exception& error) {
    std::snprintf(message, capacity, "%s", error.what());
  }
  return 1;
}
