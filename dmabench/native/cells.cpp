// Parses a trace's plain numbers; see cells.h.
#include "cells.h"

#include <charconv>
#include <string_view>

#include "shared_progress.h"

namespace nb = nanobind;

namespace {

bool plain_number(nb::handle cell, i64& number) {
  if (PyLong_CheckExact(cell.ptr())) return nb::try_cast(cell, number);
  Py_ssize_t length;
  const char* text = PyUnicode_AsUTF8AndSize(cell.ptr(), &length);
  if (!text) return PyErr_Clear(), false;
  const bool hex = length > 2 && std::string_view(text, 2) == "0x" && text[2] != '-';
  const auto parsed = std::from_chars(text + 2 * hex, text + length, number, hex ? 16 : 10);
  return parsed.ec == std::errc() && parsed.ptr == text + length;
}

}  // namespace

nb::list read_plain_cells(nb::list entry, nb::list cells, nb::list places) {
  nb::list others;
  const size_t count = smaller(cells.size(), places.size());
  for (size_t k = 0; k < count; ++k) {
    const nb::handle cell = PyList_GET_ITEM(cells.ptr(), k),
                     place = PyList_GET_ITEM(places.ptr(), k);
    const bool blank = PyUnicode_Check(cell.ptr()) && PyUnicode_GetLength(cell.ptr()) == 0;
    if (place.is_none() || cell.is_none() || blank) continue;
    i64 number;
    if (const int at = nb::cast<int>(place);
        at >= 0 && plain_number(cell, number) && number != ABSENT) {
      entry[at] = number;
    } else {
      others.append(k);
    }
  }
  return others;
}
