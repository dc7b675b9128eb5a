// Telling a profiler about contexts, and what their streams do.
#pragma once
#include "streams.h"

namespace cubinkit {

// `run`, which does the task, and also reports it if a profiler wants that.
std::function<void()> traced(const Task& task, const Stream& stream, std::function<void()> run);

// Tells a profiler of a context that is new, or is used again after it was cleared.
void announce(Context& context);

}  // namespace cubinkit
