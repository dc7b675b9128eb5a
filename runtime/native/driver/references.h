// Texture and surface references: a module's names for textures, which the host binds.
#pragma once
#include "../loader/module.h"

namespace cubinkit {

// What a reference stood for at some time. Kernels can use its handle while it lives.
struct Binding;
using Bindings = std::vector<std::shared_ptr<const Binding>>;

// Writes a handle for each of the module's references, or 0 for one that is not bound.
Bindings bind_references(const Module& module, char* handles);

}  // namespace cubinkit
