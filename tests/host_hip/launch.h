// Follows the kernel's source, and gives the runtime a way to run it.
static Arguments launched;

extern "C" size_t argument_bytes() { return sizeof launched; }

extern "C" void run(unsigned blocks, unsigned threads, unsigned shared_bytes, unsigned wavefront,
                    const void* arguments) {
  std::memcpy(&launched, arguments, sizeof launched);
  warpSize = wavefront;
  has_barriers = shared_bytes > 0;
  emulator::run_grid(blocks, threads, shared_bytes, has_barriers);
}

static void emulator::run_kernel() { kernel(launched); }
