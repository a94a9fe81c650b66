// Linear filters on chunks of samples. The past of a signal lies at its negative indices.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// out[t] = base[t] + sign * sum_k taps[k] x[t - k] for 0 <= t < count. `base` may be `out`, or null for zero.
void convolve(const double* taps, Index tap_count, double sign, const double* x, const double* base, double* out,
              Index count);

// The all-pole filter 1 / (1 + a[0] q^-1 + ... + a[n-1] q^-n).
class Recursion {
 public:
  void set_coefficients(const double* a, Index order);

  // out[t] = x[t] - sum_k a[k] out[t - 1 - k]. `x` may be `out`.
  void apply(const double* x, double* out, Index count) const;

 private:
  Index apply_in_blocks(const double* x, double* out, Index count) const;

  Vector a_;
  // A block of outputs is a product of these with its inputs and with the outputs before it, which hides the latency
  // of the recursion. The columns are zeros, the impulse response, and the response to each past output.
  Matrix responses_;
  bool blocks_are_accurate_ = false;
};

// x through numerator / denominator from rest. Both ascend in q^-1, and denominator[0] is one.
Vector filter(const ConstVectorView& numerator, const ConstVectorView& denominator, const ConstVectorView& x);

}  // namespace regid
