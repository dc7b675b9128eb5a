#include "descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace cubinkit {
namespace {

// Shells and test runners assign the lower numbers with `dup2`.
constexpr int kHighNumber = 300;

}  // namespace

Descriptor::Descriptor(int opened) {
  if (opened < 0) return;
  number_ = fcntl(opened, F_DUPFD_CLOEXEC, kHighNumber);
  if (number_ < 0) number_ = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(opened);
  if (struct stat status; !fstat(number_, &status)) device_ = status.st_dev, inode_ = status.st_ino;
}

Descriptor& Descriptor::operator=(Descriptor&& other) {
  std::swap(number_, other.number_);
  std::swap(device_, other.device_);
  std::swap(inode_, other.inode_);
  return *this;
}

Descriptor::~Descriptor() {
  if (get() >= 0) close(number_);
}

int Descriptor::get() const {
  struct stat status;
  if (number_ < 0 || fstat(number_, &status)) return -1;
  return status.st_dev == device_ && status.st_ino == inode_ ? number_ : -1;
}

}  // namespace cubinkit
