// The exact minimiser of |y - X x|^2 plus separable terms.
//
// Unknowns that are not held at a kink or a bound are active. The objective is quadratic in those, and the Cholesky
// factor of their Gram matrix is updated as they come and go. It carries over to the next solve, as along a path.
#pragma once

#include "regid/solve/columns.h"
#include "regid/solve/monitor.h"
#include "regid/solve/separable.h"

namespace regid {

class ActiveSet {
 public:
  ActiveSet(Columns& columns, Vector start);

  // Minimises over the candidates, which include every unknown that is not zero. False if it does not end.
  bool solve(const Separable& terms, const Indices& candidates, Monitor& monitor);

  const Vector& solution() const { return x_; }
  const Vector& pulls() const { return pulls_; }  // of the candidates
  double loss() const { return loss_; }
  bool is_active(Index unknown) const { return sides_[unknown] != 0; }
  Index size() const { return length(active_); }

 private:
  void activate(Index unknown, double direction, const Separable& terms);
  void deactivate(Index position);
  void refactor(const Separable& terms);
  void descend(const Separable& terms);
  Index step_to_first_break(const Separable& terms, double& reach);

  Columns& columns_;
  Vector x_;
  Vector pulls_;
  double loss_ = 0;
  Indices pulled_;  // the candidates for which the pulls are current
  Indices active_;
  std::vector<signed char> sides_;  // by unknown: which side of its kink it is on if active, else zero
  Matrix gram_;                     // of the active unknowns: the upper triangle
  Matrix factor_;                   // R' R = gram + diag(factored)
  Vector factored_;                 // by position: the damping in the factor, which may be out of date
  Vector force_;                    // by position: minus half the gradient
  Vector step_;
};

}  // namespace regid
