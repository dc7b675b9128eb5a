// What verbose mode says of a call that fails.
#pragma once
#include "../base.h"

namespace cubinkit {

// These give null for an unknown code.
const char* name_of(Result code);
const char* description_of(Result code);

// Names the entry point that is about to return the failure, its code and its cause.
void trace_failure(const Failure& failure);

}  // namespace cubinkit
