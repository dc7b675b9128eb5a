// Recording the work of streams into a graph, in place of doing it.
#pragma once
#include "streams.h"

namespace cubinkit {

// Guards graphs, their nodes, and captures.
std::recursive_mutex& graph_lock();

// These return false if the stream is not capturing, and the caller is to do the work.
bool capture(Stream& stream, const TaskPtr& task);
bool capture_place(Stream& stream, std::shared_ptr<Capture>& capture, std::vector<Edge>& frontier);
// For a wait on an event that was `recorded` outside any capture, or never.
bool capture_wait(Stream& stream, bool recorded);

bool is_capturing(Stream& stream);
void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture,
                  const std::vector<Edge>& frontier);
void leave_capture(Stream& stream);
// That of the stream or, if the stream is not known, those that this thread has begun.
void invalidate_captures(Stream* stream);
void abandon_captures(Context& context);

// What cannot be captured spoils the capture, and throws.
[[noreturn]] void fail_capture(Capture& capture, Result code);
void require_not_capturing(Stream& stream);
void require_no_capture(Context& context);
// For a call such as cuMemAlloc, which the threads' capture modes may forbid.
void require_safe_mode();

}  // namespace cubinkit
