#include "code_cache.h"

#include <amd_comgr/amd_comgr.h>
#include <dlfcn.h>

namespace emulator {
namespace {

// Linking the compiler's library would load it into every process, shells too.
#define COMGR(name) \
  reinterpret_cast<decltype(&name)>(dlsym(dlopen("libamd_comgr.so.2", RTLD_LAZY), #name))

struct Disassembly {
  const PageTable& pages;
  std::string text;
};

u64 read_code(u64 address, char* to, u64 bytes, void* disassembly) {
  const Mapping& code = static_cast<Disassembly*>(disassembly)->pages.find(address, Access::kRead);
  bytes = std::min(bytes, code.start + code.size - address);
  std::memcpy(to, code.host_of(address), bytes);
  return bytes;
}

void keep_text(const char* line, void* disassembly) {
  std::string text = line;
  text = text.substr(0, text.find("//"));
  text.erase(text.find_last_not_of(" \t\n") + 1).erase(0, text.find_first_not_of(" \t"));
  static_cast<Disassembly*>(disassembly)->text = text;
}

}  // namespace

const Instruction& CodeCache::decode(u64 pc) {
  const u32 first_word = *pages_.pointer<u32>(pc, Access::kRead);
  if (auto known = short_by_encoding_.find(first_word); known != short_by_encoding_.end()) {
    return known->second;
  }
  u64 both_words;
  pages_.read(pc, &both_words, sizeof both_words);
  if (auto known = long_by_encoding_.find(both_words); known != long_by_encoding_.end()) {
    return known->second;
  }
  const Instruction instruction = disassemble(pc);
  return instruction.size_bytes == 4 ? short_by_encoding_[first_word] = instruction
                                     : long_by_encoding_[both_words] = instruction;
}

Instruction CodeCache::disassemble(u64 pc) {
  static const auto create = COMGR(amd_comgr_create_disassembly_info);
  static const auto disassemble_one = COMGR(amd_comgr_disassemble_instruction);
  if (!disassembler_) {
    const std::string target = "amdgcn-amd-amdhsa--" + architecture_;
    amd_comgr_disassembly_info_t made;
    if (!create || create(target.c_str(), read_code, keep_text, [](u64, void*) {}, &made)) {
      stop("AMD's disassembler does not start for " + target);
    }
    disassembler_ = made.handle;
  }
  Disassembly disassembly{pages_, ""};
  u64 size_bytes;
  if (disassemble_one({disassembler_}, pc, &disassembly, &size_bytes)) {
    stop("no " + architecture_ + " instruction: " + hex(*pages_.pointer<u32>(pc, Access::kRead)));
  }
  return parse_instruction(disassembly.text, size_bytes);
}

}  // namespace emulator
