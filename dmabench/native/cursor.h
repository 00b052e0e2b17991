// Steps through nested axes, like an odometer.
#pragma once
#include <array>
#include <vector>

#include "portable.h"

// One loop of a transfer. Strides are in bytes.
struct Axis {
  i64 length, dst_stride, src_stride;
};

// A position among axes, given outermost first, and its offsets on both sides.
class Cursor {
 public:
  static constexpr size_t MAX_AXES = 36;

  i64 dst = 0, src = 0;

  Cursor(const std::vector<Axis>& axes, i64 position) : axes_(axes.data()), rank_(axes.size()) {
    for (size_t k = rank_; k--;) {
      index_[k] = position % axes_[k].length;
      position /= axes_[k].length;
      dst += index_[k] * axes_[k].dst_stride;
      src += index_[k] * axes_[k].src_stride;
    }
  }

  void advance() {
    for (size_t k = rank_; k--;) {
      const Axis& axis = axes_[k];
      dst += axis.dst_stride, src += axis.src_stride;
      if (++index_[k] < axis.length) return;
      dst -= axis.length * axis.dst_stride, src -= axis.length * axis.src_stride;
      index_[k] = 0;
    }
  }

  i64 index(size_t axis) const { return index_[axis]; }

 private:
  const Axis* axes_;
  size_t rank_;
  std::array<i64, MAX_AXES> index_;
};
