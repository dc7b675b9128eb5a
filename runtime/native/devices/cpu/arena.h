// The memory in which a host thread runs blocks.
#pragma once
#include <functional>
#include <optional>

#include "../../addresses.h"

namespace cubinkit {

// Memory with padding on both sides, amid addresses that fault.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  ~Arena() { release(); }

  // `count` parts of `size` bytes, each `stride` after the last. The first starts at a multiple of
  // `alignment`, and that many bytes before and after it belong to nothing else.
  char* provide(size_t size, size_t alignment = kGranule, size_t count = 1, size_t stride = 0);

 private:
  static constexpr size_t kGranule = 1 << 16;
  void release();

  std::optional<Reservation> addresses_;
  char* start_ = nullptr;
  size_t size_ = 0, count_ = 0, stride_ = 0;
};

// Calls `body`, which must not throw, with `size` bytes of stack: the thread's own if it has that
// much left, or else those of `spare`.
void call_with_stack(size_t size, Arena& spare, const std::function<void()>& body);

}  // namespace cubinkit
