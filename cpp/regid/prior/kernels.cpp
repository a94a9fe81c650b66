#include "regid/prior/kernels.h"

#include "regid/linalg/dense.h"

namespace regid {
namespace {

// K, or its slope, for the kinds that are not Markov.
Matrix dense_kernel(const PriorBlock& block, Index count, bool slope) {
  const auto place = block.entries.head(count).array();
  const auto [scale, decay, length_scale] = block.values;
  Matrix kernel(count, count);
  const Eigen::ArrayXd time = (place * std::log(decay)).exp();
  for (Index j = 0; j < count; ++j) {
    auto column = kernel.col(j).tail(count - j).array();
    const auto later = place.tail(count - j);
    const auto t = time.tail(count - j);
    if (block.kind == Kind::kCs) {
      column = scale * square(place[j]) * (later - place[j] / 3) / 2;
    } else if (block.kind == Kind::kSe) {
      const Eigen::ArrayXd distance = ((later - place[j]) / length_scale).square();
      column = (distance < 200).select(scale * (-distance / 2).exp(), 0);
      if (slope) column *= distance;
    } else if (slope) {
      column = scale * t.square() * ((2 * later + place[j]) * time[j] - later * t) / 2;
    } else {
      column = scale * t.square() * (time[j] / 2 - t / 6);
    }
  }
  mirror_lower(kernel);
  return kernel;
}

Index live_count(const PriorBlock& block, double negligible) {
  const auto [scale, decay, shape] = block.values;
  if (!(scale > 0)) return 0;
  if (!has_slot(block.kind, kDecay)) return block.size();
  const double log_envelope = decay_power(block.kind) * std::log(decay);
  const double last = std::log(negligible * -std::expm1(log_envelope) / scale) / log_envelope;
  return (block.entries.array() <= last).count();
}

// An AR(1) sequence of unit variance, times a decaying standard deviation.
void fill_markov(const PriorBlock& block, const QuadraticPenalty::Block& target, QuadraticPenalty& penalty) {
  const double step = std::sqrt(block.values[kDecay]);
  const double rho = correlation(block);
  const double own = 1 / std::sqrt(1 - rho * rho);
  double deviation = std::sqrt(block.values[kScale]);
  for (Index i = 0, z = target.offset; i < target.live; ++i, ++z) {
    const double gap = block.entries[i] - (i > 0 ? block.entries[i - 1] : 0);
    penalty.scale[z] = deviation *= gap == 1 ? step : std::pow(step, gap);
    if (i == 0) continue;
    const double r = gap == 1 ? rho : std::pow(rho, gap);
    penalty.own[z] = gap == 1 ? own : 1 / std::sqrt(1 - r * r);
    penalty.link[z] = -r * penalty.own[z];
  }
}

}  // namespace

bool has_slot(Kind kind, Slot slot) {
  if (slot == kDecay) return is_markov(kind) || kind == Kind::kSs;
  return slot == kScale || kind == Kind::kDc || kind == Kind::kSe;
}

bool is_markov(Kind kind) { return kind == Kind::kTc || kind == Kind::kDc || kind == Kind::kDi || kind == Kind::kHf; }

double decay_power(Kind kind) { return kind == Kind::kSs ? 3 : 1; }

double correlation(const PriorBlock& block) {
  if (block.kind == Kind::kDc) return block.values[kShape];
  if (block.kind == Kind::kDi) return 0;
  return (block.kind == Kind::kHf ? -1 : 1) * std::sqrt(block.values[kDecay]);
}

bool append_block(const PriorBlock& block, double negligible, QuadraticPenalty& penalty) {
  QuadraticPenalty::Block& target = penalty.append(block.first, block.size(), live_count(block, negligible));
  target.floor = std::sqrt(negligible);
  if (target.live == 0) return true;
  if (is_markov(block.kind)) {
    fill_markov(block, target, penalty);
    return true;
  }
  if (block.kind == Kind::kWeights || block.kind == Kind::kMatrix) {
    penalty.own.segment(target.offset, target.live) = (block.entries / block.values[kScale]).cwiseSqrt();
    target.basis = block.basis;
    target.lower = false;
    return true;
  }
  // Smooth kernels are singular to working precision. The jitter is the size of their rounding errors.
  target.basis = dense_kernel(block, target.live, false);
  target.basis.diagonal() *= 1 + 8 * kEpsilon * real(target.live);
  if (!cholesky(target.basis)) return false;
  target.basis.triangularView<Eigen::StrictlyUpper>().setZero();
  return true;
}

Matrix covariance_slope(const PriorBlock& block, Index count) { return dense_kernel(block, count, true); }

// With pivoting, root = Q D U for a unit upper triangle U. In the coordinates U theta, the precision is D^2 up to the
// rank and zero beyond it. They are kept in reverse order, which makes the basis lower triangular up to a permutation.
PriorBlock matrix_block(const Matrix& root) {
  const Index n = root.cols();
  Vector norms = root.colwise().norm();
  norms = (norms.array() > 0).select(norms, 1);
  const PivotedQr qr = pivoted_qr(root * norms.cwiseInverse().asDiagonal(), 1e-10);
  PriorBlock block;
  block.kind = Kind::kMatrix;
  block.entries.setZero(n);
  Matrix lower = Matrix::Identity(n, n);
  for (Index k = 0; k < qr.upper.rows(); ++k) {
    block.entries[n - 1 - k] = square(qr.upper(k, k));
    lower.row(n - 1 - k) = qr.upper.row(k).reverse() / qr.upper(k, k);
  }
  invert_lower(lower);
  block.basis.resize(n, n);
  for (Index k = 0; k < n; ++k) block.basis.row(qr.order[k]) = lower.row(n - 1 - k) / norms[qr.order[k]];
  return block;
}

}  // namespace regid
