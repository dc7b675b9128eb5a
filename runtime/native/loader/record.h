// The flat records that the translator writes: `translate/record.py` is the other side.
#pragma once
#include <cstring>
#include <string>
#include <string_view>

#include "../base.h"

namespace cubinkit {

class RecordReader {
 public:
  explicit RecordReader(std::string_view data) : rest_(data) {}

  uint64_t number() {
    uint64_t value;
    memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view bytes() { return take(number()); }
  std::string text() { return std::string(bytes()); }

  // Calls `read` once for each item of a list.
  template <class F>
  void each(F read) {
    for (uint64_t count = number(); count; count--) read();
  }

 private:
  std::string_view take(size_t size) {
    if (size > rest_.size())
      throw Failure{CUDA_ERROR_UNKNOWN, "the translator's answer is cut short"};
    std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::string_view rest_;
};

}  // namespace cubinkit
