// Nonlinear state-space models. Continuous ones are integrated by the method of Dormand and Prince, in steps that are
// the sample time over a power of two. Slopes take the same steps, so they are exact for the outputs as computed.
#pragma once

#include "regid/structures/dynamics/system.h"
#include "regid/structures/nonlinear/state_equations.h"

namespace regid {

struct PhysicalModel {
  StateFunction function;
  Vector start;
  double dt = 0;  // zero: the function gives the next state
  bool linear_hold = false;
  double tolerance = 0;  // of each step, relative to the largest that a state has been
  bool has_levels = false;
};

class PhysicalDynamics final : public Dynamics {
 public:
  explicit PhysicalDynamics(PhysicalModel model);

  bool set_parameters(const Vector& parameters) override;
  void differentiate(const Objective& objective) override { unknowns_ = objective; }
  double slope_error() const override { return model_.function.graph ? 1e-11 : 1e-6; }
  double error() const override { return model_.dt > 0 ? 1e-3 * model_.tolerance : kEpsilon; }

  Vector default_start(const Stretch& /*stretch*/) const override { return model_.start; }
  void restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) override;
  void run(Span rows, Matrix& predictions, Matrix& slopes) override;

  // The steps since the parameters were set that were as short as they may be, and still far from accurate.
  Index strained_steps() const { return strained_; }

 private:
  void load_inputs(Index row, Vector& inputs) const;
  void integrate();
  double attempt(double begin, double length);

  PhysicalModel model_;
  StateEquations equations_;
  Vector parameters_;
  Objective unknowns_;
  const Stretch* stretch_ = nullptr;
  Vector levels_;
  Vector point_;  // the slopes of each state, and the states
  Vector trial_;
  Matrix stages_;
  Vector results_;
  Vector peaks_;
  Vector inputs_;
  Vector next_inputs_;
  Vector between_;
  int halvings_ = 0;
  Index strained_ = 0;
};

class PhysicalSystem final : public System {
 public:
  PhysicalSystem(PhysicalModel model, Vector parameters, Vector point);

  std::unique_ptr<Dynamics> dynamics(bool simulating, bool levels) const override;

 private:
  PhysicalModel model_;
  Vector parameters_;
};

}  // namespace regid
