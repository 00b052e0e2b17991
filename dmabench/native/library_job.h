// dmabench's side of dmabench.h: the job that a shared library's engine gets, and its calls back.
#pragma once
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "dmabench.h"
#include "ledger.h"

// What all the jobs of one case share. They point into it.
struct JobFacts {
  struct Side {
    std::vector<int64_t> strides;
    int64_t offset = 0;
    std::string memory;
    u64 indices = 0, device_indices = 0;  // addresses
  };

  std::string backend;
  int device;
  u64 stream;
  std::map<std::string, std::string, std::less<>> params;
  std::string name{}, value{};
  int op = 0;
  std::vector<int64_t> shape{};
  int64_t itemsize = 0;
  Side dst{}, src{};
};

// Where one side's buffer lies in a run.
struct JobBuffer {
  u64 address = 0;
  i64 size_bytes = 0;
  bool on_host = false;
  int device = 0;
};

enum class Outcome { DONE, SKIPPED, FAILED };

// The job of one run, or of another step.
//
// An engine's thread may outlive the run, and go on recording. So a dmabench_job stays as it is for
// at least 1,000 later jobs, then reads as zeros, and its address is never used again.
class LibraryJob {
 public:
  LibraryJob(std::shared_ptr<const JobFacts> facts, JobBuffer dst, JobBuffer src, void* state);
  ~LibraryJob() { record_in(nullptr); }

  // Null ends the recording, and waits for a row that is being judged.
  void record_in(Ledger* ledger);

  Outcome call(void* function);
  Outcome call_prepare(void* function);

  void* state() const;
  std::string text() const;  // why the last call skipped or failed
  std::vector<i64> staged_sizes() const;

  struct Slot;

 private:
  template <class Call>
  Outcome outcome_of(Call call);

  std::shared_ptr<Slot> slot_;
};
