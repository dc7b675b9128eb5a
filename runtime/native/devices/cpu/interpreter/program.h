// A kernel's code for the interpreter.
#pragma once
#include "warp.h"

namespace cubinkit::interpreter {

class Program {
 public:
  // Replaces each instance by its stencil, and gives each constant a row.
  explicit Program(const Bytecode& bytecode);

  Pc code() const { return code_.data(); }
  const Words* constants() const { return constants_.data(); }
  size_t frame_size() const { return frame_size_; }
  // A row for each word of the parameters that the code names.
  std::vector<Words> rows_of(const char* params) const;

 private:
  friend class Assembler;
  std::vector<uint32_t> code_, parameters_;
  std::vector<Words> constants_;
  size_t frame_size_;
};

// What `sweep` needs for a launch. It is the `context` of the grid's code.
struct Run {
  const Program& program;
  std::vector<Words> parameters;
};

// An `Entry`, for `Mode::kScheduled`.
uint32_t sweep(const LaunchInfo*, const void* params, char* shared, char* locals, WarpState*,
               char* frames);

}  // namespace cubinkit::interpreter
