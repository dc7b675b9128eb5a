// A kernel's code for the interpreter.
#pragma once
#include <span>
#include <vector>

#include "warp.h"

namespace cubinkit::interpreter {

class Program {
 public:
  // Replaces each instance by its stencil, and gives each constant a row.
  Program(const Bytecode& bytecode, std::span<const uint64_t> symbols);

  struct Site {
    uint32_t address, offset;
  };

  Pc code() const { return code_.data(); }
  const Words* constants() const { return constants_.data(); }
  const uint64_t* symbols() const { return symbols_.data(); }
  const std::vector<Site>& return_sites() const { return return_sites_; }
  bool reads_parameters() const { return !parameters_.empty(); }
  // A row for each word of the parameters that the code names.
  std::vector<Words> rows_of(const char* params) const;

 private:
  friend class Assembler;
  std::vector<uint32_t> code_, parameters_;
  std::vector<Words> constants_;
  std::span<const uint64_t> symbols_;
  std::vector<Site> return_sites_;
};

}  // namespace cubinkit::interpreter
