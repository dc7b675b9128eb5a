// What the private tables need of modules.
#pragma once
#include "../loader/module.h"

namespace cubinkit {

Module& find_module(Module* module);
// Loads into the current context, and looks at the image only when it is used.
Result load_lazily(Module** module, const void* image);

}  // namespace cubinkit
