// The part of an objective that is a sum over single unknowns: l1 |x - kink| + damping x^2, between bounds.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

struct Separable {
  Vector l1_weights;
  Vector l2_weights;
  Vector kinks;
  Vector lower;
  Vector upper;
  double l1_strength = 1;
  double l2_strength = 1;

  // No penalty and no bounds.
  explicit Separable(Index size = 0)
      : l1_weights(Vector::Zero(size)),
        l2_weights(l1_weights),
        kinks(l1_weights),
        lower(Vector::Constant(size, -kInfinity)),
        upper(-lower) {}

  double l1(Index i) const { return l1_strength * l1_weights[i]; }
  bool has_l1() const { return l1_strength > 0 && !l1_weights.isZero(0); }
  double damping(Index i) const { return l2_strength * l2_weights[i]; }
  double value(Index i, double x) const { return l1(i) * std::abs(x - kinks[i]) + damping(i) * x * x; }
  Vector feasible_origin() const { return Vector::Zero(lower.size()).cwiseMax(lower).cwiseMin(upper); }

  // Minus half the slope of the objective, in the direction in which it falls; zero if x is optimal.
  // `pull` is the product of the unknown's column with the residuals.
  double descent(Index i, double x, double pull) const {
    const double force = pull - damping(i) * x;
    const double half = l1(i) / 2;
    const double up = force - (x >= kinks[i] ? half : -half);
    if (up > 0) return x < upper[i] ? up : 0;
    const double down = force - (x > kinks[i] ? half : -half);
    return down < 0 && x > lower[i] ? down : 0;
  }

  // The x that minimises value(x) + energy x^2 - 2 moment x, for a positive curvature.
  double minimiser(Index i, double energy, double moment) const {
    const double curvature = energy + damping(i);
    const double force = moment - curvature * kinks[i];
    const double excess = std::max(std::abs(force) - l1(i) / 2, 0.0);
    return std::clamp(kinks[i] + std::copysign(excess, force) / curvature, lower[i], upper[i]);
  }
};

// The nearest value to `wanted` that keeps x within its bounds and on its side of a kink at zero.
inline double within_side(const Separable& terms, Index i, double x, double wanted) {
  return std::clamp(terms.l1(i) > 0 && wanted * x <= 0 ? 0 : wanted, terms.lower[i], terms.upper[i]);
}

// An upper bound on how far |r|^2 + sum value(x) lies above its minimum, from the dual point that is a multiple of r.
// The unknowns that are not listed must be optimal at zero. Kinks must be zero.
double duality_gap(const Separable& terms, const Indices& unknowns, const ConstVectorView& x, const Vector& pulls,
                   double loss);

}  // namespace regid
