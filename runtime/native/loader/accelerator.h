// The accelerator that the user has asked for, and the tally of what has run where.
#pragma once
#include "../device.h"

namespace cubinkit {

// Opens it, once. If it is unfit this throws, and unless `quiet` the process will end with an
// error: a program that finds no GPU may well go on without one.
void start_accelerator(bool quiet);
// Null if there is none.
Accelerator* accelerator();
std::vector<std::string> backends();

// For the summary at exit. A launch that is `declined` has run on the CPU.
void count_launch(const std::string& kernel, const std::optional<Declined>& declined = {});

}  // namespace cubinkit
