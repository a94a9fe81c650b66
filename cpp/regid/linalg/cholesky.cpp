#include <Eigen/Cholesky>

#include "regid/linalg/dense.h"

namespace regid {

bool cholesky(MatrixView matrix) {
  const Eigen::LLT<MatrixView> factor(matrix);
  return factor.info() == Eigen::Success && matrix.diagonal().allFinite();
}

void solve_lower(const ConstMatrixView& lower, VectorView x) { lower.triangularView<Eigen::Lower>().solveInPlace(x); }

void solve_lower_transposed(const ConstMatrixView& lower, VectorView x) {
  lower.triangularView<Eigen::Lower>().transpose().solveInPlace(x);
}

void solve_upper(const ConstMatrixView& upper, VectorView x) { upper.triangularView<Eigen::Upper>().solveInPlace(x); }

void solve_upper_transposed(const ConstMatrixView& upper, VectorView x) {
  upper.triangularView<Eigen::Upper>().transpose().solveInPlace(x);
}

void partial_cholesky(MatrixView matrix, Index count, double tolerance) {
  const Index n = matrix.rows();
  for (Index j = 0; j < n; ++j) {
    double* column = matrix.col(j).data();
    const double energy = column[j];
    for (Index k = 0; k < std::min(j, count); ++k) {
      const double* earlier = matrix.col(k).data();
      const double factor = earlier[j];
      for (Index i = j; i < n; ++i) column[i] -= factor * earlier[i];
    }
    if (j >= count) continue;
    const double scale = column[j] > tolerance * energy && column[j] > kTiny ? 1 / std::sqrt(column[j]) : 0;
    for (Index i = j; i < n; ++i) column[i] *= scale;
  }
}

void solve_partial_transposed(const ConstMatrixView& lower, VectorView x) {
  for (Index j = x.size() - 1; j >= 0; --j) {
    const double* column = lower.col(j).data();
    double value = x[j];
    for (Index i = j + 1; i < x.size(); ++i) value -= column[i] * x[i];
    x[j] = column[j] != 0 ? value / column[j] : 0;
  }
}

}  // namespace regid
