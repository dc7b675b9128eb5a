// Copying and filling memory.
#pragma once
#include "../memory/ledger.h"
#include "arrays.h"
#include "streams.h"

namespace cubinkit {

enum MemoryType : int { kHost = 1, kDevice = 2, kArray = 3, kUnified = 4 };

// The memory on one side of a copy.
struct Whereabouts {
  std::optional<MemoryKind> kind;  // none for the host's pageable memory
  int device = 0;
  bool synchronous = false;  // a blocking call always waits for it

  bool is_host() const {
    return !kind || kind == MemoryKind::kPinned || kind == MemoryKind::kRegistered;
  }
  // Whether it may take the place of another in an instantiated graph.
  bool can_replace(const Whereabouts& other) const {
    return is_host() ? other.is_host() : !other.is_host() && device == other.device;
  }
};

// Device memory must be ours. No range may run past the end of an allocation that it starts in.
Whereabouts check_range(const char* start, size_t size, MemoryType type, Access access);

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
    Whereabouts memory;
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
  Whereabouts memory;

  explicit Fill(const Parameters& given);
  void run(Context&) const override;
};

}  // namespace cubinkit
