#include "program.h"

#include <algorithm>
#include <unordered_map>

namespace cubinkit::interpreter {
namespace {

Words filled_with(uint32_t word) {
  Words row;
  std::ranges::fill(row.of, word);
  return row;
}

uint64_t word_at(std::string_view words, size_t index) {
  uint64_t word;
  memcpy(&word, words.data() + index * sizeof word, sizeof word);
  return word;
}

Tag tag_of(uint64_t word) { return Tag(word % (1 << kTagBits)); }

}  // namespace

class Assembler {
 public:
  Assembler(Program& program, const Bytecode& bytecode) : it_(program), labels_(bytecode.labels) {
    std::unordered_map<uint64_t, const Stencil*> stencils;
    for (const Stencil& each : bytecode.stencils) stencils[each.number] = &each;
    constant(~0u);
    std::string_view words = bytecode.words;
    for (size_t at = 0; at < words.size() / sizeof(uint64_t); at++) {
      uint64_t word = word_at(words, at);
      if (tag_of(word) != Tag::kInstance) {
        add(word);
        continue;
      }
      const Stencil& stencil = *stencils.at(word >> kTagBits);
      expand(stencil, words.substr((at + 1) * sizeof word));
      at += stencil.holes;
    }
    for (size_t at : targets_) it_.code_[at] = labels_[it_.code_[at]];
    for (auto [address, label] : bytecode.return_sites)
      it_.return_sites_.push_back({address, labels_[label]});
  }

 private:
  void expand(const Stencil& stencil, std::string_view fillings) {
    for (size_t at = 0; at < stencil.words.size() / sizeof(uint64_t); at++) {
      uint64_t word = word_at(stencil.words, at), hole = word >> kTagBits;
      if (tag_of(word) == Tag::kHole)
        word = word_at(fillings, hole % (1 << kHoleBits)) + (hole >> kHoleBits << kTagBits);
      add(word);
    }
  }

  uint32_t constant(uint32_t word) {
    auto [entry, is_new] = constants_.try_emplace(word, constants_.size());
    if (is_new) it_.constants_.push_back(filled_with(word));
    return entry->second;
  }

  uint32_t parameter(uint32_t number) {
    auto [entry, is_new] = parameters_.try_emplace(number, parameters_.size());
    if (is_new) it_.parameters_.push_back(number);
    return entry->second;
  }

  void add(uint64_t word) {
    Tag tag = tag_of(word);
    uint32_t value = word >> kTagBits;
    auto add_row = [&](uint32_t row) { it_.code_.push_back(row * sizeof(Words) + int(tag)); };
    switch (tag) {
      case Tag::kCell: return add_row(value);
      case Tag::kConstant: return add_row(constant(value));
      case Tag::kParameter: return add_row(parameter(value));
      case Tag::kLabel: return void(labels_[value] = it_.code_.size());
      case Tag::kTarget: targets_.push_back(it_.code_.size()); [[fallthrough]];
      default: it_.code_.push_back(value);
    }
  }

  Program& it_;
  std::vector<uint32_t> labels_;
  std::vector<size_t> targets_;
  std::unordered_map<uint32_t, uint32_t> constants_, parameters_;
};

Program::Program(const Bytecode& bytecode, std::span<const uint64_t> symbols) : symbols_(symbols) {
  Assembler(*this, bytecode);
}

std::vector<Words> Program::rows_of(const char* params) const {
  std::vector<Words> rows;
  rows.reserve(parameters_.size());
  for (uint32_t number : parameters_) {
    uint32_t word;
    memcpy(&word, params + number * sizeof word, sizeof word);
    rows.push_back(filled_with(word));
  }
  return rows;
}

}  // namespace cubinkit::interpreter
