// Functions of a square matrix.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// NaN throughout if the matrix is not finite.
Matrix exponential(Matrix matrix);

// Of a regular matrix. Eigenvalues on or next to the negative real axis all get the imaginary part +pi.
Eigen::MatrixXcd logarithm(Matrix matrix);

// c (point I - a)^-1 b at each point, side by side. Entries that a pole at the point reaches are not finite.
Eigen::MatrixXcd resolvent(Matrix a, Matrix b, Matrix c, const Eigen::VectorXcd& points);

}  // namespace regid
