// Code that is made for some of a launch's arguments, such as its sizes and strides.
#pragma once
#include <map>
#include <mutex>
#include <span>

#include "../device.h"

namespace cubinkit {

struct Code;
using Known = std::vector<KnownWord>;

// The words of a launch that `uses` come to. Pointers are left out, as they keep changing.
Known known_words(std::span<const ArgumentUse> uses, const char* parameters, Dim3 grid);

// One kernel's special versions, and the time that it has taken for arguments that have none.
class SpecialVersions {
 public:
  // The cache is worth a look, after the first launch with these arguments or a later one.
  enum Need { kNothing, kFirstLook, kLook, kCompile };

  const Code* find(const Known& known);
  void add(const Known& known, const Code& code);
  // Counts a launch of the general code. Each need comes once for some arguments.
  Need charge(const Known& known, Clock::duration time, Clock::duration patience);

 private:
  struct Account {
    Clock::duration spent = {};
    int launches = 0;
    Need met = kNothing;
    const Code* code = nullptr;
    bool was_used = false;
  };

  std::mutex lock_;
  std::map<Known, Account> accounts_;
  int made_ = 0, unused_ = 0;
};

}  // namespace cubinkit
