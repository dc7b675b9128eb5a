// Green contexts: views of a primary context, each with a share of the multiprocessors.
#pragma once
#include "context.h"

namespace cubinkit {

// All of the device's, unless the context is green.
unsigned multiprocessors_of(const Context& context);

}  // namespace cubinkit
