#include "regid/linalg/filters.h"

#include "regid/linalg/simd.h"
#include "regid/linalg/windows.h"

namespace regid {
namespace {

using simd::kWidth;
using simd::Packet;

constexpr Index kBlock = 2 * kWidth;

// Rounding errors in a block grow with its response to past outputs, which is large for clustered poles.
// A cluster at a real root of modulus one amplifies them further, by the inverse of the polynomial's value there.
constexpr double kLargestBlockGain = 500;
constexpr double kLargestAmplification = 1e6;

template <Index Packets>
Index convolve_packets(const double* taps, Index tap_count, double sign, const double* x, const double* base,
                       double* out, Index t, Index count) {
  for (; t + Packets * kWidth <= count; t += Packets * kWidth) {
    Packet sums[Packets];
    simd::unroll<Packets>([&](Index p) { sums[p] = simd::broadcast(0); });
    for (Index k = 0; k < tap_count; ++k) {
      const Packet tap = simd::broadcast(taps[k]);
      const double* from = x + t - k;
      simd::unroll<Packets>(
          [&](Index p) { sums[p] = simd::multiply_add(tap, simd::load(from + p * kWidth), sums[p]); });
    }
    simd::unroll<Packets>([&](Index p) {
      const Packet start = base != nullptr ? simd::load(base + t + p * kWidth) : simd::broadcast(0);
      simd::store(out + t + p * kWidth, simd::multiply_add(simd::broadcast(sign), sums[p], start));
    });
  }
  return t;
}

}  // namespace

void convolve(const double* taps, Index tap_count, double sign, const double* x, const double* base, double* out,
              Index count) {
  Index t = convolve_packets<8>(taps, tap_count, sign, x, base, out, 0, count);
  t = convolve_packets<1>(taps, tap_count, sign, x, base, out, t, count);
  for (; t < count; ++t) {
    double sum = 0;
    for (Index k = 0; k < tap_count; ++k) sum += taps[k] * x[t - k];
    out[t] = (base != nullptr ? base[t] : 0) + sign * sum;
  }
}

void Recursion::set_coefficients(const double* a, Index order) {
  a_ = ConstSamples(a, order);
  if (order == 0) return;
  responses_.resize(kBlock, order + 2);
  responses_.col(0).setZero();
  double* impulse = responses_.col(1).data();
  for (Index t = 0; t < kBlock; ++t) {
    double value = t == 0 ? 1 : 0;
    for (Index k = std::min(order, t) - 1; k >= 0; --k) value -= a[k] * impulse[t - 1 - k];
    impulse[t] = value;
  }
  // Past output k acts at once through a[k], and one sample later as past output k + 1 does.
  double gain = 0;
  for (Index k = order - 1; k >= 0; --k) {
    double* response = responses_.col(k + 2).data();
    for (Index t = 0; t < kBlock; ++t) response[t] = -a[k] * impulse[t];
    if (k + 1 < order) {
      for (Index t = 1; t < kBlock; ++t) response[t] += response[kBlock + t - 1];
    }
    gain += std::max(std::abs(response[kBlock - 1]), std::abs(response[kBlock / 2]));
  }
  double even = 1;
  double odd = 0;
  for (Index k = 0; k < order; ++k) (k % 2 == 0 ? odd : even) += a[k];
  const double least_value = std::abs(std::abs(even) - std::abs(odd));
  blocks_are_accurate_ =
      (order == 1 && gain < 2) || gain < std::min(kLargestBlockGain, kLargestAmplification * least_value);
}

Index Recursion::apply_in_blocks(const double* x, double* out, Index count) const {
  const Index order = a_.size();
  const double* impulse = responses_.col(1).data();
  const double* from_past = responses_.col(2).data();
  Packet shifted[kBlock];  // shifted[s] starts s + 1 - kWidth samples into the impulse response
  simd::unroll<kBlock>([&](Index s) { shifted[s] = simd::load(impulse + s + 1 - kWidth); });
  Index t = 0;
  for (; t + kBlock <= count; t += kBlock) {
    Packet low[2] = {simd::broadcast(0), simd::broadcast(0)};
    Packet high[2] = {simd::broadcast(0), simd::broadcast(0)};
    simd::unroll<kWidth>([&](Index j) {
      const Packet early = simd::broadcast(x[t + j]);
      low[j % 2] = simd::multiply_add(early, shifted[kWidth - 1 - j], low[j % 2]);
      high[0] = simd::multiply_add(early, shifted[kBlock - 1 - j], high[0]);
      high[1] = simd::multiply_add(simd::broadcast(x[t + kWidth + j]), shifted[kWidth - 1 - j], high[1]);
    });
    const auto add_past = [&](Index k, Index chain) {
      const Packet past = simd::broadcast(out[t - 1 - k]);
      low[chain] = simd::multiply_add(past, simd::load(from_past + k * kBlock), low[chain]);
      high[chain] = simd::multiply_add(past, simd::load(from_past + k * kBlock + kWidth), high[chain]);
    };
    Index k = order - 1;
    for (; k >= 1; k -= 2) {
      add_past(k, 0);
      add_past(k - 1, 1);
    }
    if (k == 0) add_past(0, 0);
    simd::store(out + t, simd::add(low[0], low[1]));
    simd::store(out + t + kWidth, simd::add(high[0], high[1]));
  }
  return t;
}

void Recursion::apply(const double* x, double* out, Index count) const {
  const Index order = a_.size();
  if (order == 0) {
    if (x != out) std::copy_n(x, count, out);
    return;
  }
  Index t = blocks_are_accurate_ && count >= kBlock ? apply_in_blocks(x, out, count) : 0;
  const double* a = a_.data();
  double latest = out[t - 1];
  for (; t < count; ++t) {
    double value = x[t];
    for (Index k = order - 1; k >= 1; --k) value -= a[k] * out[t - 1 - k];
    latest = value - a[0] * latest;
    out[t] = latest;
  }
}

Vector filter(const ConstVectorView& numerator, const ConstVectorView& denominator, const ConstVectorView& x) {
  const Index history = std::max(numerator.size(), denominator.size());
  const Index chunk = Windows::chunk_for(history, x.size());
  Windows windows(2, history, chunk);
  Recursion recursion;
  recursion.set_coefficients(denominator.data() + 1, denominator.size() - 1);
  Vector out(x.size());
  for (Index t = 0; t < x.size(); t += chunk) {
    const Index count = std::min(chunk, x.size() - t);
    Samples(windows[0], count) = x.segment(t, count);
    convolve(numerator.data(), numerator.size(), 1, windows[0], nullptr, windows[1], count);
    recursion.apply(windows[1], windows[1], count);
    out.segment(t, count) = Samples(windows[1], count);
    windows.advance(count);
  }
  return out;
}

}  // namespace regid
