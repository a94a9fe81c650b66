#include <unsupported/Eigen/MatrixFunctions>

#include "regid/linalg/dense.h"
#include "regid/linalg/matrix_functions.h"

namespace regid {

Matrix exponential(Matrix matrix) {
  if (!matrix.allFinite()) return Matrix::Constant(matrix.rows(), matrix.cols(), kNaN);
  const Vector scales = balance(matrix);
  const Matrix balanced = matrix.exp();
  return scales.asDiagonal() * balanced * scales.cwiseInverse().asDiagonal();
}

// Here, since the exponential has instantiated the same factorization.
Matrix solve_square(const Matrix& a, const Matrix& b) { return a.partialPivLu().solve(b); }

}  // namespace regid
