// The marginal likelihood of a least-squares problem under a prior, with its derivatives.
//
//   -2 log evidence = n log(2 pi s) + misfit / s + log det M - log det B' B,
//
// where s is the noise variance, and n counts the rows less the directions that have no prior.
#pragma once

#include "regid/prior/prior.h"
#include "regid/solve/quadratic_solver.h"

namespace regid {

// The derivatives of -2 log evidence by one block's log scale, log decay, and correlation or log length.
struct BlockSlope {
  Eigen::Vector3d gradient = Eigen::Vector3d::Zero();
  Eigen::Matrix3d curvature = Eigen::Matrix3d::Zero();  // an approximation to the Fisher information
};

class Evidence {
 public:
  // Lags are left out where their prior variance would explain less than this share of the noise variance.
  static constexpr double kWhileTuning = 1e-7;
  static constexpr double kExact = 1e-24;

  explicit Evidence(const NormalEquations& equations) : equations_(equations) {}

  // -2 log evidence, or infinity. A prior with relative scales is taken at its best noise variance.
  double evaluate(const Prior& prior, double negligible);

  // At the prior that was evaluated last.
  std::vector<BlockSlope> slopes(const Prior& prior);
  double noise_variance() const { return noise_variance_; }
  double misfit() const { return misfit_; }
  double degrees_of_freedom() const { return degrees_of_freedom_; }
  const QuadraticPenalty& penalty() const { return penalty_; }
  QuadraticSolver& solver() { return solver_; }

  const NormalEquations& equations() const { return equations_; }

 private:
  double spread(Index i, Index j) const;
  void add_markov_slope(const PriorBlock& block, const QuadraticPenalty::Block& part, const Vector& shares,
                        BlockSlope& slope) const;
  double dense_shape_slope(const PriorBlock& block, const QuadraticPenalty::Block& part) const;

  const NormalEquations& equations_;
  QuadraticPenalty penalty_;
  QuadraticSolver solver_;
  double noise_variance_ = 0;
  double misfit_ = 0;
  double degrees_of_freedom_ = 0;
};

// The prior as a penalty on this problem. False if a covariance cannot be factored.
bool build_penalty(const Prior& prior, const NormalEquations& equations, double negligible, QuadraticPenalty& penalty);

}  // namespace regid
