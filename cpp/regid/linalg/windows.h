// Long records are processed in chunks that stay in the cache.
#pragma once

#include <cstring>

#include "regid/linalg/types.h"

namespace regid {

// The current chunk of several signals. Each is preceded by its history, which negative indices reach.
class Windows {
 public:
  Windows(Index signals, Index history, Index chunk)
      : history_(history), start_(aligned(history)), samples_(start_ + aligned(chunk), signals) {
    restart();
  }

  // A chunk long enough that work in proportion to the history, or to its square, does not count.
  static Index chunk_for(Index history, Index samples) {
    return std::max<Index>(1, std::min(samples, std::max<Index>(1024, 32 * history)));
  }

  double* operator[](Index signal) { return samples_.col(signal).data() + start_; }
  const double* operator[](Index signal) const { return samples_.col(signal).data() + start_; }

  // Zeroes the history.
  void restart() { samples_.topRows(start_).setZero(); }

  // Turns the first `count` samples of the chunk into history.
  void advance(Index count) {
    for (Index signal = 0; signal < samples_.cols(); ++signal) {
      double* past = (*this)[signal] - history_;
      std::memmove(past, past + count, history_ * sizeof(double));
    }
  }

 private:
  static Index aligned(Index count) { return (count + 7) / 8 * 8; }

  Index history_;
  Index start_;
  Matrix samples_;
};

}  // namespace regid
