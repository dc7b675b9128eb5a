// Copying and filling memory.
#pragma once
#include "../memory/ledger.h"
#include "arrays.h"
#include "streams.h"

namespace cubinkit {

enum MemoryType : int { kHost = 1, kDevice = 2, kArray = 3, kUnified = 4 };

// Device memory must be ours. No range may run past the end of an allocation that it starts in.
// Returns that allocation's kind; none for the host's pageable memory.
std::optional<MemoryKind> check_range(const char* start, size_t size, MemoryType type,
                                      Access access);

// CUDA_MEMCPY3D, and CUDA_MEMCPY3D_PEER.
struct Box {
  struct Side {
    size_t x, y, z, level;
    MemoryType type;
    char *host, *device;
    Array* array;
    void* context;
    size_t pitch, height;
  } source, target;
  size_t width, height, depth;
};

struct Copy : Task {
  struct Rows {
    char* first;
    size_t pitch, height;
    std::optional<MemoryKind> kind;
  };

  explicit Copy(const Box& given);
  void run(Context&) const override;
  size_t size() const { return given.width * given.height * given.depth; }
  // Reads the source now.
  void stage();

  Box given;
  Rows source = {}, target = {};
  std::vector<char> staged;
};

struct Fill : Task {
  // CUDA_MEMSET_NODE_PARAMS.
  struct Parameters {
    char* start;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
  } given;
  std::optional<MemoryKind> kind;

  explicit Fill(const Parameters& given);
  void run(Context&) const override;
};

}  // namespace cubinkit
