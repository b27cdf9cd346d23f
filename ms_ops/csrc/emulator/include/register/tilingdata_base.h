// The macros that define an operator's tiling data. C++11.
//
// Fields lie in declaration order, naturally aligned. Each registers itself as its struct is
// constructed, and the kernel's plain struct is generated from that list.
#pragma once

#include "op_def_registry.h"

namespace optiling {

class TilingDef {
 public:
  struct Field {
    const char* name;
    char kind;  // 'i', 'u' or 'f', as in NumPy
    size_t element_bytes;
    size_t length;  // 0 for a single value
    size_t offset;
    size_t member;  // where the value is within the host's object
  };

  explicit TilingDef(const char* name) : name_(name) {}
  size_t GetDataSize() const { return (end_ + 7) / 8 * 8; }
  void SaveToBuffer(void* buffer, size_t capacity) const {
    // The launch reports the excess once SetDataSize announces it.
    if (GetDataSize() > capacity) return;
    for (const Field& field : fields_) {
      __builtin_memcpy(static_cast<char*>(buffer) + field.offset,
                       reinterpret_cast<const char*>(this) + field.member,
                       field.element_bytes * (field.length ? field.length : 1));
    }
  }

  const char* name_;
  ms_ops::emu::List<Field, 256> fields_;

 protected:
  template <typename T>
  bool Register(const char* name, const T* member, size_t length) {
    const char kind = static_cast<T>(0.5) != 0 && sizeof(T) > 1 ? 'f'
                      : static_cast<T>(-1) < static_cast<T>(0)  ? 'i'
                                                                : 'u';
    const size_t offset = (end_ + sizeof(T) - 1) / sizeof(T) * sizeof(T);
    const size_t place = reinterpret_cast<const char*>(member) - reinterpret_cast<char*>(this);
    fields_.Add() = Field{name, kind, sizeof(T), length, offset, place};
    end_ = offset + sizeof(T) * (length ? length : 1);
    return true;
  }

 private:
  size_t end_ = 0;
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Name)           \
  class Name : public ::optiling::TilingDef { \
   public:                                    \
    Name() : TilingDef(#Name) {}

#define TILING_DATA_FIELD_DEF(Type, name)               \
 public:                                                \
  void set_##name(Type value) { name##_value = value; } \
  Type get_##name() const { return name##_value; }      \
                                                        \
 private:                                               \
  Type name##_value = 0;                                \
  bool name##_registered = Register(#name, &name##_value, 0);

#define TILING_DATA_FIELD_DEF_ARR(Type, length, name)             \
 public:                                                          \
  void set_##name(const Type* values) {                           \
    __builtin_memcpy(name##_value, values, sizeof(name##_value)); \
  }                                                               \
  Type* get_##name() { return name##_value; }                     \
                                                                  \
 private:                                                         \
  Type name##_value[length] = {};                                 \
  bool name##_registered = Register(#name, name##_value, length);

#define END_TILING_DATA_DEF }

#define REGISTER_TILING_DATA_CLASS(Type, Name)                                         \
  extern "C" __attribute__((weak, visibility("default"))) const ::optiling::TilingDef* \
  ms_ops_tiling_##Type() {                                                             \
    static const Name layout;                                                          \
    return &layout;                                                                    \
  }
