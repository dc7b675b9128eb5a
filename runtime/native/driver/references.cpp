#include "references.h"

#include <algorithm>
#include <cstring>

#include "api.h"
#include "formats.h"
#include "modules.h"
#include "textures.h"

namespace cubinkit {

struct Binding : TextureObject {
  explicit Binding(TextureObject it) : TextureObject(std::move(it)) {
    handle = active_device().publish_texture(this);
  }
  ~Binding() { active_device().withdraw_texture(handle); }
};

namespace {

constexpr unsigned kOverrideFormat = 1, kFloatFormat = 0x20;

struct Reference {
  bool is_of(const Module& it) const { return module == &it && !library.expired(); }

  // `cuTexRefCreate` makes one of no module.
  const Module* module = nullptr;
  std::weak_ptr<Module> library = {};
  size_t index = 0;
  bool is_surface = false;
  const Context* context = &usable_context();

  std::optional<Resource> resource = {};
  unsigned format = kFloatFormat, channels = 1;
  Sampler sampler = {};
  std::shared_ptr<const Binding> binding = {};  // of the above, once a launch has needed it
};

struct Lock : std::mutex {};

template <class F>
Result inspect(Reference* handle, F body, bool is_surface = false) {
  return guarded([&] {
    std::lock_guard hold(immortal<Lock>());
    auto it = handles<Reference>().share(handle);
    require(it->is_surface == is_surface && (!it->module || it->is_of(*it->module)),
            CUDA_ERROR_INVALID_HANDLE,
            "the reference is of the other kind, or of an unloaded module");
    body(*it);
  });
}

// Earlier launches keep what they were given.
template <class F>
Result change(Reference* handle, F body, bool is_surface = false) {
  return inspect(handle, [&](Reference& it) { body(it), it.binding.reset(); }, is_surface);
}

Reference* find(Module* library, const char* name, bool is_surface) {
  require(name, "the name is null");
  Module& module = find_module(library).on_device(current_device());
  module.kernels();
  auto found = std::ranges::find(module.references, name, &ReferenceInfo::name);
  if (found == module.references.end() || found->is_surface != is_surface)
    reject(std::string("the module has no such reference as ") + name, CUDA_ERROR_NOT_FOUND);
  size_t index = found - module.references.begin();
  std::lock_guard hold(immortal<Lock>());
  handles<Reference>().destroy_if([](Reference& it) { return it.module && it.library.expired(); });
  for (auto& each : handles<Reference>().all())
    if (each->is_of(module) && each->index == index) return each.get();
  return handles<Reference>().create(
      Reference{&module, module.library().weak_from_this(), index, is_surface});
}

// The texture that it stands for just now.
TextureObject described(const Reference& it, Resource resource) {
  if (it.is_surface) return surface_of(resource);
  if (resource.type == Resource::kLinear)
    resource.memory.format = it.format, resource.memory.channels = it.channels;
  return texture_of(resource, it.sampler);
}

void bind(Reference& it, const Resource& resource, unsigned format, unsigned channels) {
  it.resource = resource, it.format = format, it.channels = channels;
}

Resource of_array(Array* array) {
  Resource it = {};
  it.type = Resource::kArray, it.array = array;
  return it;
}

// The memory is checked now. A sampler's settings may be made to fit it later.
void bind_memory(Reference& it, Resource::Type type, char* data, FlatShape shape, size_t pitch) {
  Resource resource = {};
  resource.type = type;
  resource.memory = {data, shape.format, shape.channels, shape.width, shape.height, pitch};
  texture_of(resource, {});
  bind(it, resource, shape.format, shape.channels);
}

const Resource& bound(const Reference& it, std::initializer_list<Resource::Type> types) {
  require(it.resource && std::ranges::count(types, it.resource->type),
          "the reference is not bound to such a resource");
  return *it.resource;
}

int checked_axis(int axis) {
  require(axis >= 0 && axis < 3, "the dimension is not 0, 1 or 2");
  return axis;
}

unsigned checked_filter(unsigned filter) {
  require(filter <= 1, "the filter is unknown");
  return filter;
}

OnClear forget_references([](Context& context) {
  std::lock_guard hold(immortal<Lock>());
  handles<Reference>().destroy_if([&](Reference& it) { return it.context == &context; });
});

}  // namespace

Bindings bind_references(const Module& module, char* words) {
  if (module.references.empty()) return {};
  Bindings found;
  std::lock_guard hold(immortal<Lock>());
  for (auto& it : handles<Reference>().all()) {
    if (!it->is_of(module) || !it->resource) continue;
    try {
      if (!it->binding) it->binding = std::make_shared<Binding>(described(*it, *it->resource));
    } catch (const Failure& failure) {
      // Programs free an array and leave it bound. Only a kernel that reads it is at fault.
      if (!failure.message.empty()) explain(failure.message);
      continue;
    }
    uint32_t handle = it->binding->handle;
    memcpy(words + it->index * sizeof handle, &handle, sizeof handle);
    found.push_back(it->binding);
  }
  return found;
}

ENTRY(cuModuleGetTexRef, 2000, Reference** it, Module* module, const char* name) {
  return in_context([&] { out(it) = find(module, name, false); });
}
ENTRY(cuModuleGetSurfRef, 3000, Reference** it, Module* module, const char* name) {
  return in_context([&] { out(it) = find(module, name, true); });
}
ENTRY(cuTexRefCreate, 2000, Reference** it) {
  return in_context([&] {
    require(it);
    *it = handles<Reference>().create();
  });
}
ENTRY(cuTexRefDestroy, 2000, Reference* handle) {
  return inspect(handle, [&](Reference& it) {
    if (!it.module) handles<Reference>().destroy(handle);
  });
}

ENTRY(cuSurfRefSetArray, 3000, Reference* handle, Array* array, unsigned flags) {
  auto set = [&](Reference& it) {
    require(!flags && get_array(array).shape.flags & kForSurfaces,
            "there are flags, or the array was not made for surfaces");
    it.resource = of_array(array);
  };
  return change(handle, set, true);
}
ENTRY(cuSurfRefGetArray, 3000, Array** array, Reference* handle) {
  auto get = [&](Reference& it) { out(array) = bound(it, {Resource::kArray}).array; };
  return inspect(handle, get, true);
}

ENTRY(cuTexRefSetArray, 2000, Reference* handle, Array* array, unsigned flags) {
  return change(handle, [&](Reference& it) {
    require(flags <= kOverrideFormat, "a flag is unknown");
    const ArrayShape& shape = get_array(array).shape;
    bind(it, of_array(array), shape.format, shape.channels);
  });
}
ENTRY(cuTexRefSetMipmappedArray, 5000, Reference* handle, MipmappedArray* array, unsigned flags) {
  return change(handle, [&](Reference& it) {
    require(flags <= kOverrideFormat, "a flag is unknown");
    const ArrayShape& shape = handles<MipmappedArray>().get(array).levels[0]->shape;
    Resource resource = {};
    resource.type = Resource::kMipmappedArray, resource.mipmap = array;
    bind(it, resource, shape.format, shape.channels);
  });
}
// A texture starts at an aligned address, so kernels must add `offset`. Null unbinds.
ENTRY(cuTexRefSetAddress_v2, 3020, size_t* offset, Reference* handle, char* data, size_t size) {
  return change(handle, [&](Reference& it) {
    size_t excess = uintptr_t(data) % device_attribute(kTextureAlignment);
    FlatShape shape = {size + excess, 0, it.format, it.channels};
    if (data && size) bind_memory(it, Resource::kLinear, data - excess, shape, 0);
    else it.resource.reset();
    out_if_given(offset, excess);
  });
}
ENTRY(cuTexRefSetAddress2D_v3, 4010, Reference* handle, const FlatShape* shape, char* data,
      size_t pitch) {
  return change(
      handle, [&](Reference& it) { bind_memory(it, Resource::kPitched, data, out(shape), pitch); });
}
ENTRY(cuTexRefGetArray, 2000, Array** array, Reference* handle) {
  return inspect(handle, [&](Reference& it) { out(array) = bound(it, {Resource::kArray}).array; });
}
ENTRY(cuTexRefGetMipmappedArray, 5000, MipmappedArray** array, Reference* handle) {
  return inspect(
      handle, [&](Reference& it) { out(array) = bound(it, {Resource::kMipmappedArray}).mipmap; });
}
ENTRY(cuTexRefGetAddress_v2, 3020, char** data, Reference* handle) {
  return inspect(handle, [&](Reference& it) {
    out(data) = bound(it, {Resource::kLinear, Resource::kPitched}).memory.data;
  });
}

ENTRY(cuTexRefSetFormat, 2000, Reference* handle, unsigned format, int channels) {
  return change(handle, [&](Reference& it) {
    array_format(format, channels);
    it.format = format, it.channels = channels;
  });
}
ENTRY(cuTexRefGetFormat, 2000, unsigned* format, int* channels, Reference* handle) {
  return inspect(handle, [&](Reference& it) {
    out_if_given(format, it.format), out_if_given(channels, it.channels);
  });
}

ENTRY(cuTexRefSetAddressMode, 2000, Reference* handle, int axis, unsigned mode) {
  return change(handle, [&](Reference& it) {
    require(mode <= Texture::kBorder, "the address mode is unknown");
    it.sampler.addressing[checked_axis(axis)] = mode;
  });
}
ENTRY(cuTexRefGetAddressMode, 2000, unsigned* mode, Reference* handle, int axis) {
  return inspect(handle,
                 [&](Reference& it) { out(mode) = it.sampler.addressing[checked_axis(axis)]; });
}

ENTRY(cuTexRefSetMipmapLevelClamp, 5000, Reference* handle, float least, float most) {
  return change(
      handle, [&](Reference& it) { it.sampler.first_level = least, it.sampler.last_level = most; });
}
ENTRY(cuTexRefGetMipmapLevelClamp, 5000, float* least, float* most, Reference* handle) {
  return inspect(handle, [&](Reference& it) {
    out(least) = it.sampler.first_level, out(most) = it.sampler.last_level;
  });
}

ENTRY(cuTexRefSetBorderColor, 8000, Reference* handle, const float* colour) {
  return change(handle, [&](Reference& it) {
    memcpy(it.sampler.border, &out(colour), sizeof it.sampler.border);
  });
}
ENTRY(cuTexRefGetBorderColor, 8000, float* colour, Reference* handle) {
  return inspect(handle, [&](Reference& it) {
    memcpy(&out(colour), it.sampler.border, sizeof it.sampler.border);
  });
}

// A pair of calls for one field of the sampler.
#define SETTING(name, version, field, checked)                                            \
  ENTRY(cuTexRefSet##name, version, Reference* handle, decltype(Sampler::field) value) {  \
    return change(handle, [&](Reference& it) { it.sampler.field = checked; });            \
  }                                                                                       \
  ENTRY(cuTexRefGet##name, version, decltype(Sampler::field)* value, Reference* handle) { \
    return inspect(handle, [&](Reference& it) { out(value) = it.sampler.field; });        \
  }
SETTING(FilterMode, 2000, filtered, checked_filter(value))
SETTING(MipmapFilterMode, 5000, mipmap_filter, checked_filter(value))
SETTING(MipmapLevelBias, 5000, bias, value)
SETTING(MaxAnisotropy, 5000, anisotropy, value)
SETTING(Flags, 2000, flags, (require(!(value & ~Sampler::kAll), "a flag is unknown"), value))

}  // namespace cubinkit
