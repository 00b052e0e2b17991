// Jobs for engines in shared libraries; see library_job.h.
#include "library_job.h"

#include <cxxabi.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <typeinfo>
#include <utility>

static_assert(DMABENCH_EMPTY == ABSENT);
static_assert(sizeof(dmabench_side) == 256, "a new field takes a reserved word");

struct LibraryJob::Slot {
  dmabench_job job;
  std::shared_ptr<const JobFacts> facts;
  std::atomic<bool> has_failed;
  std::mutex lock;  // over all that follows
  Ledger* ledger;
  bool has_stalled;
  std::vector<i64> staged_sizes;
  std::string text;
};

namespace {

using Slot = LibraryJob::Slot;
using Locked = std::lock_guard<std::mutex>;

constexpr int SKIP_STATUS = 0x534b4950, ERROR_STATUS = -1;  // no error code looks like the first
constexpr size_t FIRST_ROW_SIZE = offsetof(dmabench_row, value_bytes) + sizeof(int64_t);

// Slots come in blocks. A block that is no longer needed gives its memory back, but stays mapped.
using Block = std::array<Slot, 1024>;

std::shared_ptr<Block> new_block() {
  void* const pages =
      mmap(nullptr, sizeof(Block), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return {new (pages) Block{}, [](Block* block) {
            block->~Block();
            madvise(block, sizeof(Block), MADV_DONTNEED);
          }};
}

// The caller holds the GIL.
std::shared_ptr<Slot> new_slot() {
  struct Blocks {
    std::shared_ptr<Block> current = new_block(), previous;
    size_t used = 0;
  };
  static Blocks& blocks = *new Blocks;  // an engine's threads may also outlive static objects
  if (blocks.used == blocks.current->size()) {
    blocks.previous = std::exchange(blocks.current, new_block());
    blocks.used = 0;
  }
  return {blocks.current, &(*blocks.current)[blocks.used++]};
}

// No exception may pass through the engine's code. Aborting also shows which call was wrong.
[[noreturn]] void refuse(const char* function, const char* subject, const char* problem) {
  std::fprintf(stderr, "\n%s: %s: %s\n", function, subject, problem);
  std::abort();
}

LedgerEntry entry_of(const dmabench_row* row) {
  const char* const function = "dmabench_record";
  if (row->size < FIRST_ROW_SIZE) {
    refuse(function, "the row", "must start as DMABENCH_ROW_INIT");
  }
  if (row->value_bytes < 0) refuse(function, "value_bytes", "cannot be negative");
  if (!row->value != !row->value_bytes) refuse(function, "value", "goes with value_bytes");
  LedgerEntry entry;
  entry.dst_offset = row->dst_offset;
  entry.src_offset = row->src_offset;
  entry.bytes = row->bytes;
  entry.rows = row->rows == ABSENT ? 1 : row->rows;
  entry.dst_pitch = row->dst_pitch;
  entry.src_pitch = row->src_pitch;
  entry.planes = row->planes == ABSENT ? 1 : row->planes;
  entry.dst_plane_pitch = row->dst_plane_pitch;
  entry.src_plane_pitch = row->src_plane_pitch;
  entry.total_bytes = row->total_bytes;
  entry.slice = row->slice;
  if (const auto bad = bad_cell(entry)) refuse(function, bad->first, bad->second);
  return entry;
}

int record(void* context, const dmabench_row* row) try {
  Slot& slot = *static_cast<Slot*>(context);
  const Locked locked(slot.lock);
  if (slot.ledger && !slot.has_stalled) {
    const LedgerEntry entry = entry_of(row);
    const std::string_view value(static_cast<const char*>(row->value), row->value_bytes);
    slot.has_stalled = !slot.ledger->record(entry, value);
  }
  return slot.has_stalled;
} catch (const std::exception& error) {
  refuse("dmabench_record", "past a limit", error.what());
}

void staged(void* context, int64_t bytes) {
  Slot& slot = *static_cast<Slot*>(context);
  const Locked locked(slot.lock);
  if (slot.ledger) slot.staged_sizes.push_back(bytes);
}

int skip(void* context, const char* reason) {
  Slot& slot = *static_cast<Slot*>(context);
  const Locked locked(slot.lock);
  if (!slot.has_failed) slot.text = reason ? reason : "";
  return SKIP_STATUS;
}

// The first error is kept, since later ones are likely to follow from it.
int error(void* context, const char* text) {
  Slot& slot = *static_cast<Slot*>(context);
  const Locked locked(slot.lock);
  if (!slot.has_failed.exchange(true)) slot.text = text && *text ? text : "it gave no reason";
  return ERROR_STATUS;
}

const char* param(void* context, const char* name) {
  const auto& params = static_cast<Slot*>(context)->facts->params;
  const auto found = name ? params.find(name) : params.end();
  return found == params.end() ? nullptr : found->second.c_str();
}

constexpr dmabench_calls CALLS{sizeof(dmabench_calls), record, staged, skip, error, param};

// Even with no axes the pointer is not null, so that memcpy may be given it.
const int64_t* axes_of(const std::vector<int64_t>& numbers) {
  static constexpr int64_t ZEROS[DMABENCH_MAX_RANK] = {};
  return numbers.empty() ? ZEROS : numbers.data();
}

dmabench_side side_of(const JobFacts::Side& facts, JobBuffer buffer) {
  dmabench_side side{};
  side.size = offsetof(dmabench_side, reserved);
  side.base = reinterpret_cast<unsigned char*>(buffer.address);
  side.first = side.base + facts.offset;
  side.offset = facts.offset;
  side.strides = axes_of(facts.strides);
  side.buffer_bytes = buffer.size_bytes;
  side.memory = facts.memory.c_str();
  side.on_host = buffer.on_host;
  side.device = buffer.device;
  side.indices = reinterpret_cast<const int64_t*>(facts.indices);
  side.device_indices = reinterpret_cast<const int64_t*>(facts.device_indices);
  return side;
}

std::string current_exception_text() {
  const std::type_info* const type = abi::__cxa_current_exception_type();
  const std::unique_ptr<char, void (*)(void*)> name(
      type ? abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr) : nullptr, std::free);
  return std::string("it threw ") + (name ? name.get() : "an exception");
}

}  // namespace

LibraryJob::LibraryJob(std::shared_ptr<const JobFacts> facts, JobBuffer dst, JobBuffer src,
                       void* state)
    : slot_(new_slot()) {
  dmabench_job& job = slot_->job;
  job.size = sizeof job;
  job.calls = &CALLS;
  job.context = slot_.get();
  job.backend = facts->backend.c_str();
  job.device = facts->device;
  job.stream = reinterpret_cast<void*>(facts->stream);
  job.state = state;
  job.name = facts->name.c_str();
  job.op = facts->op;
  job.rank = int(facts->shape.size());
  job.shape = axes_of(facts->shape);
  job.itemsize = facts->itemsize;
  if (job.op == DMABENCH_FILL) job.value = reinterpret_cast<const u8*>(facts->value.data());
  job.dst = side_of(facts->dst, dst);
  job.src = side_of(facts->src, src);
  slot_->facts = std::move(facts);
}

void LibraryJob::record_in(Ledger* ledger) {
  const Locked locked(slot_->lock);
  slot_->ledger = ledger;
  // It is never cleared, since the engine's threads read it with no lock.
  if (ledger) slot_->job.recording = true;
}

template <class Call>
Outcome LibraryJob::outcome_of(Call call) {
  std::string failure;
  try {
    const int status = call();
    if (status == 0 && !slot_->has_failed) return Outcome::DONE;
    if (status == SKIP_STATUS && !slot_->has_failed) return Outcome::SKIPPED;
    failure = "it returned " + std::to_string(status);
  } catch (const std::exception& thrown) {
    failure = current_exception_text() + ": " + thrown.what();
  } catch (...) {
    failure = current_exception_text();
  }
  error(slot_.get(), failure.c_str());
  return Outcome::FAILED;
}

Outcome LibraryJob::call(void* function) {
  const auto step = reinterpret_cast<int (*)(const dmabench_job*)>(function);
  return outcome_of([&] { return step(&slot_->job); });
}

Outcome LibraryJob::call_prepare(void* function) {
  const auto prepare = reinterpret_cast<decltype(dmabench_steps::prepare)>(function);
  return outcome_of([&] { return prepare(&slot_->job, &slot_->job.state); });
}

void* LibraryJob::state() const { return slot_->job.state; }

std::string LibraryJob::text() const {
  const Locked locked(slot_->lock);
  return slot_->text;
}

std::vector<i64> LibraryJob::staged_sizes() const {
  const Locked locked(slot_->lock);
  return slot_->staged_sizes;
}
