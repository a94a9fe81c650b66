#include <unsupported/Eigen/MatrixFunctions>

#include "regid/linalg/dense.h"
#include "regid/linalg/matrix_functions.h"

namespace regid {

using Complex = std::complex<double>;

// A slight turn takes the branch cut off the real axis, where rounding would put equal eigenvalues on both sides.
// Eigen's public log() has a shortcut for a pair of eigenvalues that fails when they differ by rounding alone, as those
// of a double integrator do. So its general method runs on the whole Schur form.
Eigen::MatrixXcd logarithm(Matrix matrix) {
  constexpr double kTurn = 1e-3;
  Eigen::MatrixXcd result = Eigen::MatrixXcd::Constant(matrix.rows(), matrix.cols(), kNaN);
  const Vector scales = balance(matrix);
  const Eigen::ComplexSchur<Eigen::MatrixXcd> schur(Eigen::MatrixXcd(matrix.cast<Complex>() * std::polar(1.0, -kTurn)));
  if (schur.info() != Eigen::Success || !(schur.matrixT().diagonal().cwiseAbs().minCoeff() > kTiny)) return result;
  Eigen::internal::matrix_log_compute_big(schur.matrixT(), result);
  result = schur.matrixU().lazyProduct(Eigen::MatrixXcd(result.lazyProduct(schur.matrixU().adjoint())));
  result.diagonal().array() += Complex(0, kTurn);
  return scales.asDiagonal() * result * scales.cwiseInverse().asDiagonal();
}

// In the Schur basis each point takes one back substitution.
Eigen::MatrixXcd resolvent(Matrix a, Matrix b, Matrix c, const Eigen::VectorXcd& points) {
  const Index n = a.rows();
  Eigen::MatrixXcd result = Eigen::MatrixXcd::Zero(c.rows(), b.cols() * points.size());
  if (n == 0) return result;
  const Vector scales = balance(a);
  b.array().colwise() /= scales.array();
  c *= scales.asDiagonal();
  const Eigen::ComplexSchur<Eigen::MatrixXcd> schur(Eigen::MatrixXcd(a.cast<Complex>()));
  const Eigen::MatrixXcd& upper = schur.matrixT();
  const Eigen::MatrixXcd driven = schur.matrixU().adjoint().lazyProduct(b);
  const Eigen::MatrixXcd seen = c.lazyProduct(schur.matrixU());
  Eigen::VectorXcd x(n);
  for (Index column = 0; column < result.cols(); ++column) {
    const Complex point = points[column / b.cols()];
    x = driven.col(column % b.cols());
    for (Index i = n - 1; i >= 0; --i) {
      if (x[i] == 0.0) continue;
      const Complex gap = point - upper(i, i);
      const Complex value = x[i] * std::conj(gap) / std::norm(gap);
      for (Index k = 0; k < i; ++k) x[k] += upper(k, i) == 0.0 ? 0.0 : upper(k, i) * value;
      for (Index k = 0; k < c.rows(); ++k) result(k, column) += seen(k, i) == 0.0 ? 0.0 : seen(k, i) * value;
    }
  }
  return result;
}

}  // namespace regid
