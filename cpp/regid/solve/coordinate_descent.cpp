#include "regid/solve/coordinate_descent.h"

#include "regid/linalg/dense.h"

namespace regid {
namespace {

constexpr Index kMostSweeps = 100'000;
constexpr Index kSweepsPerJump = 4;

class Sweeper {
 public:
  Sweeper(const Design& design, const Separable& terms, const Indices& candidates, Vector& x)
      : design_(design), terms_(terms), x_(x), residuals_(design.rows()) {
    design.residuals(x, candidates, residuals_);
  }

  double objective(const Indices& unknowns) const {
    double sum = residuals_.squaredNorm() - square(level_);
    for (const Index j : unknowns) sum += terms_.value(j, x_[j]);
    return sum;
  }

  // Returns a lower bound on what the objective gained.
  double sweep(const Indices& unknowns) {
    double gained = 0;
    for (const Index j : unknowns) {
      const double energy = design_.energies()[j];
      if (energy == 0) continue;
      const double pull = design_.dot(j, residuals_.data()) - design_.mean(j) * level_;
      const double best = terms_.minimiser(j, energy, pull + energy * x_[j]);
      const double change = best - x_[j];
      if (change == 0) continue;
      move(j, best);
      gained += (energy + terms_.damping(j)) * square(change);
    }
    return gained;
  }

  // A few sweeps, and then Anderson's extrapolation of them if that is better. Returns the objective.
  double sweep_and_jump(const Indices& unknowns) {
    Matrix points(length(unknowns), kSweepsPerJump + 1);
    points.col(0) = x_(listed(unknowns));
    for (Index k = 1; k <= kSweepsPerJump; ++k) {
      sweep(unknowns);
      points.col(k) = x_(listed(unknowns));
    }
    const double swept = objective(unknowns);
    const Vector sizes = design_.energies()(listed(unknowns)).cwiseSqrt();
    const Matrix moves = sizes.asDiagonal() * (points.rightCols(kSweepsPerJump) - points.leftCols(kSweepsPerJump));
    Matrix gram = moves.transpose().lazyProduct(moves);
    gram.diagonal() *= 1 + 1e-12;
    if (!cholesky(gram)) return swept;
    Vector shares = Vector::Ones(kSweepsPerJump);
    solve_lower(gram, shares);
    solve_lower_transposed(gram, shares);
    const Vector target = points.rightCols(kSweepsPerJump).lazyProduct(shares / shares.sum());
    const Vector kept = residuals_;
    const double kept_level = level_;
    for (Index k = 0; k < length(unknowns); ++k)
      move(unknowns[k], within_side(terms_, unknowns[k], x_[unknowns[k]], target[k]));
    const double jumped = objective(unknowns);
    if (jumped < swept) return jumped;
    x_(listed(unknowns)) = points.col(kSweepsPerJump);
    residuals_ = kept;
    level_ = kept_level;
    return swept;
  }

 private:
  void move(Index j, double to) {
    const double change = to - std::exchange(x_[j], to);
    if (change == 0) return;
    design_.add(j, -change, residuals_.data());
    level_ -= change * design_.mean(j);
  }

  const Design& design_;
  const Separable& terms_;
  Vector& x_;
  Vector residuals_;  // not centred again after each move...
  double level_ = 0;  // ...so this much of the constant is in them
};

}  // namespace

bool coordinate_descent(const Design& design, const Separable& terms, const Indices& candidates, double tolerance,
                        Vector& x, Monitor& monitor) {
  Sweeper sweeper(design, terms, candidates, x);
  const double enough = tolerance * sweeper.objective(candidates) + 1e-28 * design.target_energy();
  Indices moving;
  bool is_settled = false;
  for (Index sweeps = 0; sweeps < kMostSweeps; ++sweeps) {
    if (sweeper.sweep(candidates) <= (is_settled ? enough : 1e-2 * enough)) return true;
    moving.clear();
    std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(moving), [&](Index j) { return x[j] != 0; });
    // If gains fall by a factor q each time, what remains is the last one times q / (1 - q).
    double objective = sweeper.objective(moving);
    is_settled = false;
    for (double last_gain = 0; !is_settled && sweeps < kMostSweeps; sweeps += kSweepsPerJump) {
      monitor.poll();
      const double before = std::exchange(objective, sweeper.sweep_and_jump(moving));
      const double gain = before - objective;
      const double rate = gain < last_gain ? std::clamp(gain / last_gain, 0.1, 0.99) : last_gain > 0 ? 0.99 : 0.5;
      is_settled = gain * rate / (1 - rate) <= enough || gain <= 4 * kEpsilon * objective;
      last_gain = gain;
    }
  }
  return false;
}

}  // namespace regid
