// The Python bindings of the ledger and of the shared progress.
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "bindings.h"
#include "ledger.h"

namespace {

// Ledger.record takes these numbers and then the value. Python reads the order from ENTRY_COLUMNS,
// which is quicker than passing keywords for each of millions of entries.
constexpr std::pair<const char*, i64 LedgerEntry::*> NUMBER_COLUMNS[] = {
    {"dst_offset", &LedgerEntry::dst_offset},
    {"src_offset", &LedgerEntry::src_offset},
    {"bytes", &LedgerEntry::bytes},
    {"rows", &LedgerEntry::rows},
    {"dst_pitch", &LedgerEntry::dst_pitch},
    {"src_pitch", &LedgerEntry::src_pitch},
    {"planes", &LedgerEntry::planes},
    {"dst_plane_pitch", &LedgerEntry::dst_plane_pitch},
    {"src_plane_pitch", &LedgerEntry::src_plane_pitch},
    {"total_bytes", &LedgerEntry::total_bytes},
    {"slice", &LedgerEntry::slice},
};

template <class Cells>
LedgerEntry entry_of(const Cells& cells) {
  if (cells.size() != std::size(NUMBER_COLUMNS) + 1)
    throw nb::type_error("an entry has one cell for each of ENTRY_COLUMNS");
  LedgerEntry entry;
  auto cell = cells.begin();
  for (const auto& column : NUMBER_COLUMNS) entry.*column.second = nb::cast<i64>(*cell++);
  return entry;
}

bool record_columns(Ledger& ledger, nb::args cells) {
  const LedgerEntry entry = entry_of(cells);
  const auto value = nb::cast<nb::bytes>(cells[std::size(NUMBER_COLUMNS)]);
  return ledger.record(entry, {value.c_str(), value.size()});
}

}  // namespace

void bind_ledger(nb::module_& module) {
  nb::enum_<Rule>(module, "Rule")
      .ENUMERATOR(Rule, OUTSIDE)
      .ENUMERATOR(Rule, OVERRUN)
      .ENUMERATOR(Rule, WRONG_SOURCE)
      .ENUMERATOR(Rule, NO_SOURCE)
      .ENUMERATOR(Rule, UNFILLED_SOURCE)
      .ENUMERATOR(Rule, OUT_OF_PHASE)
      .ENUMERATOR(Rule, WRONG_VALUE)
      .ENUMERATOR(Rule, DUPLICATE)
      .ENUMERATOR(Rule, OVERSIZED)
      .ENUMERATOR(Rule, WRONG_COUNTER)
      .ENUMERATOR(Rule, NO_LAST_COUNTER)
      .ENUMERATOR(Rule, MISSING);

  module.attr("ABSENT") = ABSENT;
  module.attr("PROGRESS_BYTES") = sizeof(SharedProgress);
  module.attr("IDLE_ENTRIES_LIMIT") = Ledger::IDLE_ENTRIES_LIMIT;
  nb::list columns;
  for (const auto& column : NUMBER_COLUMNS) columns.append(column.first);
  columns.append("value");
  module.attr("ENTRY_COLUMNS") = nb::tuple(columns);
  module.def("bad_cell", [](nb::list cells) { return bad_cell(entry_of(cells)); });

  nb::class_<Breach>(module, "Breach")
      .def_ro("count", &Breach::count)
      .def_ro("entry", &Breach::entry)
      .def_ro("chunk", &Breach::chunk)
      .def_ro("offset", &Breach::offset)
      .def_ro("expected", &Breach::expected)
      .def_ro("actual", &Breach::actual);

  nb::class_<SharedProgress>(module, "SharedProgress")
      .def(nb::init<>())
      .def_static(
          "at", [](u64 address) { return reinterpret_cast<SharedProgress*>(address); },
          nb::rv_policy::reference)
      .def_rw("step", &SharedProgress::step)
      .def_rw("phase", &SharedProgress::phase)
      .def_rw("turn", &SharedProgress::turn)
      .def_rw("run", &SharedProgress::run)
      .def_rw("engine_step", &SharedProgress::engine_step)
      .def_rw("dst_address", &SharedProgress::dst_address)
      .def_rw("dst_bytes", &SharedProgress::dst_bytes)
      .def_rw("src_address", &SharedProgress::src_address)
      .def_rw("src_bytes", &SharedProgress::src_bytes)
      .def_rw("dst_table_addresses", &SharedProgress::dst_table_addresses)
      .def_rw("src_table_addresses", &SharedProgress::src_table_addresses)
      .def_rw("table_bytes", &SharedProgress::table_bytes)
      .def_rw("announcements", &SharedProgress::announcements)
      .def_rw("allowance_seconds", &SharedProgress::allowance_seconds)
      .def_ro("entries", &SharedProgress::entries)
      .def_ro("covered_bytes", &SharedProgress::covered_bytes)
      .def_ro("last_chunk", &SharedProgress::last_chunk)
      .def_ro("cursor", &SharedProgress::cursor)
      .def_ro("counter", &SharedProgress::counter)
      .def_ro("idle_entries", &SharedProgress::idle_entries)
      .def_ro("operations", &SharedProgress::operations)
      .def_ro("claimed_bytes", &SharedProgress::claimed_bytes)
      .def("announce", nb::overload_cast<double, double>(&SharedProgress::announce))
      .def("clear_ledger", &SharedProgress::clear_ledger)
      .def("breaches", [](const SharedProgress& progress) {
        std::map<Rule, Breach> all;
        for (size_t k = 0; k < progress.breaches.size(); ++k) all[Rule(k)] = progress.breaches[k];
        return all;
      });

  nb::class_<Ledger>(module, "Ledger")
      .def(
          "__init__",
          [](Ledger* self, SharedProgress& progress, nb::bytes layout,
             nb::handle /* what the layout points into */, nb::bytes period, i64 omitted_begin,
             i64 omitted_end) {
            new (self) Ledger(progress, unpacked<Layout>(layout), text_of(period), omitted_begin,
                              omitted_end);
          },
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 4>())
      .def("record", record_columns)
      .def("finish", &Ledger::finish)
      .def("looping_entries", &Ledger::looping_entries);
}
