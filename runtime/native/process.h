// The end of the host's process, and its forks.
#pragma once

namespace cubinkit {

// From now on `is_exiting` is true before any exit handler runs that has been registered so far.
void watch_for_exit();
bool is_exiting();

// If the program ends with status 0, it gets 1. `explain` is called as it ends, unless it is null.
void fail_at_exit(void (*explain)() = nullptr, bool change_status = true);

}  // namespace cubinkit
