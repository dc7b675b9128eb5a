// A kernel's native code, mapped into this process.
#pragma once
#include "../../device.h"
#include "grid.h"

namespace cubinkit {

class MappedCode : public DeviceCode {
 public:
  MappedCode(const std::string& name, const Translation& translation,
             std::vector<uint64_t> symbols);
  size_t size() const override { return native.text.size(); }
  bool can_replace(const DeviceCode& other) const override;
  // The most that it can take of the host's stack.
  size_t stack_bound() const;

  CpuCode facts;  // without the image
  const std::vector<uint64_t> symbols;
  const bool from_ptx;
  Native native;

 private:
  struct Unmap {
    size_t size;
    void operator()(char* start) const;
  };
  std::unique_ptr<char, Unmap> mapping_;
};

}  // namespace cubinkit
