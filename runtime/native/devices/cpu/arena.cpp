#include "arena.h"

#include <pthread.h>
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "../../base.h"
#include "rows.h"

namespace cubinkit {
namespace {

// It is zero on a stack that the host program has made by itself.
size_t stack_left() {
  thread_local void* lowest;
  thread_local size_t size;
  if (pthread_attr_t own; !lowest && !pthread_getattr_np(pthread_self(), &own))
    pthread_attr_getstack(&own, &lowest, &size), pthread_attr_destroy(&own);
  size_t left = uintptr_t(__builtin_frame_address(0)) - uintptr_t(lowest);
  return left < size ? left : 0;
}

}  // namespace

char* Arena::provide(size_t size, size_t alignment, size_t count, size_t stride) {
  static_assert(kPadding <= kGranule);
  if (start_ && size <= size_ && count <= count_) return start_;
  release();
  size_ = round_up(size, kGranule), stride_ = stride;
  // Sizes that are powers of two let a later arena take the same addresses.
  size_t margin = std::max(alignment, 2 * kGranule);
  size_t whole = std::bit_ceil(margin + (count - 1) * stride + size_ + 2 * kGranule);
  addresses_.emplace(whole, alignment);
  require(addresses_->start(), CUDA_ERROR_OUT_OF_MEMORY);
  start_ = addresses_->start() + margin;
  for (; count_ < count; count_++) {
    char* part = start_ + count_ * stride;
    require(addresses_->commit(part - kGranule, size_ + 2 * kGranule), CUDA_ERROR_OUT_OF_MEMORY);
    // A masked load is very slow if the lanes that sit out lie in a page that was never touched.
    memset(part - kPadding, 0, kPadding + std::min(size_, kGranule));
  }
  return start_;
}

void Arena::release() {
  while (count_) addresses_->decommit(start_ + --count_ * stride_ - kGranule, size_ + 2 * kGranule);
  addresses_.reset();
  start_ = nullptr;
}

void call_with_stack(size_t size, Arena& spare, const std::function<void()>& body) {
  if (!size || size < stack_left()) return body();
  thread_local const std::function<void()>* pending;
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = {spare.provide(size), 0, size};
  callee.uc_link = &caller;
  pending = &body;
  makecontext(&callee, [] { (*pending)(); }, 0);
  swapcontext(&caller, &callee);
}

}  // namespace cubinkit
