// A line on the terminal that says what a long wait is for. Other outputs get nothing,
// unless `-v` asks for it.
#pragma once
#include <string>

#include "../base.h"

namespace cubinkit {

// It appears once `update` is called two seconds or more after its making, and goes with it.
class ProgressLine {
 public:
  explicit ProgressLine(const std::string& kernel) : kernel_(kernel) {}
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine();
  void update();

 private:
  const std::string& kernel_;  // empty while a module is read
  const Clock::time_point start_ = Clock::now();
  long shown_ = 0;
  bool is_reported_ = false;
};

}  // namespace cubinkit
