// The free hyperparameters of a prior as a vector in a box, in coordinates that do not depend on units.
#pragma once

#include "regid/prior/evidence.h"

namespace regid {

// Copies each limit that leaves no choice into its value.
void set_fixed_values(Prior& prior);

class SearchSpace {
 public:
  // `noise_guess` places the box of a prior with absolute scales.
  SearchSpace(const Prior& prior, const NormalEquations& equations, double noise_guess);

  Index size() const { return length(variables_); }
  Vector clip(const Vector& x) const { return x.cwiseMax(lower_).cwiseMin(upper_); }
  const Vector& lower() const { return lower_; }
  const Vector& upper() const { return upper_; }

  // The mean square of a block's regressors, per unit of its scale.
  double power(Index block) const { return powers_[block]; }

  // The point of the box that is nearest to the prior's values.
  Vector encode(const Prior& prior) const;

  // Sets all values of the prior, fixed ones included.
  void decode(const Vector& x, Prior& prior) const;

  // The gradient and approximate Hessian of -2 log evidence, at the prior that was evaluated last.
  void differentiate(const Prior& prior, Evidence& evidence, Vector& gradient, Matrix& curvature) const;

 private:
  struct Variable {
    Index block;  // -1 for the noise variance, which comes first
    Slot slot;
  };

  std::vector<Variable> variables_;
  Vector powers_;
  Vector lower_;
  Vector upper_;
};

}  // namespace regid
