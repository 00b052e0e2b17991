// Loads an engine from a shared library that was built with dmabench.h.
#pragma once
#include <string>

#include "dmabench.h"

// An engine's run function and its other steps. The library is never unloaded.
struct EngineLibrary {
  // Throws std::invalid_argument, with one line for the user.
  EngineLibrary(const std::string& file, const std::string& symbol);

  void* run;
  dmabench_steps steps{};
};
