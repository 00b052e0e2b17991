#include "process.h"

#include <signal.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <thread>

namespace {

struct sigaction previous_handler;

void on_fault(int signal, siginfo_t* info, void*) {
  if (info->si_code > 0) {  // a signal that was merely sent has no address
    char line[] = "Memory fault on address 0x0000000000000000\n";
    auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    for (char* digit = line + sizeof line - 3; address; address >>= 4) {
      *digit-- = "0123456789abcdef"[address & 15];
    }
    [[maybe_unused]] const auto written = write(STDERR_FILENO, line, sizeof line - 1);
  }
  sigaction(signal, &previous_handler, nullptr);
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

void report_fault_addresses() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previous_handler);
}
