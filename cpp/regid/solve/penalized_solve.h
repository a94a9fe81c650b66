// Minimises |y - X x|^2 + sum damping[i] x[i]^2 between bounds, by an exact active-set method.
#pragma once

#include "regid/solve/monitor.h"
#include "regid/solve/quadratic_solver.h"

namespace regid {

class PenalizedSolver {
 public:
  // The bounds are empty, or enclose zero. False if the damped problem is singular to working precision.
  bool solve(const NormalEquations& equations, const Vector& damping, const Vector& lower, const Vector& upper,
             Monitor& monitor);

  const Vector& solution() const { return x_; }

  // Whether the last factorization kept so little of some column that a Gram matrix cannot resolve it.
  bool needs_root() const { return solver_.smallest_pivot() < 1e-11; }

 private:
  bool solve_unbounded(const NormalEquations& equations, const ConstVectorView& damping);

  QuadraticPenalty penalty_;
  QuadraticSolver solver_;
  Vector x_;
};

}  // namespace regid
