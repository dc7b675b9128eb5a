// File descriptors that the core keeps open in someone else's process.
#pragma once
#include <sys/types.h>

namespace cubinkit {

// It has a high number, so it never becomes a standard stream that the program has closed. The
// program may still close it and get the number for a file of its own, which is then left alone.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes over a descriptor that has just been opened. With -1 it is empty.
  explicit Descriptor(int opened);
  Descriptor(Descriptor&& other) { *this = static_cast<Descriptor&&>(other); }
  Descriptor& operator=(Descriptor&& other);
  ~Descriptor();

  // -1 if it is empty, or if the program has closed it.
  int get() const;
  ino_t inode() const { return inode_; }

 private:
  int number_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace cubinkit
