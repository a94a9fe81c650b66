// Linear models whose matrices and dead times are any function of their parameters.
#pragma once

#include "regid/solve/differences.h"
#include "regid/structures/dynamics/dynamics.h"
#include "regid/structures/state_space/state_filter.h"

namespace regid {

struct LinearModel {
  LinearForm form;
  // The values of the form are function(origin + basis * parameters). Either step may be left out.
  Vector origin;
  Matrix basis;
  VectorFunction function;
  Vector sizes;  // by parameter: the least size that differences assume; empty: unknown

  Indices outputs;  // among the channels
  Index first_input = 0;
  Index inputs = 0;
  Indices levels;          // the channels whose operating point is fitted
  Indices varying_delays;  // by port: whether its dead time is fitted; empty: none is
  Vector drift;            // the mean of the innovations, or empty
  bool simulating = false;
  double least_radius = 0;
  double largest_radius = kInfinity;  // of the sampled poles, beyond which parameters are infeasible
  bool fits_past = false;             // whether the start includes the inputs that dead times still hold back
  Matrix covariance;                  // of the innovations, for a Kalman filter that stabilises; empty: the identity
};

class LinearDynamics final : public Dynamics {
 public:
  explicit LinearDynamics(LinearModel model);

  // Keeps each fitted dead time in the cell that has these whole samples. Empty lets the cells follow.
  void pin(Indices wholes) { pinned_ = std::move(wholes); }

  bool set_parameters(const Vector& parameters) override;
  void differentiate(const Objective& objective) override;
  bool sharpen() override { return !is_affine() && !std::exchange(central_, true); }
  double slope_error() const override { return is_affine() ? 1e-12 : central_ ? 1e-8 : 1e-6; }

  void restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) override;
  void run(Span rows, Matrix& predictions, Matrix& slopes) override { filter_.run(rows, predictions, slopes); }

  bool feeds_back() const override { return !model_.simulating && (model_.form.has_gain || model_.form.stabilises); }
  void bridge_gaps(Stretch& stretch, const Matrix& covariance) const override;

  // At the parameters that were set last.
  const Matrix& sampled() const { return sampled_; }

 private:
  bool is_affine() const { return !model_.function && !model_.form.is_continuous && !model_.form.stabilises; }
  void evaluate(const Vector& parameters, Vector& values) const;
  Matrix sample_and_stabilise(const Vector& values) const;
  double predictor_radius(const Matrix& sampled) const;
  Vector slope(Differences& differences, const Objective& objective, Index unknown) const;
  void reset_directions(Index parameters);

  LinearModel model_;
  Indices pinned_;
  bool central_ = false;
  Vector parameters_;
  std::vector<Cell> cells_;
  std::vector<Tap> taps_;
  Matrix sampled_;
  bool is_feasible_ = false;
  Index past_ages_ = 1;
  Index directions_ = -1;  // of parameters that the filter holds
  StateFilter filter_;
};

}  // namespace regid
