#include "regid/solve/active_set.h"

#include "regid/linalg/dense.h"

namespace regid {
namespace {

// Damping in the factor, relative to a column's energy. A column that depends on the active ones then takes a very long
// step, which ends where one of them drops out.
constexpr double kJitter = 1e-13;

// An outdated factor serves while each correction is this much smaller than the last, in squared size.
constexpr double kSlowestRefinement = 1e-3;
constexpr Index kAlwaysRefactor = 32;

}  // namespace

ActiveSet::ActiveSet(Columns& columns, Vector start)
    : columns_(columns), x_(std::move(start)), pulls_(Vector::Zero(x_.size())), sides_(x_.size(), 0) {}

void ActiveSet::activate(Index unknown, double direction, const Separable& terms) {
  const Index k = size();
  if (k == factor_.cols()) {
    const Index room = std::min(x_.size(), std::max<Index>(64, 2 * k));
    for (Matrix* matrix : {&gram_, &factor_}) matrix->conservativeResize(room, room);
    for (Vector* vector : {&factored_, &force_, &step_}) vector->conservativeResize(room);
  }
  const double energy = columns_.energies()[unknown];
  columns_.cross(unknown, active_, gram_.col(k).data());
  gram_(k, k) = energy;
  auto column = factor_.col(k).head(k);
  column = gram_.col(k).head(k);
  solve_upper_transposed(factor_.topLeftCorner(k, k), column);
  const double unexplained = energy - column.squaredNorm();
  // Without an L1 term, a column that the active ones span has nothing to add.
  if (unexplained + terms.damping(unknown) < 100 * kJitter * energy && !terms.has_l1()) return;
  const double pivot = std::max(unexplained + terms.damping(unknown), kJitter * energy + kTiny);
  factored_[k] = pivot > unexplained + terms.damping(unknown) ? pivot - unexplained : terms.damping(unknown);
  factor_(k, k) = std::sqrt(pivot);
  const double offset = x_[unknown] - terms.kinks[unknown];
  sides_[unknown] = static_cast<signed char>((offset != 0 ? offset : direction) > 0 ? 1 : -1);
  active_.push_back(unknown);
}

// Closes the gap, and restores the triangle with Givens rotations, column by column.
void ActiveSet::deactivate(Index position) {
  const Index k = size() - 1;
  Matrix rotations(2, k);
  for (Index j = position; j < k; ++j) {
    gram_.col(j).head(position) = gram_.col(j + 1).head(position);
    gram_.col(j).segment(position, j + 1 - position) = gram_.col(j + 1).segment(position + 1, j + 1 - position);
    const double* from = factor_.col(j + 1).data();
    double* to = factor_.col(j).data();
    std::copy_n(from, position, to);
    double carried = from[position];
    for (Index i = position; i < j; ++i) {
      to[i] = rotations(0, i) * carried + rotations(1, i) * from[i + 1];
      carried = rotations(0, i) * from[i + 1] - rotations(1, i) * carried;
    }
    to[j] = std::sqrt(square(carried) + square(from[j + 1]));
    rotations.col(j) << carried / to[j], from[j + 1] / to[j];
    factored_[j] = factored_[j + 1];
    force_[j] = force_[j + 1];
  }
  sides_[active_[position]] = 0;
  active_.erase(active_.begin() + position);
}

void ActiveSet::refactor(const Separable& terms) {
  const Index k = size();
  double jitter = 0;
  for (int attempt = 0; attempt < 8; ++attempt, jitter = std::max(kJitter, 100 * jitter)) {
    Matrix lower = gram_.topLeftCorner(k, k).triangularView<Eigen::Upper>().transpose();
    for (Index i = 0; i < k; ++i) lower(i, i) += factored_[i] = terms.damping(active_[i]) + jitter * gram_(i, i);
    if (!cholesky(lower)) continue;
    factor_.topLeftCorner(k, k) = lower.transpose();
    return;
  }
}

// Moves along the step as far as the first kink or bound, and returns that unknown's position, or -1.
Index ActiveSet::step_to_first_break(const Separable& terms, double& reach) {
  Index blocking = -1;
  double limit_there = 0;
  reach = 1;
  for (Index k = 0; k < size(); ++k) {
    const Index i = active_[k];
    double limit = step_[k] > 0 ? terms.upper[i] : terms.lower[i];
    if (terms.l1_weights[i] > 0 && (step_[k] > 0) != (sides_[i] > 0)) {
      limit = step_[k] > 0 ? std::min(limit, terms.kinks[i]) : std::max(limit, terms.kinks[i]);
    }
    const double left = limit - x_[i] - reach * step_[k];
    if (step_[k] == 0 || (step_[k] > 0 ? left > 0 : left < 0)) continue;
    reach = std::clamp((limit - x_[i]) / step_[k], 0.0, reach);
    blocking = k;
    limit_there = limit;
  }
  for (Index k = 0; k < size() && reach > 0; ++k) {
    const Index i = active_[k];
    x_[i] = std::clamp(x_[i] + reach * step_[k], terms.lower[i], terms.upper[i]);
  }
  if (blocking >= 0) x_[active_[blocking]] = limit_there;
  return blocking;
}

// To the minimum over the active unknowns. With the factor's damping F in place of D, a step s of length t leaves the
// force (1 - t) force + t (F - D) s, so this needs no products of columns.
void ActiveSet::descend(const Separable& terms) {
  bool is_outdated = false;
  for (Index k = 0; k < size(); ++k) {
    const Index i = active_[k];
    force_[k] = pulls_[i] - terms.damping(i) * x_[i] - sides_[i] * terms.l1(i) / 2;
    is_outdated = is_outdated || std::abs(factored_[k] - terms.damping(i)) > 1e3 * kJitter * gram_(k, k);
  }
  const double negligible = 1e-20 * columns_.target_energy();  // of the gain that the next correction would bring
  double last_gain = kInfinity;
  for (int refinements = 0; size() > 0 && refinements < 20;) {
    const Index k = size();
    if (is_outdated && k <= kAlwaysRefactor) {
      refactor(terms);
      is_outdated = false;
    }
    auto step = step_.head(k);
    step = force_.head(k);
    solve_upper_transposed(factor_.topLeftCorner(k, k), step);
    const double gain = step.squaredNorm();
    if (gain > kSlowestRefinement * last_gain && std::exchange(is_outdated, false)) {
      refactor(terms);
      continue;
    }
    solve_upper(factor_.topLeftCorner(k, k), step);
    double reach = 1;
    const Index blocking = step_to_first_break(terms, reach);
    for (Index j = 0; j < k; ++j)
      force_[j] += reach * ((factored_[j] - terms.damping(active_[j])) * step[j] - force_[j]);
    if (blocking >= 0) {
      deactivate(blocking);
      last_gain = kInfinity;
      refinements = 0;
    } else if (!is_outdated || gain * std::min(1.0, refinements > 0 ? gain / last_gain : 1) <= negligible) {
      return;
    } else {
      last_gain = gain;
      ++refinements;
    }
  }
}

bool ActiveSet::solve(const Separable& terms, const Indices& candidates, Monitor& monitor) {
  const Vector& energies = columns_.energies();
  if (pulled_ != candidates) loss_ = columns_.pull(x_, pulled_ = candidates, pulls_);
  std::vector<std::pair<double, Index>> violators;
  for (Index round = 0, polishes = 0; round < 100 + 10 * length(candidates); ++round) {
    monitor.poll();
    if (size() > 0) {
      descend(terms);
      loss_ = columns_.pull(x_, candidates, pulls_);
    }
    double magnitude = std::sqrt(columns_.target_energy());
    for (const Index i : active_) magnitude += std::sqrt(energies[i]) * std::abs(x_[i]);
    const double rounding = square(16 * kEpsilon * magnitude);
    violators.clear();
    bool is_rough = false;
    Index loose = 0;  // unknowns that no kink or bound holds, which can all come in at once
    for (const Index i : candidates) {
      const double descent = terms.descent(i, x_[i], pulls_[i]);
      if (std::abs(descent) <= 1e-11 * terms.l1(i)) continue;
      const double gain = square(descent) / (energies[i] + terms.damping(i) + kTiny);
      if (sides_[i] != 0) {
        is_rough = is_rough || gain > 1e6 * rounding + 1e-18 * columns_.target_energy();
      } else if (gain > rounding) {
        const bool is_held =
            (terms.l1(i) > 0 && x_[i] == terms.kinks[i]) || x_[i] == terms.lower[i] || x_[i] == terms.upper[i];
        violators.emplace_back(is_held ? -gain : -kInfinity, i);
        loose += is_held ? 0 : 1;
      }
    }
    if (violators.empty() && (!is_rough || ++polishes > 4)) return true;
    const Index count = std::min(length(violators), loose + 4 + size() / 4);
    std::partial_sort(violators.begin(), violators.begin() + count, violators.end());
    const Index before = size();
    for (Index v = 0; v < count; ++v) {
      const Index i = violators[v].second;
      activate(i, terms.descent(i, x_[i], pulls_[i]), terms);
    }
    if (count > 0 && size() == before && ++polishes > 4) return true;
  }
  return false;
}

}  // namespace regid
