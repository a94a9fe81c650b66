// A quadratic penalty in factored form: theta = T z, with the penalty |B z|^2.
//
// T is block diagonal and B is lower bidiagonal. This holds variances that vanish (a zero column of T), directions
// without a penalty (a zero row of B) and Markov kernels, and never inverts a covariance matrix.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

struct QuadraticPenalty {
  struct Block {
    Index first = 0;    // the block's first unknown
    Index size = 0;     // its unknowns, of which...
    Index live = 0;     // ...the first few have a coordinate; the others are held at zero
    Index offset = 0;   // its first coordinate
    double floor = 0;   // the standard deviation below which an unknown is not live
    Matrix basis;       // its part of T, (live, live), or empty for diag(scale)
    bool lower = true;  // whether the basis is lower triangular
  };

  std::vector<Block> blocks;
  Index unknowns = 0;
  Index coordinates = 0;
  Vector scale;  // per coordinate
  Vector own;    // B(i, i)
  Vector link;   // B(i, i - 1)

  void reset(Index unknown_count);
  Block& append(Index first, Index size, Index live);

  bool has_basis() const;
  Index flat_count() const;
  Indices live_unknowns() const;

  // a T, for a matrix with one column per live unknown.
  Matrix transform_columns(const ConstMatrixView& a) const;

  // T z, for all unknowns.
  Vector expand(const ConstVectorView& z) const;

  // B z.
  Vector innovations(const ConstVectorView& z) const;

  // Rows F with the penalty |F theta|^2.
  Matrix rows() const;
};

}  // namespace regid
