// The core's own threads.
#pragma once
#include <pthread.h>

#include <functional>
#include <system_error>

namespace cubinkit {

// A thread that leaves the host program's signals to the host program's threads. It has the default
// stack unless a size is given. Throws `std::system_error` if there is none to be had.
pthread_t start_thread(std::function<void()> body, size_t stack_size = 0);
inline void start_detached(std::function<void()> body) { pthread_detach(start_thread(body)); }

}  // namespace cubinkit
