// Logs an engine's operations as a trace for `dmabench trace`. C++17, with nothing to link.
#pragma once
#include <cstdio>
#include <optional>
#include <string>

struct TraceRow {
  long long dst_offset = 0, bytes = 0;
  std::optional<long long> src_offset;  // none for a memset
  long long rows = 1, dst_pitch = 0, src_pitch = 0;
  long long planes = 1, dst_plane_pitch = 0, src_plane_pitch = 0;
  std::string value;                     // the bytes that a memset repeats
  std::optional<long long> total_bytes;  // the engine's own counter after this operation
  long long slice = 0;
};

class TraceLog {
 public:
  explicit TraceLog(std::FILE* file) : file_(file) {
    std::fputs(
        "dst_offset,src_offset,bytes,rows,dst_pitch,src_pitch,planes,dst_plane_pitch,"
        "src_plane_pitch,total_bytes,slice,value\n",
        file_);
  }

  // Each row is flushed whole, so the log of an engine that had to be killed can still be judged.
  void record(const TraceRow& row) {
    using Cell = std::optional<long long>;
    std::string line;
    for (const Cell& cell : std::initializer_list<Cell>{
             row.dst_offset, row.src_offset, row.bytes, row.rows, row.dst_pitch, row.src_pitch,
             row.planes, row.dst_plane_pitch, row.src_plane_pitch, row.total_bytes, row.slice}) {
      line += (cell ? std::to_string(*cell) : "") + ",";
    }
    for (const unsigned char byte : row.value) {
      line += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
    std::fputs((line + "\n").c_str(), file_);
    std::fflush(file_);
  }

 private:
  std::FILE* file_;
};
