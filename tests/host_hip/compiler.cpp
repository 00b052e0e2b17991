// hipRTC's calls, with g++ behind them. A code object is a length and a shared library.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "hip_api.h"

namespace {

// A misaligned access faults on some GPUs, so it must here too.
constexpr char COMMAND[] =
    "g++ -std=c++17 -O1 -w -shared -fPIC -Wl,-Bsymbolic -fno-strict-aliasing -fno-gnu-unique "
    "-fsanitize=alignment -fsanitize-undefined-trap-on-error";
constexpr int INVALID_OPTION = 5;

struct Program {
  std::string source, log, code;
};

std::string content_of(const std::string& file) {
  std::ostringstream content;
  content << std::ifstream(file, std::ios::binary).rdbuf();
  return content.str();
}

int size_of(const std::string& text, size_t* bytes) {
  *bytes = text.size();
  return hip::COMPILED;
}

int copy_out(const std::string& text, char* landing) {
  text.copy(landing, text.size());
  return hip::COMPILED;
}

}  // namespace

extern "C" {

int hiprtcVersion(int* major, int* minor) {
  *major = __GNUC__, *minor = __GNUC_MINOR__;
  return hip::COMPILED;
}

int hiprtcCreateProgram(Program** program, const char* source, const char*, int, const char**,
                        const char**) {
  *program = new Program{source};
  return hip::COMPILED;
}

int hiprtcCompileProgram(Program* program, int option_count, const char** options) {
  bool targeted = false;
  for (int k = 0; k < option_count; ++k) {
    targeted |= !std::strcmp(options[k], "--gpu-architecture=" ARCHITECTURE);
  }
  if (!targeted) return INVALID_OPTION;

  std::string folder = std::filesystem::temp_directory_path() / "host-hip-XXXXXX";
  if (!mkdtemp(folder.data())) return hip::COMPILER_INTERNAL_ERROR;
  std::ofstream(folder + "/kernel.cpp")
      << content_of(FOLDER "/device.h") << program->source << content_of(FOLDER "/launch.h");
  const std::string command = "cd '" + folder + "' && " + COMMAND + " kernel.cpp -o code 2>log";
  const int status = std::system(command.c_str());
  const std::string library = content_of(folder + "/code");
  const size_t bytes = library.size();
  program->code = std::string(reinterpret_cast<const char*>(&bytes), sizeof bytes) + library;
  program->log = content_of(folder + "/log");
  std::filesystem::remove_all(folder);
  return status ? hip::COMPILATION_FAILED : hip::COMPILED;
}

int hiprtcGetProgramLogSize(Program* program, size_t* bytes) {
  return size_of(program->log, bytes);
}
int hiprtcGetProgramLog(Program* program, char* log) { return copy_out(program->log, log); }
int hiprtcGetCodeSize(Program* program, size_t* bytes) { return size_of(program->code, bytes); }
int hiprtcGetCode(Program* program, char* code) { return copy_out(program->code, code); }

int hiprtcDestroyProgram(Program** program) {
  delete *program;
  return hip::COMPILED;
}

}  // extern "C"
