// Follows the kernel's source, and gives it the driver's launch signature.
static Arguments launched;

extern "C" size_t argument_bytes() { return sizeof launched; }

extern "C" int launch(void* function, unsigned blocks, unsigned, unsigned, unsigned threads,
                      unsigned, unsigned, unsigned shared_bytes, void*, void** arguments, void**) {
  if (function != reinterpret_cast<void*>(launch)) {
    return reinterpret_cast<decltype(&launch)>(function)(function, blocks, 1, 1, threads, 1, 1,
                                                         shared_bytes, nullptr, arguments, nullptr);
  }
  if (!blocks || threads > emulator::MAX_THREADS || shared_bytes > 48 << 10) return 1;
  std::memcpy(&launched, arguments[0], sizeof launched);
  emulator::run_kernel = [] { kernel(launched); };
  has_barriers = shared_bytes > 0;
  emulator::run_grid(blocks, threads, shared_bytes, has_barriers);
  return 0;
}
