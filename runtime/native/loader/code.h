// A kernel's code, and which version of it a launch gets.
#pragma once
#include <atomic>
#include <functional>

#include "../device.h"

namespace cubinkit {

// It has either a `refusal` or what the device has `loaded`.
struct Code {
  // Whether a launch that has begun with `other` can go on with this.
  bool can_replace(const Code& other) const;

  std::optional<Problem> refusal;
  std::unique_ptr<DeviceCode> loaded;
  Translation facts;  // without its code and data
};

// The code for one block shape. It may be quick code at first, which was cheap to make.
class Versions {
 public:
  explicit Versions(const Code& first) : best_(&first) {}

  const Code& best() const { return *best_; }
  void replace(const Code& better) { best_ = &better; }
  bool is_quick(const Code& code) const { return &code == quick_; }

  // Declares the code quick. `when_hot` is called once, when it has run for long enough.
  void improve_by(std::function<void()> when_hot);
  void charge(Clock::duration time);

 private:
  std::atomic<const Code*> best_;
  const Code* quick_ = nullptr;
  std::function<void()> when_hot_;
  std::atomic<Clock::rep> patience_ = 0;
};

}  // namespace cubinkit
