// A kernel's code: for the interpreter, or native and mapped into this process.
#pragma once
#include "../../device.h"
#include "grid.h"
#include "interpreter/functions.h"

namespace cubinkit {

struct CpuKernel : DeviceCode {
  CpuKernel(const Translation& translation, std::vector<uint64_t> symbols)
      : symbols(std::move(symbols)), from_ptx(translation.from_ptx) {}

  const std::vector<uint64_t> symbols;
  const bool from_ptx;
  CpuCode facts;  // without the image
  Native native;
  size_t stack_bound;  // the most that it can take of the host's stack
  std::optional<interpreter::Program> program;
  mutable std::optional<interpreter::Functions> functions;
  Entry calling_kernel = nullptr;  // native code with far calls, which the interpreter's sweep runs

 protected:
  void interpret(const Bytecode& bytecode);
};

struct InterpretedCode : CpuKernel {
  InterpretedCode(const Translation& translation, std::vector<uint64_t> symbols);
};

class MappedCode : public CpuKernel {
 public:
  MappedCode(const std::string& name, const Translation& translation,
             std::vector<uint64_t> symbols);

 private:
  struct Unmap {
    size_t size;
    void operator()(char* start) const;
  };
  std::unique_ptr<char, Unmap> mapping_;
};

}  // namespace cubinkit
