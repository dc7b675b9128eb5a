#include "printing.h"

#include <cstdlib>
#include <cstring>
#include <mutex>

#include "../../base.h"

namespace cubinkit {
namespace {

constexpr size_t kMaxBufferedOutput = 1 << 20;

struct Output {
  std::mutex lock;
  std::string text;
  Output() { atexit(flush_device_output); }
  void flush() {
    fwrite(text.data(), 1, text.size(), stdout);
    fflush(stdout);
    text.clear();
  }
};

template <class T>
std::string formatted(const std::string& specification, T value) {
  int length = snprintf(nullptr, 0, specification.c_str(), value);
  std::string text(length > 0 ? length : 0, '\0');
  snprintf(text.data(), text.size() + 1, specification.c_str(), value);
  return text;
}

}  // namespace

uint64_t print_formatted(const std::string& format, PrintArguments& arguments) {
  std::string text;
  uint64_t count = 0;
  for (size_t at = 0; at < format.size(); at++) {
    if (format[at] != '%') {
      text += format[at];
      continue;
    }
    std::string head = "%";
    for (at++; at < format.size() && strchr("-+ #0123456789.*", format[at]); at++) {
      if (format[at] != '*') {
        head += format[at];
        continue;
      }
      // A negative precision counts as none. A negative width reads as the flag `-` and a width.
      int number = arguments.take<int>();
      if (head.back() == '.' && number < 0) head.pop_back();
      else head += std::to_string(number);
    }
    std::string size;
    while (at < format.size() && strchr("hlzjt", format[at])) size += format[at++];
    if (at == format.size()) break;
    char kind = format[at];
    if (size.size() > 2) size.resize(2);
    if (strchr("diouxX", kind) && !size.empty() && size[0] != 'h')
      text += formatted(head + "ll" + kind, arguments.take<long long>());
    else if (strchr("diouxX", kind))
      text +=
          formatted(head + (size == "h" || size == "hh" ? size : "") + kind, arguments.take<int>());
    else if (kind == 'c') text += formatted(head + kind, arguments.take<int>());
    else if (strchr("aAeEfFgG", kind)) text += formatted(head + kind, arguments.take<double>());
    else if (kind == 'p') text += formatted(head + kind, arguments.take<void*>());
    else if (kind == 's') text += formatted(head + kind, arguments.text().c_str());
    else text += kind == '%' ? "%" : head + size + kind;
    count += kind != '%';
  }
  Output& output = immortal<Output>();
  std::lock_guard hold(output.lock);
  output.text += text;
  if (output.text.size() > kMaxBufferedOutput) output.flush();
  return count;
}

void report_assertion(const std::string& condition, const std::string& file, uint32_t line,
                      const std::string& function) {
  report(file + ":" + std::to_string(line) + ": " + function + ": Assertion `" + condition +
         "` failed.");
}

void flush_device_output() {
  Output& output = immortal<Output>();
  std::lock_guard hold(output.lock);
  if (!output.text.empty()) output.flush();
}

}  // namespace cubinkit
