// Dense products and decompositions. Each heavy Eigen template is instantiated once, behind these functions.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// ---- products.cpp

Matrix product(const ConstMatrixView& a, const ConstMatrixView& b);             // a b
Matrix transposed_product(const ConstMatrixView& a, const ConstMatrixView& b);  // a' b
Matrix lower_product(const ConstMatrixView& lower, const ConstMatrixView& b);   // lower b
Matrix product_with_lower(const ConstMatrixView& a, const ConstMatrixView& lower);

// gram += factor * rows' rows, for a symmetric gram.
void add_gram(MatrixView gram, const ConstMatrixView& rows, double factor = 1);

// Replaces a lower triangle L by the symmetric L' L.
void square_lower(MatrixView lower);

// Inverts a lower triangle in place. The upper triangle is neither read nor written.
void invert_lower(MatrixView lower);

void mirror_lower(MatrixView matrix);
void clear_row_and_column(MatrixView matrix, Index index);

// ---- cholesky.cpp

// Replaces the lower triangle by its Cholesky factor. False if the matrix is not positive definite.
bool cholesky(MatrixView matrix);

void solve_lower(const ConstMatrixView& lower, VectorView x);             // x <- L^-1 x
void solve_lower_transposed(const ConstMatrixView& lower, VectorView x);  // x <- L^-T x
void solve_upper(const ConstMatrixView& upper, VectorView x);
void solve_upper_transposed(const ConstMatrixView& upper, VectorView x);

// Factors the first `count` columns of a lower triangle in order, and leaves their Schur complement in the rest.
// A column that keeps less than `tolerance` of its energy depends on those before it, and is zeroed.
void partial_cholesky(MatrixView matrix, Index count, double tolerance);

// solve_lower_transposed for such a factor: the unknowns of zeroed columns are zero.
void solve_partial_transposed(const ConstMatrixView& lower, VectorView x);

// ---- qr.cpp

// The square upper triangle R with R' R = rows' rows.
Matrix triangularize(Matrix rows);

// rows[:, order] = Q upper, with the rank by pivots above tolerance * the largest.
struct PivotedQr {
  Matrix upper;  // (rank, columns)
  Indices order;
};
PivotedQr pivoted_qr(Matrix rows, double tolerance);

// ---- eigenvalues.cpp

// Replaces the matrix by S^-1 matrix S, for the diagonal S of powers of two that evens out rows and columns, and
// returns that diagonal. Without it, states in very different units are lost in the rounding of the largest entries.
Vector balance(Matrix& matrix);

Eigen::VectorXcd eigenvalues(Matrix matrix);
double spectral_radius(Matrix matrix);

// From the largest value down.
struct SymmetricEigen {
  Vector values;
  Matrix vectors;
};
SymmetricEigen symmetric_eigen(const Matrix& matrix);

// ---- exponential.cpp

Matrix solve_square(const Matrix& a, const Matrix& b);  // a^-1 b

}  // namespace regid
