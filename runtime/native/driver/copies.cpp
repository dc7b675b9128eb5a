// Copying and filling memory.
#include <algorithm>
#include <cstring>

#include "../engine/imports.h"
#include "../memory.h"
#include "arrays.h"

namespace cubinkit {
namespace {

enum MemoryType : int { kHost = 1, kDevice = 2, kArray = 3, kUnified = 4 };

// CUDA_MEMCPY2D and CUDA_MEMCPY3D.
struct Copy2D {
  struct Side {
    size_t x, y;
    MemoryType type;
    char *host, *device;
    Array* array;
    size_t pitch;
  } source, target;
  size_t width, height;
};

struct Copy3D {
  struct Side {
    size_t x, y, z, level;
    MemoryType type;
    char *host, *device;
    Array* array;
    void* reserved;
    size_t pitch, height;
  } source, target;
  size_t width, height, depth;
};

// Device memory must be ours. No range may run past the end of an allocation that it starts in.
void check(const char* start, size_t size, MemoryType type) {
  auto found = immortal<Memory>().find(start);
  require(found ? found->holds(start, size) : start && type != kDevice);
}

Result copy(char* target, MemoryType to, const char* source, MemoryType from, size_t size,
            Stream* stream = nullptr) {
  flush_device_output();
  return in_stream(stream, [&] {
    if (!size) return;
    check(target, size, to), check(source, size, from);
    memmove(target, source, size);
  });
}

// An array's side becomes one in plain device memory.
char* first_row(Copy3D::Side& side, const Copy3D& box) {
  if (side.type == kArray) {
    const Array& array = get_array(side.array);
    side.type = kDevice, side.device = array.layout.data;
    side.pitch = array.layout.stride[1], side.height = std::max<size_t>(array.shape.height, 1);
    require(side.x + box.width <= side.pitch && side.y + box.height <= side.height);
  }
  require((box.height == 1 && box.depth == 1) || side.pitch >= box.width);
  require(box.depth == 1 || side.height >= box.height);
  char* start = (side.type == kHost ? side.host : side.device) +
                (side.z * side.height + side.y) * side.pitch + side.x;
  check(start, ((box.depth - 1) * side.height + box.height - 1) * side.pitch + box.width,
        side.type);
  return start;
}

void copy_box(Copy3D box) {
  if (!box.width || !box.height || !box.depth) return;
  char *source = first_row(box.source, box), *target = first_row(box.target, box);
  for (size_t z = 0; z < box.depth; z++)
    for (size_t y = 0; y < box.height; y++)
      memmove(target + (z * box.target.height + y) * box.target.pitch,
              source + (z * box.source.height + y) * box.source.pitch, box.width);
}

void copy_rectangle(const Copy2D& it) {
  auto deep = [](const Copy2D::Side& s) {
    return Copy3D::Side{s.x, s.y, 0, 0, s.type, s.host, s.device, s.array, nullptr, s.pitch, 0};
  };
  copy_box({deep(it.source), deep(it.target), it.width, it.height, 1});
}

template <class T>
Result fill(char* start, size_t pitch, T value, size_t width, size_t height, Stream* stream) {
  return in_stream(stream, [&] {
    if (!width || !height) return;
    require(uintptr_t(start) % sizeof(T) == 0 && width <= SIZE_MAX / sizeof(T) &&
            (height == 1 || pitch >= width * sizeof(T)));
    check(start, (height - 1) * pitch + width * sizeof(T), kDevice);
    for (size_t y = 0; y < height; y++)
      std::fill_n(reinterpret_cast<T*>(start + y * pitch), width, value);
  });
}

}  // namespace

#define COPIES(name, async_name, version, to, from)                                           \
  ENTRY(name, version, char* target, const char* source, size_t size) {                       \
    return copy(target, to, source, from, size);                                              \
  }                                                                                           \
  ENTRY(async_name, version, char* target, const char* source, size_t size, Stream* stream) { \
    return copy(target, to, source, from, size, stream);                                      \
  }
COPIES(cuMemcpy, cuMemcpyAsync, 4000, kUnified, kUnified)
COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, 3020, kDevice, kHost)
COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, 3020, kHost, kDevice)
COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, 3020, kDevice, kDevice)

ENTRY(cuMemcpy2DAsync_v2, 3020, const Copy2D* it, Stream* stream) {
  return in_stream(stream, [&] { copy_rectangle(out(it)); });
}
ENTRY(cuMemcpy2D_v2, 3020, const Copy2D* it) { return cuMemcpy2DAsync_v2(it, nullptr); }
ENTRY(cuMemcpy2DUnaligned_v2, 3020, const Copy2D* it) { return cuMemcpy2D_v2(it); }
ENTRY(cuMemcpy3DAsync_v2, 3020, const Copy3D* it, Stream* stream) {
  return in_stream(stream, [&] { copy_box(out(it)); });
}
ENTRY(cuMemcpy3D_v2, 3020, const Copy3D* it) { return cuMemcpy3DAsync_v2(it, nullptr); }

// Copies between the first row of an array and other memory.
#define SIDE(type, place, array, offset) \
  {offset, 0, type, const_cast<char*>(place), const_cast<char*>(place), array, 0}
#define ROW_COPIES(into, out_of, type, ...)                                                     \
  ENTRY(into, 3020, Array* array, size_t offset, const char* source,                            \
        size_t size __VA_OPT__(, ) __VA_ARGS__) {                                               \
    Copy2D it = {SIDE(type, source, nullptr, 0), SIDE(kArray, source, array, offset), size, 1}; \
    return cuMemcpy2D_v2(&it);                                                                  \
  }                                                                                             \
  ENTRY(out_of, 3020, char* target, Array* array, size_t offset,                                \
        size_t size __VA_OPT__(, ) __VA_ARGS__) {                                               \
    Copy2D it = {SIDE(kArray, target, array, offset), SIDE(type, target, nullptr, 0), size, 1}; \
    return cuMemcpy2D_v2(&it);                                                                  \
  }
ROW_COPIES(cuMemcpyHtoA_v2, cuMemcpyAtoH_v2, kHost)
ROW_COPIES(cuMemcpyHtoAAsync_v2, cuMemcpyAtoHAsync_v2, kHost, Stream*)
ROW_COPIES(cuMemcpyDtoA_v2, cuMemcpyAtoD_v2, kDevice)

#define FILLS(bits)                                                                      \
  ENTRY(cuMemsetD2D##bits##Async, 3020, char* start, size_t pitch, uint##bits##_t value, \
        size_t width, size_t height, Stream* stream) {                                   \
    return fill(start, pitch, value, width, height, stream);                             \
  }                                                                                      \
  ENTRY(cuMemsetD2D##bits##_v2, 3020, char* start, size_t pitch, uint##bits##_t value,   \
        size_t width, size_t height) {                                                   \
    return fill(start, pitch, value, width, height, nullptr);                            \
  }                                                                                      \
  ENTRY(cuMemsetD##bits##Async, 3020, char* start, uint##bits##_t value, size_t count,   \
        Stream* stream) {                                                                \
    return fill(start, 0, value, count, 1, stream);                                      \
  }                                                                                      \
  ENTRY(cuMemsetD##bits##_v2, 3020, char* start, uint##bits##_t value, size_t count) {   \
    return fill(start, 0, value, count, 1, nullptr);                                     \
  }
FILLS(8)
FILLS(16)
FILLS(32)

}  // namespace cubinkit
