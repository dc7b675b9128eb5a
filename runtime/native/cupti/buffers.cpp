#include "buffers.h"

#include <cstring>
#include <utility>

namespace cubinkit {

void Buffers::set_callbacks(Request* request, Complete* complete) {
  std::lock_guard hold(lock_);
  // A buffer goes back to the client that it came from.
  if (complete != complete_) close();
  request_ = request, complete_ = complete;
}

void Buffers::add(const Record& record) {
  std::lock_guard hold(waiting_lock_);
  waiting_.push_back(record);
}

void Buffers::fill() {
  std::lock_guard hold(lock_);
  drain(), open();
}

bool Buffers::flush() {
  std::lock_guard hold(lock_);
  drain(), close();
  return complete_;
}

void Buffers::drain() {
  std::unique_lock hold(waiting_lock_);
  std::vector<Record> records = std::exchange(waiting_, {});
  hold.unlock();
  auto write = [&](const auto& record) {
    auto fits = [&] {
      return buffer_.start && buffer_.used + sizeof record <= buffer_.size &&
             (!buffer_.max_records || buffer_.records < buffer_.max_records);
    };
    if (!fits()) close(), open();
    if (!fits()) return void(dropped++);
    memcpy(buffer_.start + buffer_.used, &record, sizeof record);
    buffer_.used += sizeof record, buffer_.records++;
  };
  for (const Record& each : records) std::visit(write, each);
}

void Buffers::open() {
  if (buffer_.start || !request_) return;
  Buffer it = {};
  request_(&it.start, &it.size, &it.max_records);
  buffer_ = it;
}

void Buffers::close() {
  Buffer it = std::exchange(buffer_, {});
  if (it.start) complete_(nullptr, 0, it.start, it.size, it.used);
}

}  // namespace cubinkit
