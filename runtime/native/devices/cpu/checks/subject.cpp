#include "subject.h"

namespace cubinkit {

std::string Subject::thread_text(uint32_t thread) const {
  auto [x, y, z] = launch.block;
  return "thread " + dim3_text({thread % x, thread / x % y, thread / x / y});
}

std::string Subject::block_text() const {
  const uint32_t* id = info.block_id;
  return "kernel " + launch.kernel + ", block " + dim3_text({id[0], id[1], id[2]});
}

std::string use_text(Use use) {
  return use == Use::kRead || use == Use::kStrongRead ? "read" : "write";
}

}  // namespace cubinkit
