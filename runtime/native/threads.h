// The core's own threads, and the host program's signals.
#pragma once
#include <pthread.h>

#include <csignal>
#include <functional>
#include <system_error>

namespace cubinkit {

// A thread that leaves the host program's signals to the host program's threads. It has the default
// stack unless a size is given. Throws `std::system_error` if there is none to be had.
pthread_t start_thread(std::function<void()> body, size_t stack_size = 0);
inline void start_detached(std::function<void()> body) { pthread_detach(start_thread(body)); }

inline bool is_sent(const siginfo_t* info) { return info->si_code <= 0; }
// Does for a signal what the host program has asked for.
void pass_on(const struct sigaction& host, int signal, siginfo_t* info, void* context);

}  // namespace cubinkit
