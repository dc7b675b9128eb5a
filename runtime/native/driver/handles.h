// Objects that callers refer to by pointer.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "../base.h"

namespace cubinkit {

// Turns a stale pointer into an error. Pending work may keep an object after its handle has gone.
template <class T, Result kInvalid>
class Handles {
 public:
  template <class... Args>
  T* create(Args&&... args) {
    return adopt(std::make_shared<T>(std::forward<Args>(args)...));
  }
  T* adopt(std::shared_ptr<T> object) {
    std::lock_guard hold(lock_);
    return objects_.emplace(object.get(), object).first->first;
  }
  std::shared_ptr<T> share(T* handle) {
    std::lock_guard hold(lock_);
    auto found = objects_.find(handle);
    if (found == objects_.end()) reject_handle(handle);
    return found->second;
  }
  T& get(T* handle) { return *share(handle); }
  std::shared_ptr<T> destroy(T* handle) {
    std::lock_guard hold(lock_);
    auto node = objects_.extract(handle);
    if (node.empty()) reject_handle(handle);
    return std::move(node.mapped());
  }
  template <class F>
  void destroy_if(F is_doomed) {
    for (auto& each : all())
      if (is_doomed(*each)) {
        std::lock_guard hold(lock_);
        objects_.erase(each.get());
      }
  }
  std::vector<std::shared_ptr<T>> all() {
    std::vector<std::shared_ptr<T>> found;
    std::lock_guard hold(lock_);
    for (auto& [handle, object] : objects_) found.push_back(object);
    return found;
  }

 private:
  [[noreturn]] static void reject_handle(T* handle) {
    reject(
        "the handle " + hex(uintptr_t(handle)) + " has been destroyed, or is not of the right kind",
        kInvalid);
  }

  std::mutex lock_;
  std::map<T*, std::shared_ptr<T>> objects_;
};

// The error for a stale handle of a type.
template <class T>
constexpr Result kStale = CUDA_ERROR_INVALID_HANDLE;

template <class T>
auto& handles() {
  return immortal<Handles<T, kStale<T>>>();
}

}  // namespace cubinkit
