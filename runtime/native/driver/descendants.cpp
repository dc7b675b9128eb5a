#include "descendants.h"

#include "../memory/ledger.h"
#include "../watchdog.h"

namespace cubinkit {
namespace {

constexpr size_t kChunkSize = 256 * 1024, kScratchAlignment = 64;

}  // namespace

Descendants::~Descendants() { release_scratch(0); }

char* Descendants::scratch(size_t size) {
  size = round_up(std::max<size_t>(size, 1), kScratchAlignment);
  if (chunks_.empty() || used_ + size > kChunkSize) {
    chunks_.push_back(memory().allocate({kChunkSize, MemoryKind::kModule, root_.context.device}));
    used_ = 0;
  }
  return chunks_.back() + std::exchange(used_, used_ + size);
}

void Descendants::release_scratch(size_t kept) {
  for (used_ = 0; chunks_.size() > kept; chunks_.pop_back())
    memory().release(chunks_.back(), MemoryKind::kModule);
}

// The program's call has returned long ago, so a refusal must stop the context as a fault does.
void Descendants::run(ChildWork& work, Context& running) {
  try {
    if (work.task) return work.task->run(running);
    std::vector<void*> values;
    for (auto [offset, size] : work.kernel->parameters)
      values.push_back(work.parameters.data() + offset);
    Launch(root_.context, work.kernel, work.shape, values.data(), nullptr, &root_)
        .run_grid(running, *this);
  } catch (const Failure& failure) {
    if (failure.is_refusal && !root_.is_quiet()) count_refusal(failure);
    root_.fail(running, {failure.code, failure.message.empty() ? failure.cause : failure.message});
  } catch (const std::bad_alloc&) {
    root_.fail(running, {CUDA_ERROR_OUT_OF_MEMORY, "there is no memory to run its children with"});
  }
}

void Descendants::finish(Context& running) {
  if (waiting_.empty()) return;
  // A chain of short kernels may have no end.
  std::atomic<std::optional<Watched::Reason>> stopped;
  Watched watched(Seconds(kernel_time_limit()), [&](auto reason) { stopped = reason; });
  while (!waiting_.empty() && !running.sticky_error) {
    if (auto reason = stopped.load()) return root_.fail(running, why_stopped(*reason));
    ChildWork next = std::move(waiting_.back());
    waiting_.pop_back(), release_scratch(1);
    run(next, running);
  }
}

}  // namespace cubinkit
