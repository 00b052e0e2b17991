// Reads each thread's system call from /proc; see awake_threads.h.
#include "awake_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <system_error>

namespace {

// Locks, condition variables and semaphores all wait in futex, whose fourth argument is a timeout.
bool is_parked(int tasks, const char* id) {
  const int file = openat(tasks, (std::string(id) + "/syscall").c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char text[256] = {};
  const bool was_read = read(file, text, sizeof text - 1) > 0;
  close(file);
  long call;
  unsigned long timeout;
  return was_read && std::sscanf(text, "%ld %*x %*x %*x %lx", &call, &timeout) == 2 &&
         call == SYS_futex && !timeout;
}

}  // namespace

std::vector<int> awake_threads() {
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir("/proc/self/task"), closedir);
  if (!tasks) throw std::system_error(errno, std::generic_category(), "/proc/self/task");
  const int caller = int(syscall(SYS_gettid));
  std::vector<int> awake;
  while (const dirent* task = readdir(tasks.get())) {
    const int id = std::atoi(task->d_name);
    if (id && id != caller && !is_parked(dirfd(tasks.get()), task->d_name)) awake.push_back(id);
  }
  return awake;
}
