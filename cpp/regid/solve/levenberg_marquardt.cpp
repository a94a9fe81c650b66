#include "regid/solve/levenberg_marquardt.h"

#include "regid/solve/penalized_solve.h"

namespace regid {
namespace {

// Damping is relative to the squared column norms. Beyond this, a step that promises little proves nothing.
constexpr double kMostTrustedDamping = 1e3;

constexpr double kScaleMemory = 0.5;
constexpr int kMostBlindSteps = 3;

// An exploring search may still gain this many times what its next step promises.
constexpr double kHope = 30;

// Evaluates a trial, after a repair if it is infeasible. Fixed parameters and bounds outrank the repair.
double evaluate_repaired(Problem& problem, const Objective& objective, Vector& parameters, bool& repaired) {
  const double loss = problem.evaluate(parameters);
  repaired = false;
  if (std::isfinite(loss)) return loss;
  Vector feasible = parameters;
  if (!problem.repair(feasible)) return kInfinity;
  repaired = true;
  parameters = objective.moved(parameters, feasible(listed(objective.free)) - parameters(listed(objective.free)));
  return problem.evaluate(parameters);
}

class Descent {
 public:
  Descent(Problem& problem, const Objective& objective, Point start, const Limits& limits, Monitor& monitor)
      : problem_(problem),
        objective_(objective),
        limits_(limits),
        monitor_(monitor),
        point_(std::move(start)),
        damping_(limits.first_damping),
        scales_(Vector::Zero(length(objective.free))) {}

  Point run() {
    if (objective_.free.empty()) return point_;
    linearize();
    for (Index steps = 0;;) {
      monitor_.poll();
      const double promise = propose();
      if (!(promise > limits_.tolerance * point_.objective + resolution())) {
        if (try_harder()) continue;
        return end(verdict());
      }
      if (steps >= limits_.max_iterations) return end(Stop::kIterationLimit);
      if (steps > 1 && damping_ < 1 && point_.objective - kHope * promise > limits_.to_beat)
        return end(Stop::kCallback);
      if (!take_step(promise)) continue;
      ++steps;
      if (!limits_.exploring && monitor_.step(point_.objective, point_.parameters)) return end(Stop::kCallback);
      linearize();
    }
  }

 private:
  Point end(Stop stop) {
    point_.stop = stop;
    point_.damping = damping_;
    return point_;
  }

  double least_damping() const { return precision_ == Precision::kGram ? 1e-14 : 1e-28; }

  // Steps that change the predictions by less than this are lost in the rounding of the parameters.
  double resolution() const { return std::max(square(4 * kEpsilon) * prediction_size_, problem_.resolution()); }

  void linearize() {
    equations_ = objective_.around(problem_.linearize(precision_), point_.parameters);
    prediction_size_ = 0;
    for (Index i = 0; i < scales_.size(); ++i) {
      const double energy = equations_.gram(i, i);
      // A column that fades keeps its damping for a while, so that its parameter does not run away.
      scales_[i] = std::max(energy, kScaleMemory * scales_[i]);
      prediction_size_ += energy * square(point_.parameters[objective_.free[i]]);
    }
    for (Index i = 0; i < scales_.size() && limits_.relative_steps; ++i) {
      const double value = point_.parameters[objective_.free[i]];
      if (value != 0) scales_[i] = prediction_size_ / square(value);
    }
    if (!is_constrained()) return;
    const Vector values = point_.parameters(listed(objective_.free));
    on_step_ = Separable(values.size());
    on_step_.kinks = objective_.nominal - values;
    if (objective_.l1.size() > 0) on_step_.l1_weights = objective_.l1;
    if (objective_.lower.size() == 0) return;
    on_step_.lower = objective_.lower - values;
    on_step_.upper = objective_.upper - values;
  }

  bool is_constrained() const { return objective_.lower.size() + objective_.l1.size() > 0; }

  // Solves for the step, and returns the decrease that the linearization promises for it.
  double propose() {
    for (; damping_ < 1e100; damping_ *= 10) {
      Vector& weights = on_step_.l2_weights = (scales_.array() > 0).select(damping_ * scales_, 1);
      if (!(is_constrained() ? solver_.solve(equations_, on_step_, monitor_) : solver_.solve(equations_, weights)))
        continue;
      const Vector& step = solver_.solution();
      if (!is_constrained()) return step.dot(equations_.moment() + weights.cwiseProduct(step));
      const Index n = step.size();
      return step.dot(2 * equations_.moment() - equations_.gram.topLeftCorner(n, n) * step) +
             on_step_.l1_weights.dot(on_step_.kinks.cwiseAbs() - (step - on_step_.kinks).cwiseAbs());
    }
    return kNaN;
  }

  bool take_step(double promise) {
    Vector trial = objective_.moved(point_.parameters, solver_.solution());
    bool repaired = false;
    const double loss = evaluate_repaired(problem_, objective_, trial, repaired);
    const double penalty = objective_.penalty(trial);
    double gain = (point_.objective - loss - penalty) / promise;
    // Near the minimum, rounding in the loss hides what a step gains. The derivatives still know the way.
    const double rounding = std::sqrt(point_.loss * resolution());
    if (promise < rounding && (1 - gain) * promise < rounding && gain <= 0.75 && blind_steps_ < kMostBlindSteps) {
      ++blind_steps_;
      gain = 1;
    }
    if (repaired || !std::isfinite(loss)) {
      at_boundary_ = true;
    } else if (gain > 0.75) {
      at_boundary_ = false;
    }
    damping_is_earned_ = !(gain > 0.75) || growth_ > 2;
    if (!(gain > 1e-4)) {
      damping_ = std::max(damping_ * growth_, std::sqrt(least_damping()));
      growth_ *= 2;
      return false;
    }
    point_.parameters = std::move(trial);
    problem_.accept();
    point_.loss = problem_.loss();
    point_.objective = point_.loss + penalty;
    ++point_.iterations;
    damping_ = std::max(damping_ * std::max(1.0 / 3, 1 - std::pow(2 * gain - 1, 3)), least_damping());
    growth_ = 2;
    return true;
  }

  // Before a small promise counts as convergence, rules out that the damping or the derivatives are to blame.
  bool try_harder() {
    if (!damping_is_earned_ && damping_ > least_damping()) {
      damping_is_earned_ = true;
      damping_ = least_damping();
      return true;
    }
    if (limits_.exploring) return false;
    if (!problem_.sharpen()) {
      if (precision_ == Precision::kRoot || !solver_.needs_root()) return false;
      precision_ = Precision::kRoot;
    }
    point_.loss = problem_.loss();
    point_.objective = point_.loss + objective_.penalty(point_.parameters);
    damping_ = std::min(damping_, limits_.first_damping);
    damping_is_earned_ = false;
    blind_steps_ = 0;
    growth_ = 2;
    linearize();
    return true;
  }

  Stop verdict() {
    if (!std::isfinite(equations_.gram.diagonal().sum())) return Stop::kStalled;
    const bool trusted = damping_ <= kMostTrustedDamping;
    if (trusted && (!at_boundary_ || damping_ <= least_damping())) return Stop::kConverged;
    // Rounding in the loss also rejects steps. Then a step down the gradient promises next to nothing either.
    damping_ = 1;
    if (propose() <= std::max(1e-10, 100 * limits_.tolerance) * point_.objective + 1e12 * resolution())
      return Stop::kConverged;
    return at_boundary_ ? Stop::kAtBoundary : Stop::kStalled;
  }

  Problem& problem_;
  const Objective& objective_;
  const Limits& limits_;
  Monitor& monitor_;
  Point point_;
  Precision precision_ = Precision::kGram;
  double damping_;
  double growth_ = 2;
  int blind_steps_ = 0;
  bool damping_is_earned_ = false;  // whether the last trial showed that less of it would not help
  bool at_boundary_ = false;
  double prediction_size_ = 0;
  NormalEquations equations_;
  Vector scales_;
  Separable on_step_;
  PenalizedSolver solver_;
};

}  // namespace

double Objective::penalty(const Vector& parameters) const {
  if (rows.size() + l1.size() == 0) return 0;
  const Vector deviation = parameters(listed(free)) - nominal;
  return (rows.size() > 0 ? (rows * deviation).squaredNorm() : 0) + (l1.size() > 0 ? l1.dot(deviation.cwiseAbs()) : 0);
}

NormalEquations Objective::around(NormalEquations linearized, const Vector& parameters) const {
  if (length(free) < parameters.size()) {
    Indices columns = free;
    columns.push_back(parameters.size());
    linearized = linearized.select(columns);
  }
  if (rows.size() > 0) {
    const Vector deviation = nominal - parameters(listed(free));
    Matrix block(rows.rows(), rows.cols() + 1);
    block.leftCols(rows.cols()) = rows;
    block.col(rows.cols()).noalias() = rows * deviation;
    linearized.add_rows(block);
  }
  return linearized;
}

Vector Objective::moved(Vector parameters, const Vector& step) const {
  for (Index i = 0; i < step.size(); ++i) {
    double& value = parameters[free[i]];
    if (l1.size() > 0 && step[i] == nominal[i] - value &&
        (lower.size() == 0 || (lower[i] <= nominal[i] && nominal[i] <= upper[i]))) {
      value = nominal[i];
    } else if (lower.size() == 0) {
      value += step[i];
    } else {
      value = step[i] <= lower[i] - value ? lower[i] : step[i] >= upper[i] - value ? upper[i] : value + step[i];
    }
  }
  return parameters;
}

Point move_to(Problem& problem, const Objective& objective, const Vector& parameters) {
  Point point{objective.moved(parameters, Vector::Zero(length(objective.free)))};
  bool repaired = false;
  if (!std::isfinite(evaluate_repaired(problem, objective, point.parameters, repaired))) return point;
  problem.accept();
  point.loss = problem.loss();
  point.objective = point.loss + objective.penalty(point.parameters);
  return point;
}

Point levenberg_marquardt(Problem& problem, const Objective& objective, Point start, const Limits& limits,
                          Monitor& monitor) {
  return Descent(problem, objective, std::move(start), limits, monitor).run();
}

}  // namespace regid
