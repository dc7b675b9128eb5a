// A kernel's native code, and which version of it a launch gets.
#pragma once
#include <atomic>
#include <functional>
#include <vector>

#include "../checks/plan.h"
#include "../engine/grid.h"
#include "record.h"

namespace cubinkit {

// Why a kernel cannot run.
struct Refusal {
  Failure failure;
  std::string reason, instruction, advice;
  int64_t address;
};

// Code may assume that a parameter points to device memory, and is aligned once `rest` is added.
struct Assumption {
  size_t offset, alignment, rest;
  bool operator==(const Assumption&) const = default;
};

struct Code {
  Code() = default;
  Code(const Code&) = delete;
  ~Code();

  // Maps the machine code that ends a record.
  void load_text(RecordReader& in);
  // Whether a launch that has begun with `other` can go on with this.
  bool can_replace(const Code& other) const;
  // The most that it can take of the host's stack.
  size_t stack_bound() const;

  std::optional<Refusal> refusal;
  std::string note;
  bool is_note_urgent;  // the translator has crashed on other code for the kernel
  Native native = {};
  Mode mode;
  uint32_t width, local_size;
  size_t frame_size, guard_sites;
  size_t shared_size;  // without what a launch adds
  std::vector<Assumption> assumptions;
  bool recursive, placed, from_ptx;
  std::vector<uint64_t> symbols;
  std::optional<CheckPlan> checks;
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
