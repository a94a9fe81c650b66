#include "regid/solve/penalized_solve.h"

namespace regid {

bool PenalizedSolver::solve_unbounded(const NormalEquations& equations, const ConstVectorView& damping) {
  penalty_.reset(damping.size());
  penalty_.append(0, damping.size(), damping.size());
  penalty_.own = damping.cwiseSqrt();
  return solver_.solve(equations, penalty_);
}

bool PenalizedSolver::solve(const NormalEquations& equations, const Vector& damping, const Vector& lower,
                            const Vector& upper, Monitor& monitor) {
  const Index n = equations.unknowns();
  if (lower.size() == 0) {
    const bool solved = solve_unbounded(equations, damping);
    x_ = solver_.coordinates();
    return solved;
  }
  x_.setZero(n);
  std::vector<bool> held(n);
  for (Index i = 0; i < n; ++i) held[i] = equations.moment()[i] > 0 ? upper[i] <= 0 : lower[i] >= 0;

  for (Index pass = 0; pass < 10 * n + 10; ++pass) {
    monitor.poll();
    Indices free;
    for (Index i = 0; i < n; ++i) {
      if (!held[i]) free.push_back(i);
    }
    Vector target = x_;
    target(listed(free)).setZero();
    NormalEquations rest = equations;
    rest.shift(target);
    Indices columns = free;
    columns.push_back(n);
    if (!solve_unbounded(rest.select(columns), damping(listed(free)))) return false;
    target(listed(free)) = solver_.coordinates();

    // Towards the minimum over the free unknowns, as far as the first bound.
    double reach = 1;
    Index blocking = -1;
    for (const Index i : free) {
      const double bounded = std::clamp(target[i], lower[i], upper[i]);
      if (bounded == target[i] || (bounded - x_[i]) / (target[i] - x_[i]) >= reach) continue;
      reach = (bounded - x_[i]) / (target[i] - x_[i]);
      blocking = i;
    }
    x_ = (x_ + reach * (target - x_)).cwiseMax(lower).cwiseMin(upper);
    if (blocking >= 0) {
      x_[blocking] = std::clamp(target[blocking], lower[blocking], upper[blocking]);
      held[blocking] = true;
      continue;
    }

    // Releases the held unknown that gains most from moving inwards.
    double most = 1e-24 * equations.energy();
    Index released = -1;
    for (Index i = 0; i < n; ++i) {
      if (!held[i]) continue;
      const double pull = equations.moment()[i] - equations.gram.col(i).head(n).dot(x_) - damping[i] * x_[i];
      const double gain = square(pull) / (equations.gram(i, i) + damping[i]);
      if ((pull > 0 ? x_[i] >= upper[i] : x_[i] <= lower[i]) || gain <= most) continue;
      most = gain;
      released = i;
    }
    if (released < 0) break;
    held[released] = false;
  }
  return true;
}

}  // namespace regid
