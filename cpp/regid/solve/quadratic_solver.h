// Minimises |y - X T z|^2 + |B z|^2 by factoring M = T' G T + B' B.
#pragma once

#include "regid/solve/normal_equations.h"
#include "regid/solve/quadratic_penalty.h"

namespace regid {

class QuadraticSolver {
 public:
  // False if M is not positive definite as far as a Gram matrix can tell. A root always succeeds on finite numbers,
  // and leaves at zero the directions that neither the data nor the penalty determine.
  bool solve(const NormalEquations& equations, const QuadraticPenalty& penalty);

  const Vector& coordinates() const { return z_; }
  double misfit() const { return misfit_; }    // the minimum
  double log_det() const { return log_det_; }  // log det M - log det B' B, over the rows of B that are not zero
  const Indices& undetermined() const { return undetermined_; }
  Index nullity() const { return nullity_; }

  // With a basis in the penalty: [X y]' X T, over the live unknowns.
  const Matrix& half_transformed() const { return half_transformed_; }

  // The least share of a column's energy in M that the columns before it leave unexplained.
  double smallest_pivot() const;

  // Replaces the Cholesky factor of M by its inverse. What follows needs this first.
  void invert();

  ConstMatrixView inverse_factor() const { return storage_.topLeftCorner(size_, size_); }
  const Vector& variances() const { return variances_; }      // M^-1 (i, i)
  const Vector& covariances() const { return covariances_; }  // M^-1 (i, i - 1)

  // Per coordinate, between 0 and 1: how far the data decide its innovation. The sum is the effective number.
  Vector determination(const QuadraticPenalty& penalty) const;

  // A lower bound on the condition number of M, once that is scaled to a unit diagonal.
  double condition() const;

  // T M^-1 T', for all unknowns. This uses up the factor.
  Matrix take_covariance(const QuadraticPenalty& penalty);

 private:
  MatrixView factor() { return storage_.topLeftCorner(size_, size_); }
  bool factor_gram(const NormalEquations& equations, const QuadraticPenalty& penalty);
  bool factor_root(const NormalEquations& equations, const QuadraticPenalty& penalty);
  Matrix null_rows(const Matrix& data, const NormalEquations& equations, const QuadraticPenalty& penalty);

  Matrix storage_;
  Index size_ = 0;
  Matrix half_transformed_;
  Vector diagonal_;
  Vector z_;
  Vector variances_;
  Vector covariances_;
  Indices undetermined_;
  Index nullity_ = 0;
  double misfit_ = 0;
  double log_det_ = 0;
};

}  // namespace regid
