// The Python bindings. dmabench/_native.pyi declares the same names.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "activity.h"
#include "arrays.h"
#include "bindings.h"
#include "cells.h"
#include "check/memory.h"
#include "check/neighbour.h"
#include "check/table.h"
#include "cpu_caches.h"
#include "fused/store_faults.h"
#include "host_fused.h"
#include "host_load.h"
#include "process.h"
#include "program.h"
#include "threads.h"

using namespace nb::literals;

namespace {

// The C++ enumerator that has the same name as the Python enum member in a field.
template <class Enum>
Enum enum_field(nb::handle object, const char* name) {
  return nb::cast<Enum>(nb::getattr(nb::type<Enum>(), object.attr(name).attr("name")));
}

Axis axis_of(nb::handle axis) {
  return {field<i64>(axis, "length"), field<i64>(axis, "dst_stride"),
          field<i64>(axis, "src_stride")};
}

std::vector<Axis> axes_of(nb::handle given) {
  std::vector<Axis> axes;
  for (nb::handle axis : given) axes.push_back(axis_of(axis));
  if (axes.size() > Cursor::MAX_AXES) throw std::invalid_argument("too many axes");
  return axes;
}

void bind_enums(nb::module_& module) {
  nb::enum_<Origin>(module, "Origin")
      .ENUMERATOR(Origin, SOURCE)
      .ENUMERATOR(Origin, DESTINATION)
      .ENUMERATOR(Origin, STAGING)
      .ENUMERATOR(Origin, VALUE);
  nb::enum_<CallFault>(module, "CallFault")
      .ENUMERATOR(CallFault, NONE)
      .ENUMERATOR(CallFault, STUCK_CURSOR)
      .ENUMERATOR(CallFault, WRAP_32)
      .ENUMERATOR(CallFault, PHANTOM_ROW)
      .ENUMERATOR(CallFault, SHORT_CALL)
      .ENUMERATOR(CallFault, LONG_CALL)
      .ENUMERATOR(CallFault, TOUCH_SOURCE)
      .ENUMERATOR(CallFault, WILD_CALL);
  nb::enum_<HostFamily>(module, "HostFamily")
      .ENUMERATOR(HostFamily, ROWS)
      .ENUMERATOR(HostFamily, FILL)
      .ENUMERATOR(HostFamily, TILES);
  nb::enum_<StoreFaultKind>(module, "StoreFaultKind", nb::is_arithmetic())
      .ENUMERATOR(StoreFaultKind, NO_FAULT)
      .ENUMERATOR(StoreFaultKind, DROP)
      .ENUMERATOR(StoreFaultKind, SKIP)
      .ENUMERATOR(StoreFaultKind, TWICE)
      .ENUMERATOR(StoreFaultKind, OVERRUN)
      .ENUMERATOR(StoreFaultKind, UNCOUNTED)
      .ENUMERATOR(StoreFaultKind, WRAP)
      .ENUMERATOR(StoreFaultKind, TOUCH_SOURCE)
      .ENUMERATOR(StoreFaultKind, WILD)
      .ENUMERATOR(StoreFaultKind, REWRITE)
      .ENUMERATOR(StoreFaultKind, OVER_READ);
}

Program program_of(nb::handle given) {
  Program program{axes_of(given.attr("axes")),
                  {},
                  field<std::vector<std::pair<i64, i64>>>(given, "segments"),
                  field<i64>(given, "dst_origin"),
                  field<i64>(given, "src_origin"),
                  field<i64>(given, "counter_start"),
                  enum_field<CallFault>(given, "fault")};
  if (const nb::object entries = given.attr("entries"); !entries.is_none()) {
    const auto packed = nb::cast<nb::bytes>(entries.attr("tobytes")());
    program.entries.resize(nb::len(entries));
    if (packed.size() != program.entries.size() * sizeof program.entries[0])
      throw std::invalid_argument("an entry is two 64-bit offsets");
    std::memcpy(program.entries.data(), packed.c_str(), packed.size());
  }
  for (nb::handle call : given.attr("calls")) {
    const Axis rows = axis_of(call.attr("rows")), planes = axis_of(call.attr("planes"));
    const Axis repeats = axis_of(call.attr("repeats"));
    const LedgerEntry entry{field<i64>(call, "dst_offset"),
                            0,
                            field<i64>(call, "width_bytes"),
                            rows.length,
                            rows.dst_stride,
                            rows.src_stride,
                            planes.length,
                            planes.dst_stride,
                            planes.src_stride};
    program.calls.push_back({enum_field<Origin>(call, "origin"), entry,
                             text_of(field<nb::bytes>(call, "value")), repeats.length,
                             repeats.dst_stride, field<bool>(call, "counted")});
  }
  return program;
}

// The CPU backend's stand-in for a CUDA graph: driver calls recorded for replay.
struct HostGraph {
  Recording recording;
};

void bind_driver(nb::module_& module) {
  module.attr("HOST_MAX_PITCH_BYTES") = HOST_MAX_PITCH_BYTES;

  nb::class_<Driver>(module, "Driver")
      .def(nb::init<>())
      .def("with_addresses", &Driver::with)
      .def_static("host", &host_driver)
      .def_static("hip", &hip_driver)
      .def("knows_all",
           [](const Driver& driver, nb::bytes addresses) {
             return driver.knows_all(static_cast<const u64*>(addresses.data()),
                                     addresses.size() / 8);
           })
      .def(
          "copy",
          [](const Driver& driver, u64 dst, u64 src, u64 bytes, u64 stream) {
            driver.check(driver.copy(dst, src, bytes, reinterpret_cast<Stream>(stream)), "copy");
          },
          without_gil())
      .def(
          "set_bytes",
          [](const Driver& driver, u64 dst, u8 value, u64 bytes, u64 stream) {
            driver.check(driver.set_8(dst, value, bytes, reinterpret_cast<Stream>(stream)),
                         "memset");
          },
          without_gil());

  nb::class_<HostGraph>(module, "HostGraph")
      .def(nb::init<>())
      .def_prop_ro("stream",
                   [](HostGraph& graph) { return reinterpret_cast<u64>(&graph.recording); })
      .def(
          "replay",
          [](const HostGraph& graph) {
            for (const auto& call : graph.recording) call();
          },
          without_gil());

  nb::class_<Program>(module, "Program")
      .def("__init__",
           [](Program* self, nb::handle given) { new (self) Program(program_of(given)); })
      .def(
          "issue",
          [](const Program& program, const Driver& driver, u64 dst, u64 src, u64 staging,
             u64 unmapped, u64 stream, bool batched, SharedProgress& progress, Ledger* ledger) {
            issue(program, driver, {dst, src, staging, unmapped}, stream, batched, progress,
                  ledger);
          },
          "driver"_a, nb::kw_only(), "dst"_a, "src"_a, "staging"_a, "unmapped"_a, "stream"_a,
          "batched"_a, "progress"_a, "ledger"_a.none(), without_gil());

  nb::class_<Launch>(module, "Launch")
      .def("__init__",
           [](Launch* self, const Driver& driver, u64 function, unsigned blocks, unsigned threads,
              unsigned shared_bytes, nb::bytes arguments) {
             if (arguments.size() > Launch::MAX_ARGUMENT_BYTES)
               throw std::invalid_argument("too many arguments");
             new (self) Launch{driver, function, blocks, threads, shared_bytes, text_of(arguments)};
           })
      .def("__call__", &Launch::operator(), without_gil())
      .def("on_buffers", &Launch::on_buffers, without_gil())
      .def("with_lists", &Launch::with_lists, without_gil());
}

Cut cut_of(nb::handle cut) {
  return {axis_of(cut.attr("axis")), field<i64>(cut, "step"), field<i64>(cut, "loop")};
}

template <class Arguments, void STEP(const Arguments&, i64)>
void run_step(nb::bytes packed, i64 items) {
  constexpr i64 ITEMS_PER_THREAD = 16;
  const auto arguments = unpacked<Arguments>(packed);
  nb::gil_scoped_release release;
  in_parallel(items, items / ITEMS_PER_THREAD, [&](i64 begin, i64 end) {
    for (i64 item = begin; item < end; ++item) STEP(arguments, item);
  });
}

void bind_host(nb::module_& module) {
  nb::class_<HostPlan>(module, "HostPlan")
      .def("__init__",
           [](HostPlan* self, nb::handle plan) {
             const auto lists = field<nb::bytes>(plan, "lists");
             new (self) HostPlan{enum_field<HostFamily>(plan, "family"),
                                 cut_of(plan.attr("along")),
                                 cut_of(plan.attr("across")),
                                 axes_of(plan.attr("loops")),
                                 field<i64>(plan, "dst_origin"),
                                 field<i64>(plan, "src_origin"),
                                 text_of(field<nb::bytes>(plan, "value")),
                                 field<i64>(plan, "max_threads"),
                                 field<bool>(plan, "streaming"),
                                 {}};
             if (lists.size()) self->lists = unpacked<IndexLists>(lists);
           })
      .def(
          "run",
          [](const HostPlan& plan, u64 dst, u64 src, u64 dst_list, u64 src_list, u64 audit) {
            plan.run(reinterpret_cast<u8*>(dst), reinterpret_cast<const u8*>(src),
                     reinterpret_cast<const u8*>(dst_list), reinterpret_cast<const u8*>(src_list),
                     reinterpret_cast<const Audit*>(audit));
          },
          without_gil());

  module.attr("HOST_LOAD_PIECE_BYTES") = HostLoad::PIECE_BYTES;
  nb::class_<HostLoad>(module, "HostLoad")
      .def(nb::init<u64, i64, i64>())
      .def("finish", &HostLoad::finish, without_gil());

  module.def("write_noise", run_step<MemoryCheck, write_noise>);
  module.def("write_opposite", run_step<MemoryCheck, write_opposite>);
  module.def("write_expected", run_step<MemoryCheck, write_expected>);
  module.def("compare_memory", run_step<MemoryCheck, compare_memory>);
  module.def("compare_opposite", run_step<MemoryCheck, compare_opposite>);
  module.def("compare_table", run_step<TableCheck, compare_table>);
  module.def("judge_tallies", run_step<Audit, judge_tallies>);
  module.def("be_neighbour", run_step<Neighbour, be_neighbour>);
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // cached plans outlive the interpreter's own clean-up
  bind_enums(module);
  bind_ledger(module);
  bind_engines(module);
  bind_driver(module);
  bind_host(module);
  module.def("read_plain_cells", read_plain_cells);
  module.def("fingerprint", fingerprint);
  module.def("look_up_all", look_up_all);
  module.def("address_of", address_of);
  module.def("read_dlpack", read_dlpack);
  module.def("start_activity", start_activity, without_gil());
  module.def("activity_so_far", activity_so_far, without_gil());
  module.def("evict_from_cpu_caches", evict_from_cpu_caches, without_gil());
  module.def("die_with_parent", die_with_parent);
  module.def("report_stacks", report_stacks);
}
