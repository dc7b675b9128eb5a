// Passing records to the client, in buffers of its own.
#pragma once
#include <atomic>
#include <mutex>
#include <vector>

#include "records.h"

namespace cubinkit {

// Any thread may add a record. The client's callbacks run only in `fill` and `flush`, which are
// called on the program's threads: one of the driver's must never wait for the client's locks.
class Buffers {
 public:
  using Request = void(char** start, size_t* size, size_t* max_records);
  using Complete = void(void* context, uint32_t stream, char* start, size_t size, size_t used);

  void set_callbacks(Request* request, Complete* complete);
  void add(const Record& record);
  // Moves the records into buffers, and keeps one open. Clients flush only if they have given one.
  void fill();
  // Gives back the open buffer too. False if there are no callbacks.
  bool flush();

  std::atomic<size_t> dropped = 0;

 private:
  struct Buffer {
    char* start;
    size_t size, max_records, used, records;
  };
  void drain();
  void open();
  void close();

  std::mutex waiting_lock_;
  std::vector<Record> waiting_;
  std::recursive_mutex lock_;  // for the rest; a callback may call the driver
  Request* request_ = nullptr;
  Complete* complete_ = nullptr;
  Buffer buffer_ = {};
};

}  // namespace cubinkit
