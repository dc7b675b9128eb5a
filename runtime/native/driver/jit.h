// The options of the calls that compile or link. Only those that ask for a report mean anything.
#pragma once
#include <chrono>

#include "context.h"

namespace cubinkit {

class JitLogs {
 public:
  JitLogs(unsigned count, const int* options, void** values);

  // Runs a step, and writes what went wrong with it and how long it took.
  template <class F>
  void record(F step) {
    auto start = std::chrono::steady_clock::now();
    try {
      step();
    } catch (const Failure& failure) {
      if (!failure.message.empty()) error_.text += "error: " + failure.message + "\n";
      write(start);
      throw;
    }
    write(start);
  }

 private:
  struct Log {
    char* buffer = nullptr;
    void** size = nullptr;  // the room at first, and then the bytes that were used
    unsigned room = 0;
    std::string text;
  };
  void write(std::chrono::steady_clock::time_point start);

  Log info_, error_;
  void** time_ = nullptr;
};

std::string file_content(const char* path);

// For loading and linking. If they fail, the program has no kernel whose launch it could overlook.
template <class F>
auto without_kernel(F body) {
  try {
    return body();
  } catch (Failure& failure) {
    failure.is_refusal = false;
    throw;
  }
}

}  // namespace cubinkit
