// The Python bindings for users' engines.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <tuple>

#include "awake_threads.h"
#include "bindings.h"
#include "engine_library.h"
#include "library_job.h"

namespace {

// Jobs outlive the Python objects that made them, so they share the facts through C++ alone.
struct SharedFacts {
  std::shared_ptr<const JobFacts> facts;
};

// An engine's text need not be UTF-8.
nb::object readable(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

// A parameter's bytes are those of the command line.
std::string encoded(nb::handle text) {
  return text_of(nb::cast<nb::bytes>(text.attr("encode")("utf-8", "surrogateescape")));
}

JobFacts::Side side_of(nb::handle side) {
  return {field<std::vector<int64_t>>(side, "strides"), field<int64_t>(side, "offset"),
          field<std::string>(side, "memory")};
}

void describe(JobFacts& facts, nb::handle pattern) {
  facts.name = field<std::string>(pattern, "name");
  facts.shape = field<std::vector<int64_t>>(pattern, "shape");
  facts.itemsize = field<int64_t>(pattern, "itemsize");
  facts.dst = side_of(pattern.attr("dst"));
  if (field<std::string>(pattern, "op") == "copy") {
    facts.op = DMABENCH_COPY;
    facts.src = side_of(pattern.attr("src"));
  } else {
    facts.op = DMABENCH_FILL;
    facts.value = text_of(field<nb::bytes>(pattern, "value"));
  }
}

void make_facts(SharedFacts* self, std::string backend, int device, u64 stream, nb::handle pattern,
                nb::dict params, std::map<std::string, std::pair<u64, u64>> tables) {
  JobFacts facts{std::move(backend), device, stream, {}};
  for (const auto [name, text] : params) facts.params[encoded(name)] = encoded(text);
  if (!pattern.is_none()) describe(facts, pattern);
  std::tie(facts.dst.indices, facts.dst.device_indices) = tables["dst"];
  std::tie(facts.src.indices, facts.src.device_indices) = tables["src"];
  new (self) SharedFacts{std::make_shared<const JobFacts>(std::move(facts))};
}

JobBuffer buffer_of(nb::handle buffer) {
  if (buffer.is_none()) return {};
  return {field<u64>(buffer, "address"), field<i64>(buffer, "size_bytes"),
          field<bool>(buffer, "on_host"), field<int>(buffer.attr("device"), "number")};
}

void* pointer(u64 address) { return reinterpret_cast<void*>(address); }

void make_job(LibraryJob* self, const SharedFacts& shared, nb::handle dst, nb::handle src,
              u64 state) {
  new (self) LibraryJob(shared.facts, buffer_of(dst), buffer_of(src), pointer(state));
}

std::map<std::string, u64> functions_of(const EngineLibrary& library) {
  const dmabench_steps& steps = library.steps;
  return {{"start", u64(steps.start)}, {"prepare", u64(steps.prepare)}, {"run", u64(library.run)},
          {"wait", u64(steps.wait)},   {"release", u64(steps.release)}, {"stop", u64(steps.stop)}};
}

}  // namespace

void bind_engines(nb::module_& module) {
  module.def("awake_threads", awake_threads);

  nb::enum_<Outcome>(module, "Outcome")
      .ENUMERATOR(Outcome, DONE)
      .ENUMERATOR(Outcome, SKIPPED)
      .ENUMERATOR(Outcome, FAILED);

  nb::class_<SharedFacts>(module, "JobFacts")
      .def("__init__", make_facts, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg());

  nb::class_<LibraryJob>(module, "LibraryJob")
      .def("__init__", make_job, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("record_in", &LibraryJob::record_in, nb::arg().none(), without_gil())
      .def(
          "call", [](LibraryJob& job, u64 function) { return job.call(pointer(function)); },
          without_gil())
      .def(
          "call_prepare",
          [](LibraryJob& job, u64 function) { return job.call_prepare(pointer(function)); },
          without_gil())
      .def_prop_ro("state", [](const LibraryJob& job) { return u64(job.state()); })
      .def_prop_ro("text", [](const LibraryJob& job) { return readable(job.text()); })
      .def_prop_ro("staged_sizes", &LibraryJob::staged_sizes);

  nb::class_<EngineLibrary>(module, "EngineLibrary")
      .def("__init__",
           [](EngineLibrary* self, nb::bytes file, nb::bytes symbol) {
             new (self) EngineLibrary(text_of(file), text_of(symbol));
           })
      .def_prop_ro("functions", functions_of)
      .def_prop_ro("version", [](const EngineLibrary& library) {
        return library.steps.version ? readable(library.steps.version) : nb::none();
      });
}
