// A kernel's code, and which version of it a launch gets.
#pragma once
#include <atomic>
#include <functional>
#include <variant>

#include "../device.h"
#include "special.h"

namespace cubinkit {

// It has either a `refusal` or what the device has `loaded`.
struct Code {
  std::optional<Problem> refusal;
  std::unique_ptr<DeviceCode> loaded;
  Translation facts;  // without its code and data
};

// An accelerator's code for a kernel, or why there is none.
using Accelerated = std::variant<Code, Declined>;

// How long code runs before it is worth making better.
Clock::duration patience_with(const Code& code);

// A kernel's code for one variant. Until it is hot, that is only the first tier's.
class Versions {
 public:
  // Null until there is any.
  const Code* optimized() const { return optimized_; }
  void set_optimized(const Code& code) { optimized_ = &code; }

  // `when_hot` is called once, when the first tier has run for long enough.
  void start_with(const Code& first, std::function<void()> when_hot);
  const Code& first() const { return *first_; }
  // For tests: every launch begins in the first tier, and so changes tiers in its middle.
  bool always_swaps = false;
  void charge(Clock::duration time);

  SpecialVersions special;

 private:
  std::atomic<const Code*> optimized_ = nullptr;
  const Code* first_ = nullptr;
  std::function<void()> when_hot_;
  std::atomic<Clock::rep> patience_ = 0;
};

}  // namespace cubinkit
