// The parts of the Python module that have files of their own, and what those files share.
#pragma once
#include <nanobind/nanobind.h>

#include <cstring>
#include <stdexcept>
#include <string>

namespace nb = nanobind;
using without_gil = nb::call_guard<nb::gil_scoped_release>;

#define ENUMERATOR(Enum, NAME) value(#NAME, Enum::NAME)

void bind_ledger(nb::module_& module);
void bind_engines(nb::module_& module);

inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Struct>
Struct unpacked(const nb::bytes& bytes) {
  if (bytes.size() != sizeof(Struct)) throw std::invalid_argument("packed to the wrong size");
  Struct whole;
  std::memcpy(&whole, bytes.c_str(), sizeof whole);
  return whole;
}

template <class Value>
Value field(nb::handle object, const char* name) {
  return nb::cast<Value>(object.attr(name));
}
