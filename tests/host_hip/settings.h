// The HOST_HIP_ variables that runtime.cpp lists.
#pragma once
#include <cstdlib>
#include <string>

static std::string setting(const char* name) {
  const char* text = std::getenv(("HOST_HIP_" + std::string(name)).c_str());
  return text ? text : "";
}

static int number(const char* name, int otherwise) {
  return setting(name).empty() ? otherwise : std::stoi(setting(name));
}
