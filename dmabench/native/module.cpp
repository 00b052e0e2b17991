// The Python bindings. dmabench/_native.pyi declares the same names.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "activity.h"
#include "arrays.h"
#include "cells.h"
#include "check/memory.h"
#include "check/neighbour.h"
#include "cpu_caches.h"
#include "engine.h"
#include "host_fused.h"
#include "process.h"
#include "threads.h"

namespace nb = nanobind;
using namespace nb::literals;
using without_gil = nb::call_guard<nb::gil_scoped_release>;

namespace {

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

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

void bind_ledger(nb::module_& module) {
  module.attr("ABSENT") = ABSENT;
  module.attr("BOARD_BYTES") = sizeof(Board);
  module.attr("IDLE_ROWS_LIMIT") = Ledger::IDLE_ROWS_LIMIT;

  nb::class_<Board>(module, "Board")
      .def(nb::init<>())
      .def_static(
          "at", [](u64 address) { return reinterpret_cast<Board*>(address); },
          nb::rv_policy::reference)
      .def_rw("step", &Board::step)
      .def_rw("phase", &Board::phase)
      .def_rw("turn", &Board::turn)
      .def_rw("run", &Board::run)
      .def_rw("dst_address", &Board::dst_address)
      .def_rw("dst_bytes", &Board::dst_bytes)
      .def_rw("src_address", &Board::src_address)
      .def_rw("src_bytes", &Board::src_bytes)
      .def_rw("announcements", &Board::announcements)
      .def_rw("allowance_seconds", &Board::allowance_seconds)
      .def_ro("rows", &Board::rows)
      .def_ro("covered_bytes", &Board::covered_bytes)
      .def_ro("last_chunk", &Board::last_chunk)
      .def_ro("cursor", &Board::cursor)
      .def_ro("counter", &Board::counter)
      .def_ro("idle_rows", &Board::idle_rows)
      .def_ro("operations", &Board::operations)
      .def_ro("claimed_bytes", &Board::claimed_bytes)
      .def("announce", nb::overload_cast<double, double>(&Board::announce))
      .def("clear_ledger", &Board::clear_ledger)
      .def("breaches", [](const Board& board) {
        std::vector<std::array<i64, 6>> all;
        for (const Breach& b : board.breaches)
          all.push_back({b.count, b.row, b.chunk, b.offset, b.expected, b.actual});
        return all;
      });

  nb::class_<Ledger>(module, "Ledger")
      .def(
          "__init__",
          [](Ledger* self, Board& board, nb::bytes layout, nb::bytes period, i64 omitted_begin,
             i64 omitted_end) {
            new (self) Ledger(board, unpacked<Layout>(layout), text_of(period), omitted_begin,
                              omitted_end);
          },
          nb::keep_alive<1, 2>())
      .def("record",
           [](Ledger& ledger, i64 dst_offset, i64 src_offset, i64 bytes, i64 rows, i64 dst_pitch,
              i64 src_pitch, i64 planes, i64 dst_plane_pitch, i64 src_plane_pitch, i64 total_bytes,
              i64 slice, nb::bytes value) {
             return ledger.record({dst_offset, src_offset, bytes, rows, dst_pitch, src_pitch,
                                   planes, dst_plane_pitch, src_plane_pitch, total_bytes, slice},
                                  {value.c_str(), value.size()});
           })
      .def("finish", &Ledger::finish)
      .def("looping_rows", &Ledger::looping_rows);
}

Program program_of(nb::handle given) {
  Program program{axes_of(given.attr("axes")),
                  {},
                  field<std::vector<std::pair<i64, i64>>>(given, "segments"),
                  field<i64>(given, "dst_origin"),
                  field<i64>(given, "src_origin"),
                  field<i64>(given, "counter_start"),
                  Quirk(field<int>(given, "quirk"))};
  for (nb::handle call : given.attr("calls")) {
    const Axis rows = axis_of(call.attr("rows")), planes = axis_of(call.attr("planes"));
    const Axis repeats = axis_of(call.attr("repeats"));
    const Row row{field<i64>(call, "dst_offset"),
                  0,
                  field<i64>(call, "width_bytes"),
                  rows.length,
                  rows.dst_stride,
                  rows.src_stride,
                  planes.length,
                  planes.dst_stride,
                  planes.src_stride};
    program.calls.push_back({Origin(field<int>(call, "origin")), row,
                             text_of(field<nb::bytes>(call, "value")), repeats.length,
                             repeats.dst_stride, field<bool>(call, "counted")});
  }
  return program;
}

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
      .def(
          "copy",
          [](const Driver& driver, u64 dst, u64 src, u64 bytes, u64 stream) {
            driver.check(driver.copy(dst, src, bytes, reinterpret_cast<Stream>(stream)), "copy");
          },
          without_gil())
      .def(
          "zero",
          [](const Driver& driver, u64 dst, u64 bytes, u64 stream) {
            driver.check(driver.set_8(dst, 0, bytes, reinterpret_cast<Stream>(stream)), "memset");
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
          [](const Program& program, const Driver& driver, std::array<u64, 4> buffers, u64 stream,
             bool batched, Board& board, Ledger* ledger) {
            issue(program, driver, {buffers[0], buffers[1], buffers[2], buffers[3]}, stream,
                  batched, board, ledger);
          },
          "driver"_a, "buffers"_a, "stream"_a, "batched"_a, "board"_a, "ledger"_a.none(),
          without_gil());

  nb::class_<Launch>(module, "Launch")
      .def("__init__",
           [](Launch* self, const Driver& driver, u64 function, unsigned blocks, unsigned threads,
              unsigned shared_bytes, nb::bytes arguments) {
             if (arguments.size() > Launch::MAX_ARGUMENT_BYTES)
               throw std::invalid_argument("too many arguments");
             new (self) Launch{driver, function, blocks, threads, shared_bytes, text_of(arguments)};
           })
      .def("__call__", &Launch::operator(), without_gil())
      .def("on_buffers", &Launch::on_buffers, without_gil());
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
             new (self) HostPlan{HostFamily(field<int>(plan, "family")),
                                 cut_of(plan.attr("along")),
                                 cut_of(plan.attr("across")),
                                 axes_of(plan.attr("loops")),
                                 field<i64>(plan, "dst_origin"),
                                 field<i64>(plan, "src_origin"),
                                 text_of(field<nb::bytes>(plan, "value")),
                                 field<i64>(plan, "max_threads"),
                                 field<bool>(plan, "streaming")};
           })
      .def(
          "run",
          [](const HostPlan& plan, u64 dst, u64 src, u64 audit) {
            plan.run(reinterpret_cast<u8*>(dst), reinterpret_cast<const u8*>(src),
                     reinterpret_cast<const Audit*>(audit));
          },
          without_gil());

  module.def("write_noise", run_step<MemoryCheck, write_noise>);
  module.def("write_opposite", run_step<MemoryCheck, write_opposite>);
  module.def("write_expected", run_step<MemoryCheck, write_expected>);
  module.def("compare_memory", run_step<MemoryCheck, compare_memory>);
  module.def("compare_opposite", run_step<MemoryCheck, compare_opposite>);
  module.def("judge_tallies", run_step<Audit, judge_tallies>);
  module.def("be_neighbour", run_step<Neighbour, be_neighbour>);
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // cached plans outlive the interpreter's own clean-up
  bind_ledger(module);
  bind_driver(module);
  bind_host(module);
  module.def("read_plain_cells", read_plain_cells);
  module.def("fingerprint", fingerprint);
  module.def("address_of", address_of);
  module.def("start_activity", start_activity, without_gil());
  module.def("activity_so_far", activity_so_far, without_gil());
  module.def("evict_from_cpu_caches", evict_from_cpu_caches, without_gil());
  module.def("die_with_parent", die_with_parent);
  module.def("report_crashes", report_crashes);
}
