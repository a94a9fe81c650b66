#include "regid/structures/curve.h"

#include "regid/prior/iterative_estimate.h"
#include "regid/solve/huber.h"

namespace regid {
namespace {

class CurveProblem : public Problem {
 public:
  CurveProblem(const Curve& curve, const Terms& terms, bool huber)
      : curve_(curve), bounds_(plain_objective(terms)), huber_(huber) {}

  double evaluate(const Vector& parameters) override {
    trial_parameters_ = parameters;
    curve_.residuals(parameters, trial_residuals_);
    return weighted_loss(trial_residuals_);
  }

  void accept() override {
    if (trial_parameters_.size() == parameters_.size() && trial_parameters_ == parameters_) return;
    parameters_.swap(trial_parameters_);
    residuals_.swap(trial_residuals_);
    has_jacobian_ = false;
  }

  double loss() const override { return weighted_loss(residuals_); }

  NormalEquations linearize(Precision precision) override {
    const Matrix& slopes = jacobian();
    Matrix rows(residuals_.size(), parameters_.size() + 1);
    rows << -slopes, residuals_;
    if (factors_.size() > 0) rows.array().colwise() *= factors_.array();
    NormalEquations equations(parameters_.size(), precision);
    if (!curve_.jacobian) equations.rank_tolerance = central_ ? 1e-9 : 1e-7;
    equations.add_rows(rows);
    equations.rows = real(residuals_.size());
    return equations;
  }

  bool sharpen() override {
    if (curve_.jacobian || std::exchange(central_, true)) return false;
    has_jacobian_ = false;
    return true;
  }

  bool reweight() override {
    if (!huber_) return false;
    deviation_ = robust_deviation({residuals_.begin(), residuals_.end()});
    factors_ = residuals_.unaryExpr([&](double error) { return huber_factor(error, deviation_); });
    return true;
  }

  double robust_variance(double weighted) const override { return huber_ ? huber_variance(deviation_) : weighted; }

  const Matrix& jacobian() {
    if (has_jacobian_) return jacobian_;
    if (curve_.jacobian) {
      curve_.jacobian(parameters_, jacobian_);
    } else {
      // Rounding in the residuals is relative to the values that they are differences of.
      double size = residuals_.norm();
      for (Index i = 0; i < jacobian_.cols(); ++i)
        size = std::max(size, jacobian_.col(i).norm() * std::abs(parameters_[i]));
      jacobian_.setZero(residuals_.size(), parameters_.size());
      for (Index k = 0; k < length(bounds_.free); ++k) differentiate(k, size);
    }
    has_jacobian_ = true;
    return jacobian_;
  }

 private:
  double weighted_loss(const Vector& residuals) const {
    return factors_.size() > 0 ? residuals.cwiseProduct(factors_).squaredNorm() : residuals.squaredNorm();
  }

  // A step in proportion to the parameter suits any units, unless the parameter is near zero. So the step is corrected
  // until its effect stands clear of rounding, and is small.
  void differentiate(Index k, double size) {
    const Index i = bounds_.free[k];
    const double share = difference_share(central_);
    const double usual = share * std::abs(parameters_[i]);
    double step = usual > 0 ? usual : share;
    Differences differences(curve_.residuals, parameters_, residuals_);
    for (int attempt = 0; attempt < 12; ++attempt) {
      if (!differences.step(i, step, bounds_.lowest(k), bounds_.highest(k))) {
        if (attempt > 0 && !jacobian_.col(i).isZero(0)) return;
        step *= 1e-3;
        continue;
      }
      const double effect = differences.change().norm() / size;
      const bool too_weak = effect < 1e-3 * share && step < share;
      const bool suits = !too_weak && (usual > 0 || effect <= 1e3 * share);
      jacobian_.col(i) = differences.slope(central_ && suits);
      if (suits) return;
      step = std::min(step * (effect > 0 ? share / effect : 1e6), share);
    }
  }

  const Curve& curve_;
  Objective bounds_;
  bool huber_;
  Vector parameters_;
  Vector residuals_;
  Vector trial_parameters_;
  Vector trial_residuals_;
  Matrix jacobian_;
  bool has_jacobian_ = false;
  bool central_ = false;
  Vector factors_;
  double deviation_ = 0;
};

Estimate search(CurveProblem& problem, const Vector& start, const Terms& terms, const Limits& limits,
                Monitor& monitor) {
  Estimate estimate = estimate_iterative(problem, start, terms, limits, monitor);
  const auto has_no_effect = [&](Index i) { return problem.jacobian().col(i).isZero(0); };
  const Indices& open = estimate.undetermined;
  if (estimate.stop == Stop::kConverged && estimate.loss > 0 && std::any_of(open.begin(), open.end(), has_no_effect)) {
    estimate.stop = Stop::kFlat;
  }
  return estimate;
}

}  // namespace

Estimate fit_curve(const Curve& curve, const Vector& start, const Request& request, const CurveOptions& options,
                   Monitor& monitor) {
  const Span all{0, start.size()};
  Terms terms = apply_request(request, all, Vector::Ones(start.size()));
  CurveProblem problem(curve, terms, options.huber);
  if (request.needs_units()) {
    // A chosen strength weighs each parameter by its effect at the start.
    if (!std::isfinite(move_to(problem, plain_objective(terms), start).objective)) throw BadStart{};
    const Vector effects = problem.jacobian().colwise().norm();
    terms = apply_request(request, all, (effects.array() > 0).select(effects, 1));
  }
  Limits limits;
  limits.max_iterations = options.max_iterations > 0 ? options.max_iterations : 5000;
  limits.tolerance = options.tolerance > 0 ? options.tolerance : 1e-15;
  limits.first_damping = 1e-3;
  Estimate first = search(problem, start, terms, limits, monitor);
  const bool is_doubtful = first.stop == Stop::kStalled || !first.undetermined.empty() ||
                           (first.stop == Stop::kIterationLimit && options.max_iterations == 0);
  if (!is_doubtful) return first;

  // A long step can throw a parameter out to where it has no effect. Steps that are short beside each parameter do not.
  limits.relative_steps = true;
  limits.first_damping = 1;
  CurveProblem again(curve, terms, options.huber);
  Estimate second = search(again, start, terms, limits, monitor);
  return second.loss + second.penalty < (1 - 1e-9) * (first.loss + first.penalty) ? second : first;
}

}  // namespace regid
