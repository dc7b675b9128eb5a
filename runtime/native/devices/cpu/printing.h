// What kernels print, on whichever device they ran.
#pragma once
#include <cstdint>
#include <string>

namespace cubinkit {

// Those of one call of printf, in order.
struct PrintArguments {
  virtual ~PrintArguments() = default;
  virtual void read(char* bytes, size_t size) = 0;
  virtual std::string text() = 0;

  template <class T>
  T take() {
    T value;
    read(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
};

// Adds to the buffered output. As on a GPU, it returns the number of conversions.
uint64_t print_formatted(const std::string& format, PrintArguments& arguments);
// Writes out what kernels have printed.
void flush_device_output();

void report_assertion(const std::string& condition, const std::string& file, uint32_t line,
                      const std::string& function);

}  // namespace cubinkit
