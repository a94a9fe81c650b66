// Minimises |y - X x|^2 plus separable terms: the one solve behind every penalized fit and every solver step.
#pragma once

#include "regid/solve/monitor.h"
#include "regid/solve/quadratic_solver.h"
#include "regid/solve/separable.h"

namespace regid {

class PenalizedSolver {
 public:
  // False if the damped problem is singular to working precision.
  bool solve(const NormalEquations& equations, const Vector& damping);
  bool solve(const NormalEquations& equations, const Separable& terms, Monitor& monitor);

  const Vector& solution() const { return x_; }

  // Whether the last factorization kept so little of some column that a Gram matrix cannot resolve it.
  bool needs_root() const { return is_interior_ && solver_.smallest_pivot() < 1e-11; }

 private:
  QuadraticPenalty penalty_;
  QuadraticSolver solver_;
  Vector x_;
  bool is_interior_ = false;
};

}  // namespace regid
