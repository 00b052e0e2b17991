// A GPU's instruction cache. AMD's own disassembler decodes each instruction, once.
#pragma once

#include <array>
#include <unordered_map>

#include "instruction.h"

namespace emulator {

class CodeCache {
 public:
  // `architecture` is a name such as gfx942.
  CodeCache(std::string architecture, const PageTable& pages)
      : architecture_(std::move(architecture)), pages_(pages) {}

  const Instruction& fetch(u64 pc) {
    if (pc / kPageBytes != page_number_) {
      page_number_ = pc / kPageBytes;
      page_ = &by_address_[page_number_];
    }
    const Instruction*& slot = (*page_)[pc % kPageBytes / 4];
    if (!slot) slot = &decode(pc);
    return *slot;
  }

  // As on a real GPU, new code at an old address is seen only after this.
  void invalidate() {
    by_address_.clear();
    page_number_ = kNoPage;
  }

 private:
  static constexpr u64 kPageBytes = 4096, kNoPage = ~u64{0};
  using Page = std::array<const Instruction*, kPageBytes / 4>;

  const Instruction& decode(u64 pc);
  Instruction disassemble(u64 pc);

  const std::string architecture_;
  const PageTable& pages_;
  u64 disassembler_ = 0;
  std::unordered_map<u32, Instruction> short_by_encoding_;
  std::unordered_map<u64, Instruction> long_by_encoding_;
  std::unordered_map<u64, Page> by_address_;
  u64 page_number_ = kNoPage;
  Page* page_ = nullptr;
};

}  // namespace emulator
