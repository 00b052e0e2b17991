// Finds an engine's functions; see engine_library.h.
#include "engine_library.h"

#include <dlfcn.h>
#include <link.h>

#include <stdexcept>

static_assert(sizeof(dmabench_steps) == 256, "a new step takes a reserved word");

namespace {

// What a C++ compiler calls `int symbol(const dmabench_job*)`.
std::string mangled(const std::string& symbol) {
  return "_Z" + std::to_string(symbol.size()) + symbol + "PK12dmabench_job";
}

// The address of a function that the library itself exports, or null if there is no such symbol.
void* function_in(void* library, const std::string& symbol) {
  void* const address = dlsym(library, symbol.c_str());
  if (!address) return nullptr;
  Dl_info place;
  void *entry, *owner, *own;
  const bool is_mapped = dladdr1(address, &place, &entry, RTLD_DL_SYMENT);
  // An indirect function resolves to code that has no entry of its own.
  if (!is_mapped ||
      (entry && ELF64_ST_TYPE(static_cast<const Elf64_Sym*>(entry)->st_info) == STT_OBJECT)) {
    throw std::invalid_argument(symbol + " is not a function");
  }
  dladdr1(address, &place, &owner, RTLD_DL_LINKMAP);
  dlinfo(library, RTLD_DI_LINKMAP, &own);
  if (owner != own) {
    throw std::invalid_argument(symbol + " is not in this library, but in " + place.dli_fname);
  }
  return address;
}

}  // namespace

EngineLibrary::EngineLibrary(const std::string& file, const std::string& symbol) {
  if (symbol.empty()) throw std::invalid_argument("name the engine's function after the colon");
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw std::invalid_argument(std::string("cannot load it: ") + dlerror());
  run = function_in(library, symbol);
  if (!run && dlsym(library, mangled(symbol).c_str())) {
    throw std::invalid_argument(symbol + " has a mangled C++ name; declare it extern \"C\", or " +
                                "with DMABENCH_EXPORT");
  }
  if (!run) {
    throw std::invalid_argument("the library exports no " + symbol +
                                "; if it has one, declare it with DMABENCH_EXPORT");
  }
  steps.size = offsetof(dmabench_steps, reserved);
  if (void* const describe = function_in(library, "dmabench_steps_of_" + symbol)) {
    try {
      reinterpret_cast<void (*)(dmabench_steps*)>(describe)(&steps);
    } catch (const std::exception& error) {
      throw std::invalid_argument("its DMABENCH_STEPS threw: " + std::string(error.what()));
    }
  }
}
