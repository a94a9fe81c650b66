#include "regid/linalg/dense.h"

namespace regid {
namespace {

// Below this size, packing operands for Eigen's matrix kernels costs more than it saves.
constexpr Index kSmall = 32;

void invert_small_lower(MatrixView lower) {
  const Index n = lower.rows();
  for (Index j = n - 1; j >= 0; --j) {
    double* column = lower.col(j).data();
    const double pivot = 1 / column[j];
    column[j] = pivot;
    for (Index k = n - 1; k > j; --k) {
      const double* inverse = lower.col(k).data();
      const double factor = -pivot * column[k];
      column[k] = factor * inverse[k];
      for (Index i = k + 1; i < n; ++i) column[i] += factor * inverse[i];
    }
  }
}

void square_lower_triangle(MatrixView lower) {
  const Index n = lower.rows();
  if (n <= kSmall) {
    for (Index j = 0; j < n; ++j) {
      for (Index i = j; i < n; ++i) lower(i, j) = lower.col(i).tail(n - i).dot(lower.col(j).tail(n - i));
    }
    return;
  }
  const Index half = n / 16 * 8;
  auto first = lower.topLeftCorner(half, half);
  auto below = lower.bottomLeftCorner(n - half, half);
  auto second = lower.bottomRightCorner(n - half, n - half);
  square_lower_triangle(first);
  first.selfadjointView<Eigen::Lower>().rankUpdate(below.transpose());
  below = second.triangularView<Eigen::Lower>().transpose() * below;
  square_lower_triangle(second);
}

}  // namespace

Matrix product(const ConstMatrixView& a, const ConstMatrixView& b) { return a * b; }

Matrix transposed_product(const ConstMatrixView& a, const ConstMatrixView& b) { return a.transpose() * b; }

Matrix lower_product(const ConstMatrixView& lower, const ConstMatrixView& b) {
  return lower.triangularView<Eigen::Lower>() * b;
}

Matrix product_with_lower(const ConstMatrixView& a, const ConstMatrixView& lower) {
  return a * lower.triangularView<Eigen::Lower>();
}

void add_gram(MatrixView gram, const ConstMatrixView& rows, double factor) {
  if (rows.size() == 0) return;
  gram.selfadjointView<Eigen::Lower>().rankUpdate(rows.transpose(), factor);
  mirror_lower(gram);
}

void square_lower(MatrixView lower) {
  square_lower_triangle(lower);
  mirror_lower(lower);
}

void invert_lower(MatrixView lower) {
  const Index n = lower.rows();
  if (n <= kSmall) {
    invert_small_lower(lower);
    return;
  }
  const Index half = n / 16 * 8;
  auto first = lower.topLeftCorner(half, half);
  auto below = lower.bottomLeftCorner(n - half, half);
  auto second = lower.bottomRightCorner(n - half, n - half);
  invert_lower(first);
  invert_lower(second);
  below = -lower_product(second, product_with_lower(below, first));
}

void mirror_lower(MatrixView matrix) {
  constexpr Index kTile = 32;
  const Index n = matrix.rows();
  for (Index tile = 0; tile < n; tile += kTile) {
    for (Index i = tile + 1; i < n; ++i) {
      for (Index j = tile; j < std::min(i, tile + kTile); ++j) matrix(j, i) = matrix(i, j);
    }
  }
}

void clear_row_and_column(MatrixView matrix, Index index) {
  matrix.row(index).setZero();
  matrix.col(index).setZero();
}

}  // namespace regid
