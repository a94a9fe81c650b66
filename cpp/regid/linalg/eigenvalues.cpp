#include <Eigen/Eigenvalues>

#include "regid/linalg/dense.h"

namespace regid {
Vector balance(Matrix& matrix) {
  Vector scales = Vector::Ones(matrix.rows());
  for (bool changed = true; changed;) {
    changed = false;
    for (Index i = 0; i < matrix.rows(); ++i) {
      const double diagonal = std::exchange(matrix(i, i), 0);
      const double column = matrix.col(i).lpNorm<1>();
      const double row = matrix.row(i).lpNorm<1>();
      const double factor = std::exp2(std::round(std::log2(row / column) / 2));
      if (column * factor + row / factor < 0.9 * (column + row)) {
        matrix.col(i) *= factor;
        matrix.row(i) /= factor;
        scales[i] *= factor;
        changed = true;
      }
      matrix(i, i) = diagonal;
    }
  }
  return scales;
}

// From the blocks of the real Schur form, which compiles in half the time of Eigen's whole eigensolver.
Eigen::VectorXcd eigenvalues(Matrix matrix) {
  const Index n = matrix.rows();
  Eigen::VectorXcd values = Eigen::VectorXcd::Constant(n, kInfinity);
  if (n == 0 || !matrix.allFinite()) return values;
  balance(matrix);
  const Eigen::RealSchur<Matrix> schur(matrix, false);
  if (schur.info() != Eigen::Success) return values;
  const Matrix& t = schur.matrixT();
  for (Index i = 0; i < n; ++i) {
    values[i] = t(i, i);
    if (i == 0 || t(i, i - 1) == 0) continue;
    const double half_gap = (t(i - 1, i - 1) - t(i, i)) / 2;
    values[i - 1] = {t(i, i) + half_gap, std::sqrt(std::abs(square(half_gap) + t(i, i - 1) * t(i - 1, i)))};
    values[i] = std::conj(values[i - 1]);
  }
  return values;
}

double spectral_radius(Matrix matrix) {
  if (matrix.rows() <= 1) return matrix.cwiseAbs().sum();
  return eigenvalues(std::move(matrix)).cwiseAbs().maxCoeff();
}

SymmetricEigen symmetric_eigen(const Matrix& matrix) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(matrix);
  return {solver.eigenvalues().reverse(), solver.eigenvectors().rowwise().reverse()};
}

}  // namespace regid
