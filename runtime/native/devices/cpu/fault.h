// Ending a kernel from inside, after a trap or an illegal access.
#pragma once
#include <pthread.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string_view>

#include "../../base.h"

namespace cubinkit {

// Our signal handlers are in place only while one of these exists. They pass on the host's signals.
struct FaultWatch {
  FaultWatch();
  ~FaultWatch();
};

// Runs generated code under a `FaultWatch`. If that faults, returns why; no destructors inside
// `body` are run. `code` is where the generated code lies.
std::optional<Failure> run_guarded(std::string_view code, const std::function<void()>& body);

// Ends the thread's `run_guarded` if it is in generated code just now, and so holds no lock.
void try_to_stop(pthread_t thread);

// Leaves the innermost `run_guarded`. `what` must be a literal; `address` is added if not null.
[[noreturn]] void abort_kernel(Result code, const char* what, std::optional<uint64_t> address = {});

}  // namespace cubinkit
