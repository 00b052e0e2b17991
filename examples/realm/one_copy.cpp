// One strided copy or fill by Realm, compared with a plain loop. It does not use dmabench.
//
//   one_copy [-host] [-itemsize 1] [-shape 2,2] [-src 5,2 | -fill] [-dst 2,1] [-offset 0]
//
// Both sides are in the first GPU's memory, or the host's. Axes go outermost first, three at most.
// Strides and the destination's offset are in bytes. The defaults are those shown.
// The exit status is 0 if every byte is right, 1 if not, and 2 for bad arguments.

#include <realm.h>
#include <realm/cmdline.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

using namespace Realm;
using Bytes = std::vector<unsigned char>;
using Axes = Point<3, long long>;
using Box = Rect<3, long long>;

constexpr unsigned char kUnwritten = 255;
constexpr size_t kSpareBytes = 256;  // after the last element, to show stray writes

[[noreturn]] void refuse(const char* why) {
  std::fprintf(stderr, "one_copy: %s\n", why);
  std::_Exit(2);
}

// Realm's first axis is the innermost. Those that are not given get `otherwise`.
Axes parse_axes(const std::string& text, long long otherwise) {
  Axes axes(otherwise);
  std::istringstream numbers(text);
  int count = 0;
  for (std::string number; std::getline(numbers, number, ',');) {
    if (++count > 3) refuse("three axes at most");
    if (number.empty() || number.find_first_not_of("0123456789") != std::string::npos) {
      refuse("lengths and strides are numbers from 0 up");
    }
    axes = Axes(std::atoll(number.c_str()), axes[0], axes[1]);
  }
  return axes;
}

Memory start_realm(bool on_host) {
  const char* words[] = {"one_copy", "-ll:gpu", on_host ? "0" : "1", "-logfile", "stderr", nullptr};
  int count = 5;
  auto argv = const_cast<char**>(words);
  if (!Runtime().init(&count, &argv)) refuse("Realm did not start");
  Machine::MemoryQuery memories(Machine::get_machine());
  memories.only_kind(on_host ? Memory::SYSTEM_MEM : Memory::GPU_FB_MEM).has_capacity(1);
  if (memories.count() == 0) refuse("Realm found no GPU; -host needs none");
  return memories.first();
}

// An instance with one field in one affine piece, whose memory starts out as `bytes`.
RegionInstance instance_of(Bytes bytes, Memory memory, Box box, int itemsize, Axes strides,
                           size_t offset) {
  auto* piece = new AffineLayoutPiece<3, long long>;
  piece->bounds = box;
  piece->strides = strides;
  piece->offset = offset;
  InstanceLayout<3, long long> layout;
  layout.space = box;
  layout.bytes_used = bytes.size();
  layout.alignment_reqd = 256;
  layout.fields[0] = {0, 0, itemsize};
  layout.piece_lists.resize(1);
  layout.piece_lists[0].pieces.push_back(piece);

  RegionInstance instance;
  RegionInstance::create_instance(instance, memory, layout, ProfilingRequestSet()).external_wait();
  instance.write_untyped(0, bytes.data(), bytes.size());
  instance.read_untyped(0, bytes.data(), bytes.size());  // waits for the write to reach a GPU
  return instance;
}

size_t count_wrong(const Bytes& found, const Bytes& expected) {
  size_t wrong = 0;
  for (size_t at = 0; at < found.size(); ++at) {
    if (found[at] != expected[at] && ++wrong <= 8) {
      std::printf("destination byte %zu is %d, not %d\n", at, found[at], expected[at]);
    }
  }
  return wrong;
}

int main(int argc, char** argv) {
  bool on_host = false, is_fill = false;
  int itemsize = 1;
  size_t offset = 0;
  std::string shape = "2,2", src_text = "5,2", dst_text = "2,1";
  CommandLineParser options;
  options.add_option_bool("-host", on_host).add_option_bool("-fill", is_fill);
  options.add_option_int("-itemsize", itemsize).add_option_int("-offset", offset);
  options.add_option_string("-shape", shape);
  options.add_option_string("-src", src_text).add_option_string("-dst", dst_text);
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!options.parse_command_line(words) || !words.empty() || itemsize < 1) refuse("bad arguments");

  const Box box(Axes(0), parse_axes(shape, 1) - Axes(1));
  const Axes src_strides = parse_axes(is_fill ? "" : src_text, 0);
  const Axes dst_strides = parse_axes(dst_text, 0);
  const Memory memory = start_realm(on_host);
  const Axes last = box.empty() ? box.lo : box.hi;

  // A source byte holds its own offset, so a wrong value says where it was read.
  Bytes source(src_strides.dot(last) + itemsize + kSpareBytes);
  for (size_t at = 0; at < source.size(); ++at) source[at] = at % 251;
  Bytes found(offset + dst_strides.dot(last) + itemsize + kSpareBytes, kUnwritten);
  Bytes expected = found;
  for (PointInRectIterator<3, long long> place(box); place.valid; place.step()) {
    std::copy_n(&source[src_strides.dot(place.p)], itemsize,
                &expected[offset + dst_strides.dot(place.p)]);
  }

  std::vector<CopySrcDstField> from(1), to(1);
  to[0].set_field(instance_of(found, memory, box, itemsize, dst_strides, offset), 0, itemsize);
  if (is_fill) {
    from[0].set_fill(source.data(), itemsize);
  } else {
    from[0].set_field(instance_of(source, memory, box, itemsize, src_strides, 0), 0, itemsize);
  }
  IndexSpace<3, long long>(box).copy(from, to, ProfilingRequestSet()).external_wait();
  to[0].inst.read_untyped(0, found.data(), found.size());

  const size_t wrong = count_wrong(found, expected);
  std::printf("Realm %s: %zu wrong bytes\n", Runtime::get_library_version(), wrong);
  Runtime::get_runtime().shutdown(Event::NO_EVENT, wrong > 0);
  return Runtime::get_runtime().wait_for_shutdown();
}
