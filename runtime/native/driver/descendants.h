// The work that a kernel has launched, and that which this launches in turn.
//
// It runs when the grid that launched it has ended, one piece after another in the order of the
// calls, and each with all its own descendants. That obeys every stream and event, and CUDA
// promises no more: a grid cannot wait for its children.
#pragma once
#include "launch.h"

namespace cubinkit {

// A kernel that has not been translated yet, or else a copy or a fill.
struct ChildWork {
  ChildWork(Kernel* kernel, const Shape& shape) : kernel(kernel), shape(shape) {}
  explicit ChildWork(TaskPtr task) : task(std::move(task)) {}

  Kernel* kernel = nullptr;
  Shape shape = {};
  std::vector<char> parameters = {};
  TaskPtr task = {};
};

class Descendants {
 public:
  explicit Descendants(const Launch& root) : root_(root) {}
  // It goes before all that is waiting.
  void add(ChildWork work) { waiting_.push_back(std::move(work)); }
  // Runs them all, unless there is a fault.
  void finish(Context& running);

  // For the grid that is running: memory that it can write, and that lasts until it ends.
  char* scratch(size_t size);
  ~Descendants();

 private:
  void run(ChildWork& work, Context& running);
  void release_scratch(size_t kept);

  const Launch& root_;
  std::vector<ChildWork> waiting_;  // the last is the next
  std::vector<char*> chunks_;
  size_t used_ = 0;  // of the last chunk
};

}  // namespace cubinkit
