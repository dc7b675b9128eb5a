// Ending a kernel from inside, after a trap or an illegal access.
#pragma once
#include <functional>
#include <optional>

#include "../base.h"

namespace cubinkit {

// Our signal handlers are in place only while one of these exists. They pass on the host's signals.
struct FaultWatch {
  FaultWatch();
  ~FaultWatch();
};

// Runs generated code under a `FaultWatch`. If that faults, returns why; no destructors inside
// `body` are run.
std::optional<Failure> run_guarded(const std::function<void()>& body);

// Leaves the innermost `run_guarded`. `what` must be a literal; `address` is added if not null.
[[noreturn]] void abort_kernel(Result code, const char* what, std::optional<uint64_t> address = {});

}  // namespace cubinkit
