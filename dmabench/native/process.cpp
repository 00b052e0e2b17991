// A worker's reports of crashes and hangs, and its exit when the parent dies; see process.h.
#include "process.h"

#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string_view>
#include <thread>

namespace {

constexpr int MAX_FRAMES = 26;
constexpr int HANDLER_FRAMES = 2;  // this handler's, and the kernel's way back from it

struct sigaction previous_handlers[NSIG];
int stack_descriptor;
std::atomic_flag reported = ATOMIC_FLAG_INIT;

void write_text(int descriptor, std::string_view text) {
  [[maybe_unused]] const auto written = write(descriptor, text.data(), text.size());
}

void print_address(const void* pointer) {
  char line[] = "Memory fault on address 0x0000000000000000\n";
  auto address = reinterpret_cast<uintptr_t>(pointer);
  for (char* digit = line + sizeof line - 3; address; address >>= 4) {
    *digit-- = "0123456789abcdef"[address & 15];
  }
  write_text(STDERR_FILENO, line);
}

// It is inlined so that it has no frame of its own.
[[gnu::always_inline]] inline void write_native_stack() {
  void* frames[MAX_FRAMES];
  const int count = backtrace(frames, MAX_FRAMES);
  // A return address lies past its call, and after one to abort() it is in the next function.
  for (int k = HANDLER_FRAMES + 1; k < count; ++k) frames[k] = static_cast<char*>(frames[k]) - 1;
  write_text(stack_descriptor, "Native stack (most recent call first):\n");
  backtrace_symbols_fd(frames + HANDLER_FRAMES, count - HANDLER_FRAMES, stack_descriptor);
  write_text(stack_descriptor, "\n");
}

// Python's stack comes first, since naming the frames takes a lock that a hung thread may hold.
void on_stack_signal(int signal) {
  const int error = errno;
  previous_handlers[signal].sa_handler(signal);
  write_native_stack();
  errno = error;
}

void on_fatal_signal(int signal, siginfo_t* info, void*) {
  // Walking a smashed stack may fault again. Python's stack must be written all the same.
  if (!reported.test_and_set()) {
    const bool was_sent = info->si_code <= 0;  // and so has no address
    if ((signal == SIGSEGV || signal == SIGBUS) && !was_sent) print_address(info->si_addr);
    write_native_stack();
  }
  sigaction(signal, &previous_handlers[signal], nullptr);
  raise(signal);
}

}  // namespace

void die_with_parent(int pipe) {
  std::thread([pipe] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    char byte;
    while (read(pipe, &byte, 1) < 0 && errno == EINTR) {
    }
    kill(0, SIGKILL);
  }).detach();
}

void report_stacks(int stack_file, int stack_signal) {
  stack_descriptor = stack_file;
  void* frame;
  backtrace(&frame, 1);  // its first call loads the unwinder, which a handler must not do
  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    sigaction(signal, &action, &previous_handlers[signal]);
  }
  action.sa_handler = on_stack_signal;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(stack_signal, &action, &previous_handlers[stack_signal]);
}
