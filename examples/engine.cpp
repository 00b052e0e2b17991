// Fills a 3-D box of 8-byte elements, and logs each operation. With -DBROKEN, the branch for a
// plane stride that is no multiple of the row stride advances neither the cursor nor the counter,
// so the engine writes correct data for ever.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "trace_log.h"  // also in the folder that `dmabench include-dir` prints

int main(int count, char** arguments) {
  if (count != 6) {
    std::fputs("usage: engine PLANES ROWS COLUMNS PLANE_STRIDE ROW_STRIDE > trace.csv\n", stderr);
    return 2;
  }
  const std::string value = "\x01\x02\x03\x04\x05\x06\x07\x08";
  const long long planes = std::atoll(arguments[1]), rows = std::atoll(arguments[2]);
  const long long row_bytes = std::atoll(arguments[3]) * 8;
  const long long plane_stride = std::atoll(arguments[4]), row_stride = std::atoll(arguments[5]);
  std::vector<char> memory(planes * plane_stride + rows * row_stride);
  TraceLog log(stdout);

  TraceRow seed;
  seed.bytes = row_bytes, seed.rows = rows, seed.dst_pitch = row_stride, seed.value = value;
  long long total_bytes = rows * row_bytes;
  seed.total_bytes = total_bytes;
  log.record(seed);
  for (long long row = 0; row < rows; ++row) {
    for (long long at = 0; at < row_bytes; ++at) memory[row * row_stride + at] = value[at % 8];
  }

  for (long long done = 1; done < planes;) {
    const bool can_double = plane_stride % row_stride == 0;
    TraceRow copy;
    copy.dst_offset = done * plane_stride, copy.src_offset = 0, copy.bytes = row_bytes;
    copy.rows = rows, copy.dst_pitch = copy.src_pitch = row_stride;
    copy.planes = can_double ? std::min(done, planes - done) : 1;
    copy.dst_plane_pitch = copy.src_plane_pitch = plane_stride;
    for (long long plane = 0; plane < copy.planes; ++plane) {
      for (long long row = 0; row < rows; ++row) {
        const long long from = plane * plane_stride + row * row_stride;
        std::memcpy(&memory[copy.dst_offset + from], &memory[from], row_bytes);
      }
    }
#ifdef BROKEN
    const long long advance = can_double ? copy.planes : 0;
#else
    const long long advance = copy.planes;
#endif
    done += advance;
    copy.total_bytes = total_bytes += advance * rows * row_bytes;
    log.record(copy);
  }
}
