// What `cubin-run --check` is told of a running block.
#pragma once
#include <cstddef>
#include <cstdint>

namespace cubinkit {

// One serves all the blocks that run in one place, one after another.
struct Observer {
  virtual ~Observer() = default;
  virtual void start_block() = 0;
  // A barrier lets these warps go on. `of_all` if it was for all the block's threads.
  virtual void pass_barrier(int number, uint32_t warps, bool of_all) = 0;
  virtual void pass_cluster_barrier() = 0;
  virtual void deadlock() = 0;
  // A bulk copy into shared memory has begun, and a tensor core reads from there.
  virtual void start_bulk_copy(const char* target, size_t size, const char* barrier) = 0;
  virtual void read_operand(const char* place) = 0;
  // A kernel has freed what is not its to free. Returns whether it may go on.
  virtual bool excuse_bad_free(void* start) = 0;
};

// That of the block that this thread is running, if it has one.
Observer* current_observer();

}  // namespace cubinkit
