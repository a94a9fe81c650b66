#include "regid/solve/penalized_solve.h"

#include "regid/solve/active_set.h"

namespace regid {

bool PenalizedSolver::solve(const NormalEquations& equations, const Vector& damping) {
  penalty_.reset(damping.size());
  penalty_.append(0, damping.size(), damping.size());
  penalty_.own = damping.cwiseSqrt();
  is_interior_ = solver_.solve(equations, penalty_);
  x_ = solver_.coordinates();
  return is_interior_;
}

bool PenalizedSolver::solve(const NormalEquations& equations, const Separable& terms, Monitor& monitor) {
  // Bounds often do not bind, and the plain solve is quicker and can use a root.
  if (terms.l1_weights.isZero(0) && solve(equations, terms.l2_strength * terms.l2_weights) &&
      (x_.array() >= terms.lower.array() && x_.array() <= terms.upper.array()).all()) {
    return true;
  }
  is_interior_ = false;
  GramColumns columns(equations.gram);
  ActiveSet active(columns, terms.feasible_origin());
  const bool solved = active.solve(terms, index_range(0, equations.unknowns()), monitor);
  x_ = active.solution();
  return solved && x_.allFinite();
}

}  // namespace regid
