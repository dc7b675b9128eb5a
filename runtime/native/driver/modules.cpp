// Modules and libraries, which are one kind of object here, as are functions and kernels.
#include "modules.h"

#include "../loader/translator.h"
#include "../timeline.h"
#include "jit.h"

namespace cubinkit {
namespace {

constexpr int kLazyLoading = 2;

Module& get(Module* module) { return handles<Module>().get(module); }

// Unlike a library, a module is checked when it is loaded.
template <class... Args>
void load_checked(Module** handle, Args... args) {
  require(handle);
  auto module = std::make_shared<Module>(std::move(args)...);
  without_kernel([&] { module->kernels(); });
  *handle = handles<Module>().adopt(module);
}

template <class... Arch>
void load_module(Module** handle, std::string image, Arch... arch) {
  load_checked(handle, std::move(image), &usable_context(), current_device(), arch...);
}

OnClear forget_modules([](Context& context) {
  handles<Module>().destroy_if([&](Module& it) { return it.owner == &context; });
  if (&context != primary_context(context.device)) return;
  for (auto& each : handles<Module>().all())
    if (!each->owner) each->reset_data(context.device);
});

}  // namespace

Module& find_module(Module* module) { return get(module); }

Result load_lazily(Module** module, const void* image) {
  return in_context([&] {
    require(module);
    *module = handles<Module>().create(copy_image(image), &usable_context(), current_device());
  });
}

ENTRY(cuModuleGetLoadingMode, 11070, int* mode) {
  return guarded([&] { out(mode) = kLazyLoading; });
}

ENTRY(cuModuleLoadData, 2000, Module** module, const void* image) {
  return in_context([&] { load_module(module, copy_image(image)); });
}
ENTRY(cuModuleLoadDataEx, 2010, Module** module, const void* image, unsigned count, int* options,
      void** values) {
  return in_context([&] {
    JitLogs(count, options, values).record([&] { load_module(module, copy_image(image)); });
  });
}
ENTRY(cuModuleLoadFatBinary, 2000, Module** module, const void* image) {
  return cuModuleLoadData(module, image);
}
ENTRY(cuModuleLoad, 2000, Module** module, const char* path) {
  return in_context([&] { load_module(module, file_content(path)); });
}

// Programs register far more binaries than they use. Text is there to be used, and may have errors.
ENTRY(cuLibraryLoadData, 12000, Module** library, const void* pointer, int* options, void** values,
      unsigned count) {
  return on_device(0, [&] {
    require(library);
    JitLogs(count, options, values).record([&] {
      std::string image = copy_image(pointer);
      if (is_text(image)) load_checked(library, std::move(image), nullptr, 0);
      else *library = handles<Module>().create(std::move(image), nullptr, 0);
    });
  });
}

ENTRY(cuLibraryLoadFromFile, 12000, Module** library, const char* path, int* options, void** values,
      unsigned count) {
  return on_device(0, [&] {
    JitLogs(count, options, values).record([&] {
      load_checked(library, file_content(path), nullptr, 0);
    });
  });
}

ENTRY(cuLibraryUnload, 12000, Module* library) {
  return guarded([&] { after_all_work([kept = handles<Module>().destroy(library)] {}); });
}
ENTRY(cuModuleUnload, 2000, Module* module) {
  return guarded([&] {
    require(get(module).owner, CUDA_ERROR_NOT_PERMITTED,
            "the module belongs to a library");  // it is a library's
    succeed(cuLibraryUnload(module));
  });
}
ENTRY(cuLibraryGetModule, 12000, Module** module, Module* library) {
  return guarded([&] { out(module) = &get(library); });
}

ENTRY(cuLibraryGetKernel, 12000, Kernel** kernel, Module* library, const char* name) {
  return guarded([&] { out(kernel) = &get(library).kernel(name); });
}
ENTRY(cuModuleGetFunction, 2000, Kernel** kernel, Module* module, const char* name) {
  return guarded([&] { out(kernel) = &get(module).on_device(current_device()).kernel(name); });
}

ENTRY(cuLibraryGetKernelCount, 12040, unsigned* count, Module* library) {
  return guarded([&] { out(count) = get(library).kernels().size(); });
}
ENTRY(cuModuleGetFunctionCount, 12040, unsigned* count, Module* module) {
  return cuLibraryGetKernelCount(count, module);
}

ENTRY(cuLibraryEnumerateKernels, 12040, Kernel** kernels, unsigned room, Module* library) {
  return guarded([&] {
    for (auto& [name, kernel] : get(library).kernels())
      if (room) room--, out(kernels++) = &kernel;
  });
}
ENTRY(cuModuleEnumerateFunctions, 12040, Kernel** kernels, unsigned room, Module* module) {
  return cuLibraryEnumerateKernels(kernels, room, module);
}

ENTRY(cuLibraryGetGlobal, 12000, char** address, size_t* size, Module* library, const char* name) {
  return guarded([&] {
    const Variable& variable = get(library).on_device(current_device()).variable(name);
    out_if_given(address, variable.address), out_if_given(size, variable.size);
  });
}
ENTRY(cuModuleGetGlobal_v2, 3020, char** address, size_t* size, Module* module, const char* name) {
  return cuLibraryGetGlobal(address, size, module, name);
}

ENTRY(cuLibraryGetManaged, 12000, char** address, size_t* size, Module* library, const char* name) {
  Result result =
      guarded([&] { require(get(library).variable(name).managed, CUDA_ERROR_NOT_FOUND); });
  return result ? result : cuLibraryGetGlobal(address, size, library, name);
}

// For the Python API, which knows an image's length and so need not trust its headers.
EXPORT Result cubinkit_load(Module** module, const char* image, size_t size, const char* arch) {
  return in_context([&] { load_module(module, std::string(image, size), arch); });
}

}  // namespace cubinkit
